"""What code tells the user about a call that did not simply run and get reported."""

from tabmate.jobs.events import Text
from tabmate.markdown import escape

WAITING = Text(text="*Waiting for a call that you approved earlier, which is still running.*", block=True, notice=True)
STILL_RUNNING = "A call that was approved earlier in this chat is still running. Ask again once it has ended."
NO_PAGE_ACTION = Text(text="**The page action was not sent,** since this answer did not finish.", block=True)


def late_notice(tool: str, timeout: float) -> Text:
    return Text(text=f"*`{tool}` is still running after {timeout:g} s. Waiting for it.*", block=True, notice=True)


def cut_off(reason: str) -> Text:
    return Text(text=f"**{escape(reason)}**", block=True)


def ended(tool: str, *, failed: bool) -> Text:
    return Text(text=f"**{'Failed' if failed else 'Ran to its end'}:** `{tool}`", block=True)


def ended_late(tool: str, *, failed: bool) -> str:
    return f"{ended(tool, failed=failed).text}, which you approved earlier, and which was still running."


def not_run(tool: str) -> Text:
    return Text(text=f"**Not run:** `{tool}`", block=True)


def not_run_notice(tool: str) -> Text:
    return Text(text=f"{not_run(tool).text}. {STILL_RUNNING}", block=True, notice=True)
