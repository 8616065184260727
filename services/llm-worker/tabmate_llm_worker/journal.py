"""What lets an answer outlive its worker.

The agent is an ordinary program whose model calls, tool calls and progress reports all go through here, in a fixed
order. A new attempt runs it again from the top: what was finished returns at once and says nothing, and the first
unfinished model call continues from the text that the user already has.
"""

from collections.abc import Awaitable, Callable

from tabmate.bus.run import Run
from tabmate.jobs.events import Event, Text
from tabmate.stores.sessions import Call
from tabmate_llm_worker.journal_entries import CallEntry, ReplyEntry
from tabmate_llm_worker.model.replies import Reply, TextSink, ToolCall
from tabmate_llm_worker.tools.outcomes import Outcome, Shown
from tabmate_llm_worker.waiting import download_notice

_REMEMBERED_RESULT = 1000  # characters of a tool's result that later turns see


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

    def show(self, event: Event) -> None:
        step = self._next_step("shown")
        if step not in self._run.checkpoints:
            self._run.checkpoint(step, True, event)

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

    def _show_download(self, progress: str) -> None:
        self._run.emit(download_notice(progress))

    def _next_step(self, kind: str) -> str:
        self._steps += 1
        return f"{self._steps:05}:{kind}"


def finished_calls(run: Run) -> list[Call]:
    """For the history. A plan is left out, since the answer's text shows it."""
    steps = sorted(step for step in run.checkpoints if step.endswith(":call"))
    entries = [CallEntry.model_validate(run.checkpoints[step]) for step in steps]
    return [
        Call(name=entry.name, arguments=entry.arguments, result=entry.outcome.text[:_REMEMBERED_RESULT])
        for entry in entries
        if not entry.outcome.plan
    ]
