"""One answer's tool calls: each is checked, held for approval or run, stored in the journal, and logged."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import structlog
from pydantic_core import to_json

from tabmate import Context
from tabmate.jobs.events import ApprovalState
from tabmate_llm_worker.approvals.late_calls import LateCalls
from tabmate_llm_worker.approvals.pending import Proposal
from tabmate_llm_worker.approvals.telling import STILL_RUNNING, late_notice, not_run, not_run_notice
from tabmate_llm_worker.journal import Journal
from tabmate_llm_worker.model.replies import ToolCall
from tabmate_llm_worker.tools.outcomes import CutOff, Failure, NeedsApproval, Outcome
from tabmate_llm_worker.tools.tool import Patience, Tool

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
    late_calls: LateCalls

    async def run(self, calls: Sequence[ToolCall], tools: Sequence[Tool]) -> list[Outcome]:
        """All at once. Those that need approval are not run."""
        by_name = {tool.name: tool for tool in tools}
        running = []
        for call in calls:
            tool = by_name.get(call.name)
            repeatable = bool(tool and (tool.confirm or tool.is_repeatable))  # to ask again does no harm
            running.append(self.journal.call(call, partial(self._call, call, by_name), repeatable=repeatable))
        return await asyncio.gather(*running)

    async def run_approved(self, approved: Proposal, tools: Sequence[Tool]) -> list[Outcome]:
        """One after another, as the user saw them. None follows a call that may still be running somewhere."""
        by_name = {tool.name: tool for tool in tools}
        outcomes: list[Outcome] = []
        for call, shown in zip(approved.calls, approved.arguments(), strict=True):
            if any(isinstance(outcome, CutOff) for outcome in outcomes):
                outcomes.append(self._skip(call))
                continue
            tool = by_name.get(call.name)
            make = partial(self._call, call, by_name, shown)
            outcomes.append(await self.journal.approved_call(call, make, repeatable=bool(tool and tool.is_repeatable)))
        return outcomes

    async def _call(self, call: ToolCall, tools: Mapping[str, Tool], shown: dict[str, Any] | None = None) -> Outcome:
        """`shown` is the arguments that the user has approved."""
        tool = tools.get(call.name)
        if not tool:
            self._log(call, "refused", None if shown is None else "approved")
            return Failure(f"There is no tool {call.name[:64]}. The tools are: {', '.join(tools)}.")
        arguments = call.parsed()
        if arguments is None:
            self._log(call, "refused", None)
            return Failure(f"The arguments are not a valid JSON object: {call.arguments[:200]}")
        if shown is not None:
            if await self.late_calls.is_running(self.context):
                self._log(call, "not run", "approved")
                self.journal.notify(not_run_notice(tool.name))
                return Failure(f"{tool.name} was not run. {STILL_RUNNING}")
            # They differ where a default is made anew each time, or the tool has been changed since.
            exact = arguments if tool.preview(arguments) == shown else shown
            return await self._run(call, tool, exact, "approved")
        if tool.confirm and not tool.is_exempt(arguments):
            held = self._hold(tool, arguments)
            if isinstance(held, Failure):
                self._log(call, "refused", None)
            else:
                self._log(call, "not run", "asked")
            return held
        outcome = await self._run(call, tool, arguments, None)
        return Failure(outcome.reason) if isinstance(outcome, CutOff) else outcome  # for the model alone

    def _hold(self, tool: Tool, arguments: dict[str, Any]) -> NeedsApproval | Failure:
        if not self.can_ask:
            return Failure(f"{tool.name} was not run. It needs the user's approval, and nobody can be asked here.")
        preview = tool.preview(arguments)
        if isinstance(preview, Failure):
            return preview
        shown = to_json(preview).decode()
        if len(shown) > _LONGEST_APPROVED_ARGUMENTS:
            limit = f"{_LONGEST_APPROVED_ARGUMENTS:,} characters"
            return Failure(f"{tool.name} was not run. The user must read its arguments, which are over {limit}.")
        return NeedsApproval(shown)

    def _skip(self, call: ToolCall) -> Failure:
        if self.journal.show(not_run(call.name)):
            self._log(call, "not run", "approved")
        return Failure(f"{call.name} was not run, since it is not known how the call before it ended.")

    async def _run(
        self, call: ToolCall, tool: Tool, arguments: dict[str, Any], approval: Literal["approved"] | None
    ) -> Outcome:
        patience = Patience(
            on_late=partial(self.journal.notify, late_notice(tool.name, tool.timeout)),
            on_left=partial(self.late_calls.follow, tool.name, self.context),
        )
        logged: LoggedOutcome = "interrupted"
        try:
            outcome = await tool.call(arguments, self.context, self.most_characters, patience if approval else None)
            if not isinstance(outcome, CutOff):
                logged = "failed" if isinstance(outcome, Failure) else "ok"
            return outcome
        finally:
            self._log(call, logged, approval)

    def _log(self, call: ToolCall, outcome: LoggedOutcome, approval: ApprovalState | None) -> None:
        log_call(self.context.user, call.name[:64], outcome, approval)


def log_call(user: str, tool: str, outcome: LoggedOutcome, approval: ApprovalState | None) -> None:
    """Never with the arguments, which may hold what the user wrote."""
    log.info("Tool call.", user=user, tool=tool, outcome=outcome, approval=approval)
