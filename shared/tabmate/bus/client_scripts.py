"""A typed function for each Lua script that a caller runs."""

from dataclasses import dataclass
from typing import Literal

from redis.asyncio import Redis

from tabmate.bus.scripts import Script
from tabmate.jobs.job import Job
from tabmate.stores.keys import Keys

MAX_WAITING_JOBS = 500
MAX_BACKLOG_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Admission:
    outcome: Literal["accepted", "repeated", "no_worker", "backlog_full", "over_share", "over_cap"]
    workers_gone_seconds: float = float("inf")
    """With `no_worker`: how long ago the last lease ran out."""


@dataclass(frozen=True)
class LogPage:
    lane: str
    seconds_left: float
    ended: bool
    events: list[bytes]


class ClientScripts:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._submit = Script("submit", redis, keys, flags="")  # which a full Redis refuses
        self._submit_deletion = Script("submit", redis, keys)
        self._stop = Script("stop", redis, keys)
        self._watch = Script("watch", redis, keys)

    async def submit(
        self, job: Job, payload: bytes, *, channel: str, lane: str, cap: int, linger: int, once: bool = False
    ) -> Admission:
        """Its events are published to `channel`, and its log outlives it by `linger` seconds."""
        request = {
            "id": job.id,
            "queue": job.queue,
            "user": job.user,
            "seconds": job.seconds,
            "channel": channel,
            "lane": lane,
            "cap": cap,
            "linger": linger,
            "once": once,
            "max_waiting": MAX_WAITING_JOBS,
            "max_bytes": MAX_BACKLOG_BYTES,
        }
        script = self._submit_deletion if job.deletes else self._submit
        outcome, *gone_ms = await script(request, job.model_dump_json(), payload)
        if gone_ms:
            return Admission(outcome.decode(), gone_ms[0] / 1000)
        return Admission(outcome.decode())

    async def stop_job(self, id: str) -> None:
        await self._stop({"id": id})

    async def stop_lane(self, lane: str) -> None:
        await self._stop({"lane": lane})

    async def watch(self, id: str, channel: str, start: int, count: int) -> LogPage | None:
        """Have the job's events published to `channel` too, and read `count` of them from number `start`."""
        reply = await self._watch({"id": id, "channel": channel, "from": start, "count": count})
        if not reply:
            return None
        lane, left_ms, ended, events = reply
        return LogPage(lane.decode(), left_ms / 1000, bool(ended), events)
