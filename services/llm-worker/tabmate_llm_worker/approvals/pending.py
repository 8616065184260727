"""Calls that wait for the user's next message, with all that the agent needs to go on from them."""

from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel
from pydantic_core import from_json

from tabmate.jobs.events import Approval, ApprovalState, ProposedCall
from tabmate_llm_worker.model.replies import Reasoning, ToolCall

LIFETIME = timedelta(minutes=15)


class PlanProgress(BaseModel):
    steps: list[str]
    current: int = 0
    revisions: int = 0


class Proposal(BaseModel, frozen=True):
    calls: list[ToolCall]
    shown: list[str] = []
    """For each call, the arguments that it will run with, as JSON. Release 0.2.0 showed the model's own."""
    reasoning: Reasoning = {}
    """Some providers refuse a call's result unless the reasoning behind the call comes with it."""
    plan: PlanProgress | None = None
    direct: bool = False
    """Whether a prompt made the call, so that its result is the answer."""

    def arguments(self) -> list[dict[str, Any]]:
        return [from_json(shown) for shown in self.shown] or [call.parsed() or {} for call in self.calls]


class PendingApproval(BaseModel, frozen=True):
    version: Literal[1] = 1
    question: str
    proposal: Proposal
    expires_at: datetime

    def event(self, id: str, state: ApprovalState) -> Approval:
        """`id` is that of the answer that asks."""
        proposed = zip(self.proposal.calls, self.proposal.arguments(), strict=True)
        calls = [ProposedCall(tool=call.name, arguments=arguments) for call, arguments in proposed]
        return Approval(id=id, state=state, calls=calls, expires_at=self.expires_at)
