"""Asking and deciding. Only the user's own message is read here, and never anything that a model wrote or read."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from tabmate.bus.run import Run
from tabmate.errors import TabmateError
from tabmate.jobs.events import Approval, ApprovalState, Event
from tabmate.jobs.questions import Question
from tabmate.stores.sessions import Conversation, Turn, turns
from tabmate_llm_worker.approvals.consent import is_no, is_yes
from tabmate_llm_worker.approvals.pending import LIFETIME, PendingApproval, Proposal
from tabmate_llm_worker.approvals.store import ApprovalStore, Taken
from tabmate_llm_worker.approvals.telling import WAITING
from tabmate_llm_worker.journal import Journal
from tabmate_llm_worker.tools.runner import log_call

OUTDATED = "Nothing was run or cancelled by this reply. The chat has gone on since the message that you replied to."


@dataclass(frozen=True)
class Decision:
    state: ApprovalState
    pending: PendingApproval
    said_yes: bool


async def ask(question: str, proposal: Proposal, journal: Journal) -> None:
    expires_at = (datetime.now(UTC) + LIFETIME).replace(microsecond=0)
    await journal.ask_approval(PendingApproval(question=question, proposal=proposal, expires_at=expires_at))


async def wait_for_approved_calls(job: Question, run: Run, store: ApprovalStore) -> None:
    """An approved call outlasts a stop. The next answer begins after it, and so finds its result in the history."""
    if job.session and await store.is_in_use(job.session, apart_from=job.id):
        run.emit(WAITING)
        while await store.is_in_use(job.session, apart_from=job.id):  # noqa: ASYNC110 - it runs in another process
            await asyncio.sleep(0.2)


async def decide(job: Question, past: Conversation, store: ApprovalStore, journal: Journal) -> Decision | None:
    """What this message makes of the approval that the session's last answer asked for, if it asked for one."""
    last = _last_turn(past)
    if not (job.session and last):
        return None
    said_yes = is_yes(job.text, past.locales)
    if (said_yes or is_no(job.text)) and job.approval not in (None, last.id, past.turns[-1].id):
        raise TabmateError(OUTDATED, status=409)  # which leaves no turn, so the request that does wait is kept
    taken = await store.take(job.session, asked_in=last.id, by=job.id) if last.calls else None
    if not taken:
        return None

    state = _state(taken, said_yes)
    is_new = journal.show(taken.pending.event(last.id, state))
    if is_new and state != "approved":
        for call in taken.pending.proposal.calls:
            log_call(job.user, call.name, "not run", state)
    return Decision(state, taken.pending, said_yes)


def made_by(message: str, answer: Sequence[Event]) -> turns.Decision | None:
    """What a message decided, if it said nothing else. `answer` is the answer to it."""
    states = {event.state for event in answer if isinstance(event, Approval)}
    if "approved" in states:
        return "approved"
    return "declined" if states & {"dropped", "expired"} and is_no(message) else None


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
