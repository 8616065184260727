"""What the journal stores for each step."""

from typing import Any, Literal, Self

from pydantic import BaseModel, model_validator

from tabmate_llm_worker.model.replies import Reasoning, ToolCall
from tabmate_llm_worker.tools.outcomes import CutOff, Failure, NeedsApproval, Outcome, Planned, Shown, Success


class ReplyEntry(BaseModel, frozen=True):
    """A finished model call. Its text is in the job's log already, so only the length is here."""

    length: int
    with_gap: int
    """The length with the blank line that parts it from what follows a tool call."""
    cut_short: bool
    calls: list[ToolCall]
    reasoning: Reasoning = {}
    marks_calls: bool = False
    """False from releases 0.1.0 and 0.2.0, which began a call without storing that they had."""


class _StoredOutcome(BaseModel, frozen=True):
    kind: Literal["success", "shown", "failure", "cut off", "planned", "needs approval"]
    text: str
    plan: list[str] = []
    from_tool: bool = False
    arguments_shown: str = ""


class CallEntry(BaseModel, frozen=True):
    """A finished tool call. What it showed is in the job's log already."""

    name: str
    arguments: str
    outcome: _StoredOutcome

    @classmethod
    def of(cls, call: ToolCall, outcome: Outcome) -> Self:
        match outcome:
            case Success():
                stored = _StoredOutcome(kind="success", text=outcome.text)
            case Shown():
                stored = _StoredOutcome(kind="shown", text=outcome.text)
            case Failure():
                stored = _StoredOutcome(kind="failure", text=outcome.text, from_tool=outcome.from_tool)
            case CutOff():
                stored = _StoredOutcome(kind="cut off", text=outcome.text)
            case Planned():
                stored = _StoredOutcome(kind="planned", text=outcome.text, plan=list(outcome.steps))
            case NeedsApproval():
                stored = _StoredOutcome(kind="needs approval", text=outcome.text, arguments_shown=outcome.shown)
        return cls(name=call.name, arguments=call.arguments, outcome=stored)

    def replayed(self) -> Outcome:
        stored = self.outcome
        match stored.kind:
            case "success":
                return Success(stored.text)
            case "shown":
                return Shown(stored.text, events=())
            case "failure":
                return Failure(stored.text.removeprefix("Error: "), stored.from_tool)
            case "cut off":
                return CutOff(stored.text.removeprefix("Error: "))
            case "planned":
                return Planned(stored.plan)
            case "needs approval":
                return NeedsApproval(stored.arguments_shown or self.arguments.strip() or "{}")

    @model_validator(mode="before")
    @classmethod
    def _from_flags(cls, entry: dict[str, Any]) -> dict[str, Any]:
        """Releases 0.1.0 and 0.2.0 stored flags in place of a kind. The first did not say whose words a failure had."""
        outcome = entry["outcome"]
        if isinstance(outcome, _StoredOutcome) or "kind" in outcome:
            return entry
        flags = {"failed": "failure", "plan": "planned", "shown": "shown", "needs_approval": "needs approval"}
        kind = next((kind for flag, kind in flags.items() if (entry | outcome).get(flag)), "success")
        return entry | {"outcome": outcome | {"kind": kind, "from_tool": entry.get("from_tool", True)}}
