"""From a gathered trace that has gone quiet to its user's sidebar."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import structlog
from redis.exceptions import RedisError

from tabmate.agent_folder.thresholds import Thresholds
from tabmate.notifications import announce, catch_up
from tabmate.stores.sessions import Sessions
from tabmate.stores.traces.store import TraceStore
from tabmate_interactions.digesting import digest_gathered
from tabmate_interactions.gathering import Claim, Gathered, Gathering
from tabmate_interactions.offload import Offload
from tabmate_interactions.spans import digest

log = structlog.get_logger()

_LOOK_SECONDS = 0.2
_CLAIMS_AT_ONCE = 3
_SMALL_SPANS = 10_000


@dataclass(frozen=True)
class Delivery:
    gathering: Gathering
    store: TraceStore
    sessions: Sessions
    offload: Offload
    thresholds: Thresholds

    async def keep_delivering(self) -> None:
        """This takes on only so much at once, so a flood of exports waits in Redis and holds up no job."""
        room = asyncio.Semaphore(_CLAIMS_AT_ONCE)
        async with asyncio.TaskGroup() as group:
            while await room.acquire():
                group.create_task(self._see_to(await self._next_claim())).add_done_callback(lambda _: room.release())

    async def _next_claim(self) -> Claim:
        while True:
            with suppress(RedisError):  # the worker's lease logs that Redis is away
                if (claim := await self.gathering.claim()).keys:
                    return claim
            await asyncio.sleep(_LOOK_SECONDS)

    async def _see_to(self, claim: Claim) -> None:
        with suppress(RedisError):  # the claim lapses, and is tried again
            addressed: dict[tuple[str, str | None], list[Gathered]] = defaultdict(list)
            for key in claim.keys:
                with _logging_faults():
                    trace = await self.gathering.read(key)
                    if address := await self._address(trace):
                        addressed[address].append(trace)
            for (user, session), traces in addressed.items():
                with _logging_faults():
                    await self._deliver(traces, user, session)
            await self.gathering.release(claim)

    async def _address(self, trace: Gathered) -> tuple[str, str | None] | None:
        """Its user, and its session if it names one. A `session.id` is as likely to be the application's own."""
        if trace.session and (session := await self.sessions.find(trace.session)):
            return session.user, session.id
        return (trace.user, None) if trace.user else None

    async def _deliver(self, traces: list[Gathered], user: str, named: str | None) -> None:
        parcels = [parcel for trace in traces for parcel in trace.parcels]
        work = partial(digest_gathered, parcels, self.thresholds, await self.store.runs(user))
        packed = await self.offload.run(work, small=sum(trace.span_count for trace in traces) <= _SMALL_SPANS)
        # One that has grown meanwhile is due again, and that analysis may even have finished first.
        stale = {trace.parcels[0].label.trace for trace in traces if await self.gathering.has_grown(trace)}
        session = await (self.sessions.find(named) if named else self.sessions.latest(user))
        stored = [
            await self.store.save(user, session.id if session else None, report, adoptable=not named)
            for report in packed
            if digest(report.summary.trace_id) not in stale
        ]
        if session:
            await announce(stored, session, self.store, self.sessions)
        # A session that began during the last few steps looked for these too early.
        if not named and (latest := await self.sessions.latest(user)) and latest != session:
            await catch_up(latest, self.store, self.sessions)


@contextmanager
def _logging_faults() -> Iterator[None]:
    """A trace that cannot be analysed is given up, and takes no other user's with it."""
    try:
        yield
    except RedisError:
        raise
    except Exception:
        log.exception("An exported trace could not be analysed.")
