"""What the journal stores for each step. Workers of two releases read each other's, so fields are only ever added."""

from typing import Self

from pydantic import BaseModel

from tabmate_llm_worker.model.replies import Reasoning, ToolCall
from tabmate_llm_worker.tools.outcomes import Failure, NeedsApproval, Outcome, Planned, Shown, Success


class ReplyEntry(BaseModel, frozen=True):
    """A finished model call. Its text is in the job's log already, so only the length is here."""

    length: int
    with_gap: int
    """The length with the blank line that parts it from what follows a tool call."""
    cut_short: bool
    calls: list[ToolCall]
    reasoning: Reasoning = {}


class _StoredOutcome(BaseModel, frozen=True):
    """The first release refuses a field here that it does not know."""

    text: str
    failed: bool = False
    plan: list[str] = []


class CallEntry(BaseModel, frozen=True):
    """A finished tool call. What it showed is in the job's log already."""

    name: str
    arguments: str
    outcome: _StoredOutcome
    shown: bool = False
    needs_approval: bool = False
    from_tool: bool = True
    """Of a failure. The first release did not say, so its words are kept from the user."""

    @classmethod
    def of(cls, call: ToolCall, outcome: Outcome) -> Self:
        plan = list(outcome.steps) if isinstance(outcome, Planned) else []
        stored = _StoredOutcome(text=outcome.text, failed=isinstance(outcome, Failure), plan=plan)
        return cls(
            name=call.name,
            arguments=call.arguments,
            outcome=stored,
            shown=isinstance(outcome, Shown),
            needs_approval=isinstance(outcome, NeedsApproval),
            from_tool=isinstance(outcome, Failure) and outcome.from_tool,
        )

    def replayed(self) -> Outcome:
        text = self.outcome.text
        if self.outcome.failed:
            return Failure(text.removeprefix("Error: "), from_tool=self.from_tool)
        if self.needs_approval:
            return NeedsApproval()
        if self.outcome.plan:
            return Planned(self.outcome.plan)
        return Shown(text, events=()) if self.shown else Success(text)
