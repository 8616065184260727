"""What lets an answer outlive its worker.

The agent is an ordinary program whose model calls, tool calls and progress reports all go through here, in a fixed
order. A new attempt runs it again from the top: what was finished returns at once and says nothing, and the first
unfinished model call continues from the text that the user already has.
"""

import asyncio
from collections.abc import Awaitable, Callable

from tabmate.bus.run import Run
from tabmate.jobs.events import Approval, Event, Flow, Text
from tabmate.stores.sessions import Call
from tabmate_llm_worker.approvals import telling
from tabmate_llm_worker.approvals.pending import PendingApproval
from tabmate_llm_worker.journal_entries import CallEntry, ReplyEntry
from tabmate_llm_worker.model.replies import Reply, TextSink, ToolCall
from tabmate_llm_worker.tools.outcomes import CutOff, Outcome, Shown
from tabmate_llm_worker.waiting import download_notice

_REMEMBERED_RESULT = 1000  # characters of a tool's result that later turns see
_APPROVAL = "approval"
_CUT_OFF = "{} was cut off while it ran, and was not run again. It may have taken effect."


class Journal:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._steps = 0
        self._calls_are_marked = True
        self._unclaimed = "".join(event.text for event in run.events if isinstance(event, Text) and not event.block)
        """The model's text from earlier attempts that no finished reply has yet accounted for."""

    async def reply(self, ask: Callable[[TextSink], Awaitable[Reply]]) -> Reply:
        step = self._next_step("reply")
        if step in self._run.checkpoints:
            return self._replay(ReplyEntry.model_validate(self._run.checkpoints[step]))

        said = [self._unclaimed] if self._unclaimed else []
        self._unclaimed = ""
        self._calls_are_marked = True
        reply = await ask(TextSink(self._run.say, self._show_download, said, self._run.pace))
        self._record(step, reply)
        if reply.calls:
            await self._run.settled()  # or another attempt might call the same tools under other names
        return reply

    def call(self, call: ToolCall, make: Callable[[], Awaitable[Outcome]], *, repeatable: bool) -> Awaitable[Outcome]:
        """A call that a crash cut off is made again only if it is `repeatable`.

        Not a coroutine itself, so that calls that run together get their places in the order asked.
        """
        step = self._next_step("call")
        return self._call(step, call, make) if repeatable else self._marked_call(step, call, make, repeatable=False)

    async def approved_call(
        self, call: ToolCall, make: Callable[[], Awaitable[Outcome]], *, repeatable: bool
    ) -> Outcome:
        """The same, but once begun it is not left half done because the answer is stopped."""
        running = asyncio.create_task(self._marked_call(self._next_step("call"), call, make, repeatable=repeatable))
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

    def notify(self, notice: Text) -> None:
        """Say something about a wait. It is no step, since another attempt may not have to wait."""
        self._run.emit(notice)

    async def ask_approval(self, pending: PendingApproval) -> None:
        if _APPROVAL not in self._run.checkpoints:
            self._run.checkpoint(_APPROVAL, pending.model_dump(mode="json"), pending.event(self._run.id, "asked"))
        # A message that was sent before this was shown has stopped the answer, and must not count as the reply.
        await self._run.settled()

    def _replay(self, entry: ReplyEntry) -> Reply:
        self._calls_are_marked = entry.marks_calls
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
            marks_calls=True,
        )
        events = [Text(text=gap)] if gap else []
        self._run.checkpoint(step, entry.model_dump(), *events)

    async def _call(self, step: str, call: ToolCall, make: Callable[[], Awaitable[Outcome]]) -> Outcome:
        if step in self._run.checkpoints:
            return CallEntry.model_validate(self._run.checkpoints[step]).replayed()
        outcome = await make()
        events = outcome.events if isinstance(outcome, Shown) else ()
        if isinstance(outcome, CutOff):
            events = [telling.cut_off(outcome.reason)]
        self._run.checkpoint(step, CallEntry.of(call, outcome).model_dump(), *events)
        await self._run.settled()
        return outcome

    async def _marked_call(
        self, step: str, call: ToolCall, make: Callable[[], Awaitable[Outcome]], *, repeatable: bool
    ) -> Outcome:
        """Stores that the call has begun before making it, for a later attempt to find."""
        begun = f"{step}:begun"
        if step in self._run.checkpoints:
            return await self._call(step, call, make)
        cut_off = CutOff(_CUT_OFF.format(call.name[:64]))
        entry = CallEntry.of(call, cut_off).model_dump()
        if not repeatable and (begun in self._run.checkpoints or not self._calls_are_marked):
            self._run.checkpoint(step, entry, telling.cut_off(cut_off.reason))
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
        for entry, _ in _call_entries(run)
    ]


def count_calls(run: Run) -> int:
    """A call that needs approval counts in the answer that runs it."""
    return sum(entry.outcome.kind != "needs approval" for entry, _ in _call_entries(run))


def asked_approval(run: Run) -> PendingApproval | None:
    stored = run.checkpoints.get(_APPROVAL)
    return PendingApproval.model_validate(stored) if stored else None


def tell_of_calls(run: Run) -> None:
    """For an answer that was stopped or has failed: say what became of each approved call, and of any cut off."""
    events = run.events
    decisions = [event for event in events if isinstance(event, Approval) and event.state == "approved"]
    untold = [call.tool for decision in decisions for call in decision.calls]  # they are the answer's first calls
    for entry, is_finished in _call_entries(run):
        if not is_finished:
            run.emit(telling.cut_off(_CUT_OFF.format(entry.name[:64])))
        elif entry.outcome.kind == "cut off":
            untold = []  # the user was told then, also that the rest were not run
        elif untold:
            run.emit(telling.ended(entry.name, failed=entry.outcome.kind == "failure"))
        untold = untold[1:]
    run.emit(*map(telling.not_run, untold))
    if decisions and any(isinstance(event, Flow) for event in events):
        run.emit(telling.NO_PAGE_ACTION)


def _call_entries(run: Run) -> list[tuple[CallEntry, bool]]:
    """Each call, and whether it was finished. One that was only begun stands as cut off.

    A plan is left out, since the answer's text shows it.
    """
    entries = []
    for step, stored in sorted(run.checkpoints.items()):
        was_only_begun = step.endswith(":begun") and step.removesuffix(":begun") not in run.checkpoints
        if step.endswith(":call") or was_only_begun:
            entries.append((CallEntry.model_validate(stored), not was_only_begun))
    return [(entry, is_finished) for entry, is_finished in entries if entry.outcome.kind != "planned"]
