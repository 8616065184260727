"""A worker's sign of life. When it runs out, the other workers take over that worker's jobs."""

from collections.abc import Collection, Sequence

import orjson
from redis.asyncio import Redis

from tabmate.bus.intake import Entry, entry
from tabmate.bus.run import Run
from tabmate.bus.scripts import bus_script
from tabmate.jobs.job import Queue
from tabmate.stores.keys import Keys

LEASE_SECONDS = 3
RENEWAL_SECONDS = 0.4
# A job that kills its worker orphans its neighbours too. So a job orphaned twice is only a suspect, and runs with no
# other suspect beside it. Two more deaths are then its own doing.
SUSPECT_FROM, DEAD_FROM = 2, 4
# After Redis was away every lease has run out. This many renewals are left to the living to renew theirs.
_STEADY_RENEWALS = 3
_SHARING_SECONDS = 1.5 * RENEWAL_SECONDS  # for every worker to take its share of the orphans
_STRAY_SECONDS = 2  # an entry that was delivered this long ago is no longer on its way to the worker


class Lease:
    def __init__(self, redis: Redis, keys: Keys, queue: Queue, worker: str) -> None:
        self._renew, self._leave = bus_script("renew", redis, keys), bus_script("leave", redis, keys)
        self._identity = {"queue": queue, "worker": worker}
        self._steady_renewals = 0

    async def renew(self, entries: Collection[Entry], runs: Sequence[Run], room: int) -> list[Entry]:
        """Interrupt the runs that are stopped or lost, and return up to `room` orphans, which are now this worker's."""
        request = {
            **self._identity,
            "lease_ms": LEASE_SECONDS * 1000,
            "sharing_ms": round(_SHARING_SECONDS * 1000),
            "stray_ms": _STRAY_SECONDS * 1000,
            "entries": [held.id for held in entries],
            "runs": [{"id": run.id, "attempt": run.attempt} for run in runs],
            "room": room if self._steady_renewals >= _STEADY_RENEWALS else 0,
            "may_take_suspect": not any(held.suspect for held in entries),
            "suspect_from": SUSPECT_FROM,
            "dead_from": DEAD_FROM,
        }
        steady, verdicts, orphans = await self._renew(args=[orjson.dumps(request)])
        self._steady_renewals = self._steady_renewals + 1 if steady else 0
        for index, verdict in verdicts:
            runs[index].interrupt(verdict.decode())
        return [entry(*orphan) for orphan in orphans]

    async def give_up(self, unfinished: Collection[str]) -> None:
        await self._leave(args=[orjson.dumps({**self._identity, "jobs": list(unfinished)})])
