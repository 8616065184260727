"""A session's one pending approval. It is kept in the session's own hash, and so goes when the session does."""

from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files

from redis.asyncio import Redis

from tabmate.stores.keys import Keys
from tabmate_llm_worker.approvals.pending import PendingApproval

_FIELDS = ["approval", "approval_asked_in", "approval_taken_by", "approval_taken_at"]


@dataclass(frozen=True)
class Taken:
    pending: PendingApproval
    at: datetime
    """When the job first took it, so that each of its attempts comes to the same decision."""


class ApprovalStore:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys
        self._take = redis.register_script((files(__package__) / "take.lua").read_text("utf-8"))

    async def take(self, session: str, *, asked_in: str, by: str) -> Taken | None:
        """What the answer `asked_in` left pending, unless a job other than `by` has taken it."""
        found = await self._take([self._keys.session(session)], [asked_in, by, datetime.now(UTC).isoformat()])
        if not found:
            return None
        pending, taken_at = found
        return Taken(PendingApproval.model_validate_json(pending), datetime.fromisoformat(taken_at.decode()))

    async def is_in_use(self, session: str, *, apart_from: str) -> bool:
        """Whether another job has taken the approval, and has not ended."""
        taken_by = await self._redis.hget(self._keys.session(session), "approval_taken_by")
        if not isinstance(taken_by, bytes) or taken_by.decode() == apart_from:
            return False
        queued, ended = await self._redis.hmget(self._keys.job(taken_by.decode()), ["queue", "ended"])
        return bool(queued and not ended)

    def commands(self, session: str, answer: str, pending: PendingApproval | None) -> list[list[str]]:
        """For the commit at an answer's end: whatever was pending goes, and this takes its place."""
        key = self._keys.session(session)
        commands = [["HDEL", key, *_FIELDS]]
        if pending:
            commands.append(["HSET", key, "approval", pending.model_dump_json(), "approval_asked_in", answer])
        return commands
