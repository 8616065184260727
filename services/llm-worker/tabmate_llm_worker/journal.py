"""What lets an answer outlive its worker.

The agent is an ordinary program whose model calls, tool calls and progress reports all go through here, in a fixed
order. A new attempt runs it again from the top: what was finished returns at once and says nothing, and the first
unfinished model call continues from the text that the user already has.
"""

import asyncio
from collections.abc import Awaitable, Callable

from tabmate.bus.run import Run
from tabmate.jobs.events import Event, Text
from tabmate.markdown import escape
from tabmate.stores.sessions import Call
from tabmate_llm_worker.approvals.pending import PendingApproval
from tabmate_llm_worker.journal_entries import CallEntry, ReplyEntry
from tabmate_llm_worker.model.replies import Reply, TextSink, ToolCall
from tabmate_llm_worker.tools.outcomes import Failure, Outcome, Shown
from tabmate_llm_worker.waiting import download_notice

_REMEMBERED_RESULT = 1000  # characters of a tool's result that later turns see
_APPROVAL = "approval"
_CUT_OFF = "{} was cut off while it ran, and was not run again. Check whether it took effect."


class Journal:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._steps = 0
        self._unclaimed = "".join(event.text for event in run.events if isinstance(event, Text) and not event.block)
        """The model's text from earlier attempts that no finished reply has yet accounted for."""

    async def reply(self, ask: Callable[[TextSink], Awaitable[Reply]]) -> Reply:
        step = self._next_step("reply")
        if step in self._run.checkpoints:
            return self._replay(ReplyEntry.model_validate(self._run.checkpoints[step]))

        said = [self._unclaimed] if self._unclaimed else []
        self._unclaimed = ""
        reply = await ask(TextSink(self._run.say, self._show_download, said, self._run.pace))
        self._record(step, reply)
        if reply.calls:
            await self._run.settled()  # or another attempt might call the same tools under other names
        return reply

    def call(self, call: ToolCall, make: Callable[[], Awaitable[Outcome]]) -> Awaitable[Outcome]:
        """Not a coroutine itself, so that calls that run together get their places in the order asked."""
        return self._call(self._next_step("call"), call, make)

    async def call_once(self, call: ToolCall, make: Callable[[], Awaitable[Outcome]]) -> Outcome:
        """For a call that must be neither repeated after a crash, nor left half done because the answer is stopped."""
        running = asyncio.create_task(self._call_once(self._next_step("call"), call, make))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            if self._run.interruption != "stopped":
                running.cancel()
            await asyncio.wait([running])
            raise

    def show(self, event: Event) -> bool:
        """False if an earlier attempt has shown it."""
        step = self._next_step("shown")
        if step in self._run.checkpoints:
            return False
        self._run.checkpoint(step, True, event)
        return True

    async def ask_approval(self, pending: PendingApproval) -> None:
        if _APPROVAL not in self._run.checkpoints:
            self._run.checkpoint(_APPROVAL, pending.model_dump(mode="json"), pending.event("asked"))
        # A message that was sent before this was shown has stopped the answer, and must not count as the reply.
        await self._run.settled()

    def _replay(self, entry: ReplyEntry) -> Reply:
        text = self._unclaimed[: entry.length]
        self._unclaimed = self._unclaimed[entry.with_gap :]
        return Reply(text, entry.calls, entry.cut_short, entry.reasoning)

    def _record(self, step: str, reply: Reply) -> None:
        needs_gap = reply.calls and reply.text and not reply.text[-1].isspace()
        gap = "\n\n" if needs_gap else ""
        entry = ReplyEntry(
            length=len(reply.text),
            with_gap=len(reply.text + gap),
            cut_short=reply.cut_short,
            calls=list(reply.calls),
            reasoning=reply.reasoning,
        )
        events = [Text(text=gap)] if gap else []
        self._run.checkpoint(step, entry.model_dump(), *events)

    async def _call(self, step: str, call: ToolCall, make: Callable[[], Awaitable[Outcome]]) -> Outcome:
        if step in self._run.checkpoints:
            return CallEntry.model_validate(self._run.checkpoints[step]).replayed()
        outcome = await make()
        events = outcome.events if isinstance(outcome, Shown) else ()
        self._run.checkpoint(step, CallEntry.of(call, outcome).model_dump(), *events)
        await self._run.settled()
        return outcome

    async def _call_once(self, step: str, call: ToolCall, make: Callable[[], Awaitable[Outcome]]) -> Outcome:
        begun = f"{step}:begun"
        if step in self._run.checkpoints:
            return await self._call(step, call, make)
        cut_off = Failure(_CUT_OFF.format(call.name))
        entry = CallEntry.of(call, cut_off).model_dump()
        if begun in self._run.checkpoints:
            self._run.checkpoint(step, entry, Text(text=f"**{escape(cut_off.reason)}**", block=True))
            return cut_off
        self._run.checkpoint(begun, entry)
        await self._run.settled()
        if self._run.interruption == "lost":  # so the mark may not be stored, and another attempt may make the call
            raise asyncio.CancelledError
        return await self._call(step, call, make)

    def _show_download(self, progress: str) -> None:
        self._run.emit(download_notice(progress))

    def _next_step(self, kind: str) -> str:
        self._steps += 1
        return f"{self._steps:05}:{kind}"


def calls_for_history(run: Run) -> list[Call]:
    return [
        Call(name=entry.name, arguments=entry.arguments, result=entry.outcome.text[:_REMEMBERED_RESULT])
        for entry in _call_entries(run)
    ]


def count_calls(run: Run) -> int:
    """A call that needs approval counts in the answer that runs it."""
    return sum(entry.outcome.kind != "needs approval" for entry in _call_entries(run))


def asked_approval(run: Run) -> PendingApproval | None:
    stored = run.checkpoints.get(_APPROVAL)
    return PendingApproval.model_validate(stored) if stored else None


def _call_entries(run: Run) -> list[CallEntry]:
    """A plan is left out, since the answer's text shows it. A call that was only begun stands as cut off."""
    entries = []
    for step, stored in sorted(run.checkpoints.items()):
        was_only_begun = step.endswith(":begun") and step.removesuffix(":begun") not in run.checkpoints
        if step.endswith(":call") or was_only_begun:
            entries.append(CallEntry.model_validate(stored))
    return [entry for entry in entries if not entry.outcome.plan]
