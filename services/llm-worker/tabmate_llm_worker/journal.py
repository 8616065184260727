"""What lets an answer outlive its worker.

The agent is an ordinary program whose model calls, tool calls and progress reports all go through here, in a fixed
order. A new attempt runs it again from the top: what was finished returns at once and says nothing, and the first
unfinished model call continues from the text that the user already has.
"""

from collections.abc import Awaitable, Callable
from dataclasses import asdict

from tabmate.bus.run import Run
from tabmate.jobs.events import Event, Text
from tabmate.stores.sessions import Call
from tabmate_llm_worker.model.chat import Speech
from tabmate_llm_worker.model.replies import Reply, ToolCall
from tabmate_llm_worker.tools.tool import Outcome
from tabmate_llm_worker.waiting import notice

_REMEMBERED_RESULT = 1000  # characters of a tool's result that later turns see


class Journal:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._steps = 0
        self._unclaimed = "".join(event.text for event in run.events if isinstance(event, Text) and not event.block)
        """The model's text from earlier attempts that no finished reply has yet accounted for."""

    async def reply(self, ask: Callable[[Speech], Awaitable[Reply]]) -> Reply:
        name = self._next("reply")
        if done := self._run.checkpoints.get(name):
            text, self._unclaimed = self._unclaimed[: done["length"]], self._unclaimed[done["with_gap"] :]
            return Reply(text, [ToolCall(**call) for call in done["calls"]], done["cut_short"])

        said, self._unclaimed = self._unclaimed, ""
        reply = await ask(Speech(self._run.say, self._notify, [said] if said else [], self._run.pace))
        gap = "\n\n" if reply.calls and reply.text and not reply.text[-1].isspace() else ""
        done = {"length": len(reply.text), "with_gap": len(reply.text + gap), "cut_short": reply.cut_short}
        self._run.checkpoint(name, {**done, "calls": list(map(asdict, reply.calls))}, *[Text(text=gap)] if gap else [])
        if reply.calls:
            await self._run.settled()  # or another attempt might call the same tools under other names
        return reply

    def call(self, call: ToolCall, make: Callable[[], Awaitable[Outcome]]) -> Awaitable[Outcome]:
        """Not a coroutine itself, so that calls that run together get their places in the order asked."""
        return self._call(self._next("call"), call, make)

    def show(self, event: Event) -> None:
        if (name := self._next("shown")) not in self._run.checkpoints:
            self._run.checkpoint(name, True, event)

    async def _call(self, name: str, call: ToolCall, make: Callable[[], Awaitable[Outcome]]) -> Outcome:
        if done := self._run.checkpoints.get(name):
            return Outcome(**done["outcome"])
        outcome = await make()
        kept = {"text": outcome.text, "final": outcome.final, "failed": outcome.failed, "plan": list(outcome.plan)}
        self._run.checkpoint(name, {"name": call.name, "arguments": call.arguments, "outcome": kept}, *outcome.shown)
        await self._run.settled()
        return outcome

    def _notify(self, progress: str) -> None:
        self._run.emit(notice(progress))

    def _next(self, kind: str) -> str:
        self._steps += 1
        return f"{self._steps:05}:{kind}"


def finished_calls(run: Run) -> list[Call]:
    """For the history. A plan is left out, since the answer's text shows it."""
    return [
        Call(name=done["name"], arguments=done["arguments"], result=done["outcome"]["text"][:_REMEMBERED_RESULT])
        for name, done in sorted(run.checkpoints.items())
        if name.endswith(":call") and not done["outcome"]["plan"]
    ]
