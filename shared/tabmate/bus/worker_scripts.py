"""A typed function for each Lua script that a worker runs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NotRequired, Self, TypedDict

import orjson
from redis.asyncio import Redis

from tabmate.bus.scripts import Script
from tabmate.jobs.job import Queue
from tabmate.stores.keys import Keys


@dataclass(frozen=True)
class Entry:
    """A job as it lies on the stream."""

    id: str
    job: str
    body: bytes
    suspect: bool = False
    """Whether it may be what kills workers."""

    @classmethod
    def decode(cls, id: bytes, job: bytes, body: bytes, suspect: int = 0) -> Self:
        return cls(id.decode(), job.decode(errors="replace"), body, bool(suspect))


@dataclass(frozen=True)
class Claim:
    """The right to make one attempt at a job, with all that earlier attempts left."""

    attempt: int
    times_orphaned: int
    seconds_left: float
    stopped: bool
    predecessor: str
    """The job before it in its lane, if that may still be running."""
    events: list[bytes]
    checkpoints: list[bytes]


class Append(TypedDict):
    """What one attempt has that Redis has not yet."""

    id: str
    attempt: int
    stored_events: int
    events: list[str]
    stored_checkpoints: NotRequired[int]
    checkpoints: NotRequired[list[str]]
    ending: NotRequired[orjson.Fragment]


@dataclass(frozen=True)
class Appended:
    outcome: Literal["stored", "stopped", "lost", "gap", "commit_failed"]
    """`stopped` and `commit_failed` were stored too. After a `gap`, Redis lacks something that was sent before."""
    error: str = ""


@dataclass(frozen=True)
class LeaseRules:
    lease_ms: int
    sharing_ms: int
    """For how long after a death each worker takes only its share of the orphans."""
    stray_ms: int
    """An entry that was delivered this long ago is no longer on its way to the worker."""
    suspect_from: int
    dead_from: int


@dataclass(frozen=True)
class Renewal:
    on_time: bool
    """False after a pause, of this worker or of Redis."""
    interruptions: dict[str, Literal["stopped", "lost"]]
    """By job id."""
    adopted: list[Entry]


_STORED = Appended("stored")


class WorkerScripts:
    def __init__(self, redis: Redis, keys: Keys, queue: Queue, worker: str) -> None:
        self._identity = {"queue": queue, "worker": worker}
        self._claim = Script("claim", redis, keys)
        self._append = Script("append", redis, keys)
        self._renew = Script("renew", redis, keys)
        self._inherit = Script("inherit", redis, keys)
        self._leave = Script("leave", redis, keys)

    async def claim(self, entry: Entry) -> Claim | None:
        """None if the job has ended, or is another worker's."""
        reply = await self._claim({**self._identity, "entry": entry.id, "id": entry.job})
        if not reply:
            return None
        attempt, orphaned, left_ms, stopped, predecessor, events, checkpoints = reply
        return Claim(attempt, orphaned, left_ms / 1000, bool(stopped), predecessor.decode(), events, checkpoints)

    async def append(self, batch: Sequence[Append]) -> list[Appended]:
        """One outcome for each of the batch. Safe to repeat."""
        outcomes = [_STORED] * len(batch)
        for index, *outcome in await self._append({**self._identity, "runs": batch}):
            outcomes[index] = Appended(*(part.decode() for part in outcome))
        return outcomes

    async def renew(self, rules: LeaseRules, held: Collection[Entry], attempts: dict[str, int], room: int) -> Renewal:
        """`attempts` has the attempt of each running job. Up to `room` orphans become this worker's."""
        request = {
            **self._identity,
            "rules": rules,
            "entries": [entry.id for entry in held],
            "attempts": attempts,
            "room": room,
            "may_take_suspect": not any(entry.suspect for entry in held),
        }
        on_time, interruptions, adopted = await self._renew(request)
        return Renewal(
            on_time=bool(on_time),
            interruptions={job.decode(): why.decode() for job, why in interruptions},
            adopted=[Entry.decode(*fields) for fields in adopted],
        )

    async def inherit(self) -> None:
        """Queue the jobs that an earlier release's workers have left unfinished, if none of them is alive."""
        await self._inherit(self._identity)

    async def leave(self, unfinished_jobs: Collection[str]) -> None:
        await self._leave({**self._identity, "jobs": list(unfinished_jobs)})
