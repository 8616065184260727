"""One answer's tool calls: each is checked, held for approval or run, stored in the journal, and logged."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import structlog

from tabmate import Context
from tabmate.jobs.events import ApprovalState
from tabmate_llm_worker.journal import Journal
from tabmate_llm_worker.model.replies import ToolCall
from tabmate_llm_worker.tools.outcomes import Failure, NeedsApproval, Outcome
from tabmate_llm_worker.tools.tool import Tool

log = structlog.get_logger()

_LONGEST_APPROVED_ARGUMENTS = 20_000

LoggedOutcome = Literal["ok", "failed", "refused", "not run", "interrupted"]


@dataclass(frozen=True)
class ToolRunner:
    journal: Journal
    context: Context
    most_characters: int
    can_ask: bool
    """Whether there is a user who could approve a call."""

    async def run(self, calls: Sequence[ToolCall], tools: Sequence[Tool]) -> list[Outcome]:
        """All at once. Those that need approval are not run."""
        by_name = {tool.name: tool for tool in tools}
        running = [self.journal.call(call, partial(self._call, call, by_name, None)) for call in calls]
        return await asyncio.gather(*running)

    async def run_approved(self, calls: Sequence[ToolCall], tools: Sequence[Tool]) -> list[Outcome]:
        """In the order in which the user saw them, and each at most once."""
        by_name = {tool.name: tool for tool in tools}
        return [await self.journal.call_once(call, partial(self._call, call, by_name, "approved")) for call in calls]

    async def _call(self, call: ToolCall, tools: Mapping[str, Tool], approval: Literal["approved"] | None) -> Outcome:
        tool = tools.get(call.name)
        if not tool:
            self._log(call, "refused", approval)
            return Failure(f"There is no tool {call.name[:64]}. The tools are: {', '.join(tools)}.")
        arguments = call.parsed()
        if arguments is None:
            self._log(call, "refused", approval)
            return Failure(f"The arguments are not a valid JSON object: {call.arguments[:200]}")
        if tool.confirm and not approval:
            return self._hold(call, tool)
        return await self._logged(call, tool.call(arguments, self.context, self.most_characters), approval)

    def _hold(self, call: ToolCall, tool: Tool) -> Outcome:
        refusal = self._why_not_ask(call, tool)
        if refusal:
            self._log(call, "refused", None)
            return refusal
        self._log(call, "not run", "asked")
        return NeedsApproval()

    def _why_not_ask(self, call: ToolCall, tool: Tool) -> Failure | None:
        if not self.can_ask:
            return Failure(f"{tool.name} was not run. It needs the user's approval, and nobody can be asked here.")
        if len(call.arguments) > _LONGEST_APPROVED_ARGUMENTS:
            limit = f"{_LONGEST_APPROVED_ARGUMENTS:,} characters"
            return Failure(f"{tool.name} was not run. The user must read its arguments, which are over {limit}.")
        return tool.check(call.parsed() or {})

    async def _logged(self, call: ToolCall, running: Awaitable[Outcome], approval: ApprovalState | None) -> Outcome:
        try:
            outcome = await running
        except asyncio.CancelledError:
            self._log(call, "interrupted", approval)
            raise
        self._log(call, "failed" if isinstance(outcome, Failure) else "ok", approval)
        return outcome

    def _log(self, call: ToolCall, outcome: LoggedOutcome, approval: ApprovalState | None) -> None:
        log_call(self.context.user, call.name[:64], outcome, approval)


def log_call(user: str, tool: str, outcome: LoggedOutcome, approval: ApprovalState | None) -> None:
    """Never with the arguments, which may hold what the user wrote."""
    log.info("Tool call.", user=user, tool=tool, outcome=outcome, approval=approval)
