"""Asking and deciding. Only the user's own message is read here, and never anything that a model wrote or read."""

from dataclasses import dataclass
from datetime import UTC, datetime

from tabmate.jobs.events import ApprovalState
from tabmate.jobs.questions import Question
from tabmate.stores.sessions import Conversation, Turn
from tabmate_llm_worker.approvals.consent import is_yes
from tabmate_llm_worker.approvals.pending import LIFETIME, PendingApproval, Proposal
from tabmate_llm_worker.approvals.store import ApprovalStore, Taken
from tabmate_llm_worker.journal import Journal
from tabmate_llm_worker.tools.runner import log_call


@dataclass(frozen=True)
class Decision:
    state: ApprovalState
    pending: PendingApproval
    said_yes: bool


async def ask(question: str, proposal: Proposal, journal: Journal) -> None:
    expires_at = (datetime.now(UTC) + LIFETIME).replace(microsecond=0)
    await journal.ask_approval(PendingApproval(question=question, proposal=proposal, expires_at=expires_at))


async def decide(job: Question, past: Conversation, store: ApprovalStore, journal: Journal) -> Decision | None:
    """What this message makes of the approval that the session's last answer asked for, if it asked for one."""
    last = _last_turn(past)
    if not (job.session and last and last.calls):
        return None
    taken = await store.take(job.session, asked_in=last.id, by=job.id)
    if not taken:
        return None

    said_yes = is_yes(job.text, past.locales)
    state = _state(taken, said_yes)
    is_new = journal.show(taken.pending.event(state))
    if is_new and state != "approved":
        for call in taken.pending.proposal.calls:
            log_call(job.user, call.name, "not run", state)
    return Decision(state, taken.pending, said_yes)


def _last_turn(past: Conversation) -> Turn | None:
    """A yes that is sent twice may stop itself before it is read. The second then counts in its place."""
    for turn in reversed(past.turns):
        was_unread = turn.reason == "stopped" and not turn.answer
        if not (was_unread and is_yes(turn.question, past.locales)):
            return turn
    return None


def _state(taken: Taken, said_yes: bool) -> ApprovalState:
    if taken.at > taken.pending.expires_at:
        return "expired"
    return "approved" if said_yes else "dropped"
