"""The notice that an answer waits for the local model's download.

Its reader sees it, but it is no part of the answer: a small model that finds it in the history says it again.
"""

from tabmate.jobs.events import Text
from tabmate.markdown import escape

_OPENING = "*The answer will follow once the local model is here."


def download_notice(progress: str) -> Text:
    return Text(text=f"{_OPENING} {escape(progress)}*", block=True, notice=True)


def without_notices(answer: str) -> str:
    """For an answer that a caller sends back in its own history, where only the text is left to go by."""
    return "\n\n".join(block for block in answer.split("\n\n") if not block.startswith(_OPENING))
