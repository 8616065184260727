"""The tool loop: ask the model, run what it calls, and ask again, until it answers."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tabmate import Context
from tabmate.jobs.events import Text
from tabmate_llm_worker.journal import Journal
from tabmate_llm_worker.model.chat import Chat, Speech
from tabmate_llm_worker.model.failures import ContextTooLong
from tabmate_llm_worker.model.replies import Meter, Reply, Request, ToolCall
from tabmate_llm_worker.prompt import Prompt, as_data, calling, result_of
from tabmate_llm_worker.tools.tool import Outcome, Tool, failure

_MOST_CALLS_AT_ONCE = 16
_ANSWER_NOW = "No more tools can be used. Answer with what you have, and say what is missing."
_GAVE_UP = "I could not finish this within the number of tool calls that I am allowed."


@dataclass(frozen=True)
class Ending:
    failed: bool = False
    """Whether the last tools that were tried failed, or the bound was reached."""
    plan: Sequence[str] = ()
    """The steps, if the model has stopped to make a plan."""


@dataclass
class ToolLoop:
    chat: Chat
    journal: Journal
    prompt: Prompt
    context: Context
    meter: Meter
    max_rounds: int
    sampling: Mapping[str, Any] = field(default_factory=dict)
    cut_short: bool = False
    """Whether the last reply ran into its limit of tokens."""

    async def run(self, tools: Sequence[Tool], forced: str | None = None) -> Ending:
        failed = False
        for _ in range(self.max_rounds if tools else 0):
            reply, forced = await self._ask(tools, forced), None
            if not reply.calls:
                return Ending(failed)
            outcomes = await self._call_all(reply, {tool.name: tool for tool in tools})
            if plan := next((outcome.plan for outcome in outcomes if outcome.plan), None):
                return Ending(failed, plan)
            if all(outcome.final for outcome in outcomes):
                return Ending()
            failed = any(outcome.failed for outcome in outcomes)
            if self.chat.profile.is_small:
                if not all(outcome.shown for outcome in outcomes):  # it would only garble what code has shown
                    await self._ask([], None)
                return Ending(failed)
        if tools:
            self.prompt.instruct(_ANSWER_NOW)
        if not (await self._ask([], None)).text and tools:
            self.journal.show(Text(text=_GAVE_UP, block=True))
        return Ending(failed=bool(tools))

    async def _ask(self, tools: Sequence[Tool], forced: str | None) -> Reply:
        async def ask(speech: Speech) -> Reply:
            while True:
                request = Request(self.prompt.messages(), [tool.declaration for tool in tools], forced, self.sampling)
                try:
                    return await self.chat.reply(request, self.meter, speech)
                except ContextTooLong:
                    if not self.prompt.trim():
                        raise

        reply = await self.journal.reply(ask)
        self.cut_short = reply.cut_short
        if reply.text and not (reply.calls and tools):
            self.prompt.turn.append({"role": "assistant", "content": reply.text})
        return reply

    async def _call_all(self, reply: Reply, tools: Mapping[str, Tool]) -> list[Outcome]:
        calls = reply.calls[:_MOST_CALLS_AT_ONCE]
        outcomes = await asyncio.gather(*(self.journal.call(call, partial(self._call, call, tools)) for call in calls))
        self.prompt.turn.append(calling(reply.text, calls))
        self.prompt.turn += [result_of(call.id, as_data(one.text)) for call, one in zip(calls, outcomes, strict=True)]
        return outcomes

    async def _call(self, call: ToolCall, tools: Mapping[str, Tool]) -> Outcome:
        if call.name not in tools:
            return failure(f"There is no tool {call.name[:64]}. The tools are: {', '.join(tools)}.")
        if (arguments := call.parsed()) is None:
            return failure(f"The arguments are not a valid JSON object: {call.arguments[:200]}")
        return await tools[call.name].call(arguments, self.context, self.chat.profile.tool_output_characters)
