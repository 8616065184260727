"""Calls that wait for the user's next message, with all that the agent needs to go on from them."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from tabmate.jobs.events import Approval, ApprovalState, ProposedCall
from tabmate_llm_worker.model.replies import Reasoning, ToolCall

LIFETIME = timedelta(minutes=15)


class PlanProgress(BaseModel):
    steps: list[str]
    current: int = 0
    revisions: int = 0


class Proposal(BaseModel, frozen=True):
    calls: list[ToolCall]
    reasoning: Reasoning = {}
    """Some providers refuse a call's result unless the reasoning behind the call comes with it."""
    plan: PlanProgress | None = None
    direct: bool = False
    """Whether a prompt made the call, so that its result is the answer."""


class PendingApproval(BaseModel, frozen=True):
    version: Literal[1] = 1
    question: str
    proposal: Proposal
    expires_at: datetime

    def event(self, state: ApprovalState) -> Approval:
        calls = [ProposedCall(tool=call.name, arguments=call.parsed() or {}) for call in self.proposal.calls]
        return Approval(state=state, calls=calls, expires_at=self.expires_at)
