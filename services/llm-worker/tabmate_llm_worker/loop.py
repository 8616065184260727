"""The tool loop: ask the model, run what it calls, and ask again, until it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tabmate.jobs.events import Text
from tabmate_llm_worker.approvals.pending import Proposal
from tabmate_llm_worker.journal import Journal
from tabmate_llm_worker.model.chat import Chat
from tabmate_llm_worker.model.failures import ContextTooLong
from tabmate_llm_worker.model.replies import Meter, Reply, Request, TextSink, ToolCall, assistant_message
from tabmate_llm_worker.policy import Policy
from tabmate_llm_worker.prompt import Prompt, tool_message
from tabmate_llm_worker.tools.outcomes import CutOff, Failure, NeedsApproval, Outcome, Planned, Shown
from tabmate_llm_worker.tools.runner import ToolRunner
from tabmate_llm_worker.tools.tool import Tool

_MOST_CALLS_AT_ONCE = 16
_ANSWER_NOW = "No more tools can be used. Answer with what you have, and say what is missing."
_GAVE_UP = "I could not finish this within the number of tool calls that I am allowed."


@dataclass(frozen=True)
class Ending:
    failed: bool = False
    """Whether the last tools that were tried failed, or the bound was reached."""
    plan: Sequence[str] = ()
    """The steps, if the model has stopped to make a plan."""
    proposal: Proposal | None = None
    """The calls that the user must approve before it can go on."""


@dataclass
class ToolLoop:
    chat: Chat
    policy: Policy
    journal: Journal
    prompt: Prompt
    runner: ToolRunner
    max_rounds: int
    sampling: Mapping[str, Any] = field(default_factory=dict)
    meter: Meter = field(default_factory=Meter)
    cut_short: bool = False
    """Whether the last reply ran into its limit of tokens."""

    async def run(self, tools: Sequence[Tool], forced: str | None = None, approved: Proposal | None = None) -> Ending:
        """With `approved`, it goes on from those calls, which the model made in the answer before."""
        if not tools and not approved:
            await self._ask([])
            return Ending()

        failed = False
        for _ in range(self.max_rounds):
            if approved:
                reply = Reply("", approved.calls, reasoning=approved.reasoning)
                outcomes = await self.runner.run_approved(approved, tools)
            else:
                reply = await self._ask(tools, forced)
                if not reply.calls:
                    return Ending(failed)
                outcomes = await self.runner.run(reply.calls[:_MOST_CALLS_AT_ONCE], tools)
            forced = approved = None
            self._add_results(reply, outcomes)

            proposal = _proposal(reply, outcomes)
            if proposal:
                return Ending(proposal=proposal)
            for outcome in outcomes:
                if isinstance(outcome, Planned):
                    return Ending(failed, outcome.steps)
            failed = any(isinstance(outcome, Failure | CutOff) for outcome in outcomes)
            if not self.policy.chains_tools:
                await self._report(outcomes)
                return Ending(failed)
        await self._give_up()
        return Ending(failed=True)

    async def _report(self, outcomes: Sequence[Outcome]) -> None:
        """Have the model say what came of its calls, unless code has shown it all, which it would only garble."""
        if not all(isinstance(outcome, Shown | CutOff) for outcome in outcomes):
            await self._ask([])

    async def _give_up(self) -> None:
        self.prompt.instruct(_ANSWER_NOW)
        reply = await self._ask([])
        if not reply.text:
            self.journal.show(Text(text=_GAVE_UP, block=True))

    async def _ask(self, tools: Sequence[Tool], forced: str | None = None) -> Reply:
        async def ask(sink: TextSink) -> Reply:
            while True:
                request = Request(self.prompt.messages(), [tool.declaration for tool in tools], forced, self.sampling)
                try:
                    return await self.chat.reply(request, self.meter, sink)
                except ContextTooLong:
                    if not self.prompt.trim():
                        raise

        reply = await self.journal.reply(ask)
        self.cut_short = reply.cut_short
        if reply.text and not (reply.calls and tools):
            self.prompt.turn.append(assistant_message(reply.text, reasoning=reply.reasoning))
        return reply

    def _add_results(self, reply: Reply, outcomes: Sequence[Outcome]) -> None:
        calls = reply.calls[: len(outcomes)]
        self.prompt.turn.append(assistant_message(reply.text, calls, reply.reasoning))
        for call, outcome in zip(calls, outcomes, strict=True):
            self.prompt.turn.append(tool_message(call.id, outcome.text))


def _proposal(reply: Reply, outcomes: Sequence[Outcome]) -> Proposal | None:
    """The calls that were held for approval. Models repeat themselves, so the same call twice counts as one."""
    calls: list[ToolCall] = []
    shown: list[str] = []
    for call, outcome in zip(reply.calls, outcomes, strict=False):
        if isinstance(outcome, NeedsApproval) and not any(
            other.name == call.name and (other.parsed() == call.parsed() or arguments == outcome.shown)
            for other, arguments in zip(calls, shown, strict=True)
        ):
            calls.append(call)
            shown.append(outcome.shown)
    return Proposal(calls=calls, shown=shown, reasoning=reply.reasoning) if calls else None
