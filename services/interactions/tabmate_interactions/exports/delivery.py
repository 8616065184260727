"""From gathered traces that are whole or quiet to the team's list and the right sidebar."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import structlog
from redis.exceptions import RedisError

from tabmate.analysis.spans import digest
from tabmate.analysis.thresholds import Thresholds
from tabmate.recorder import Recorder, TraceBatch
from tabmate.stores.exports import Exports, Reason
from tabmate.stores.routes import RouteStore
from tabmate.stores.scopes import export_scopes
from tabmate.stores.traces.entries import AnalysedTrace
from tabmate.stores.unclaimed import UnclaimedTrace
from tabmate_interactions.exports.gathering import ClaimedTraces, GatheredTrace, Gathering
from tabmate_interactions.exports.recipients import Recipient, Recipients, clues_of
from tabmate_interactions.exports.sampling import Sampler, StorageQuota
from tabmate_interactions.offload import Offload
from tabmate_interactions.packing import pack_gathered

log = structlog.get_logger()

_IDLE_SECONDS, _LEAST_REST_SECONDS = 0.2, 0.05
_CLAIMS_AT_ONCE = 3
_FEW_SPANS, _SMALL_SPANS = 1000, 10_000
_MOST_ATTEMPTS = 15  # five minutes of them


class _Destination(NamedTuple):
    exporter: str
    user: str | None
    session: str | None
    is_testers: bool  # the session's tab made these requests


@dataclass(frozen=True)
class Delivery:
    thresholds: Thresholds
    offload: Offload
    gathering: Gathering
    recipients: Recipients
    recorder: Recorder
    routes: RouteStore
    exports: Exports
    sampler: Sampler = field(default_factory=Sampler)
    _analysing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def keep_delivering(self) -> None:
        """This takes on only so much at once, so a flood of exports waits in Redis and holds up no job."""
        room = asyncio.Semaphore(_CLAIMS_AT_ONCE)
        async with asyncio.TaskGroup() as group:
            while await room.acquire():
                task = group.create_task(self._deliver_claim(await self._next_claim()))
                task.add_done_callback(lambda _: room.release())
                if not await self._is_behind():
                    await self._rest()

    async def _next_claim(self) -> ClaimedTraces:
        while True:
            with suppress(RedisError):  # the worker's lease logs that Redis is away
                claim = await self.gathering.claim()
                if claim.traces:
                    return claim
            await self._rest()

    async def _rest(self) -> None:
        """Wait for more traces, since many cost little more than one. A whole trace cuts the wait short."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_IDLE_SECONDS):
                await asyncio.sleep(_LEAST_REST_SECONDS)
                await self.gathering.got_whole.wait()

    async def _is_behind(self) -> bool:
        try:
            return await self.exports.lag_seconds() > _IDLE_SECONDS
        except RedisError:
            return False

    async def _deliver_claim(self, claim: ClaimedTraces) -> None:
        is_flood = self.sampler.is_flood(claim)
        with suppress(RedisError):  # the claim lapses, and is tried again
            await self._drop([trace for trace in claim.traces if not trace.parcels], "expired")
            await self._drop([trace for trace in claim.traces if trace.attempt > _MOST_ATTEMPTS], "analysis_failed")
            traces = [trace for trace in claim.traces if trace.parcels and trace.attempt <= _MOST_ATTEMPTS]
            await self._deliver_or_drop(traces, is_flood=is_flood)
            await self.gathering.release(claim)

    async def _deliver_or_drop(self, traces: Sequence[GatheredTrace], *, is_flood: bool = False) -> None:
        """A trace that cannot be analysed is given up, and takes no other with it."""
        try:
            await self._deliver(traces, is_flood=is_flood)
        except RedisError:
            raise
        except Exception:
            log.exception("Exported traces could not be analysed. Each is tried alone once.", traces=len(traces))
            if len(traces) <= 1:
                await self._drop(traces, "analysis_failed")
                return
            for trace in traces:
                await self._deliver_or_drop([trace])

    async def _deliver(self, traces: Sequence[GatheredTrace], *, is_flood: bool) -> None:
        recipients = await self.recipients.find(list(map(clues_of, traces)))
        groups: dict[_Destination, dict[GatheredTrace, Recipient]] = defaultdict(dict)
        for trace in traces:
            recipient = recipients[trace.key]
            session = recipient.session.id if recipient.session else None
            groups[_Destination(trace.exporter, recipient.user, session, bool(recipient.role))][trace] = recipient
        # A tester's first and by themselves, so that their news neither waits for a flood nor is lost among its own.
        for destination, group in sorted(groups.items(), key=lambda item: (not item[0].is_testers, len(item[1]))):
            quota = self.sampler.quota_of(destination) if is_flood and not destination.is_testers else None
            await self._record(group, destination, await self._analyse(group, destination, quota))

    async def _analyse(
        self, traces: Collection[GatheredTrace], destination: _Destination, quota: StorageQuota | None
    ) -> list[AnalysedTrace]:
        history = await self.routes.recent_timings(export_scopes(destination.exporter, destination.user)[0])
        parcels = [parcel for trace in traces for parcel in trace.parcels]
        pack = partial(pack_gathered, parcels, self.thresholds, history, quota)
        spans = sum(trace.span_count for trace in traces)
        # Threads that pass the interpreter from core to core need more CPU than they do in turn. Few spans go ahead.
        async with self._analysing if _FEW_SPANS < spans <= _SMALL_SPANS else nullcontext():
            return await self.offload.run(pack, small=spans <= _SMALL_SPANS)

    async def _record(
        self, group: Mapping[GatheredTrace, Recipient], destination: _Destination, analysed: Sequence[AnalysedTrace]
    ) -> None:
        exporter, user = destination.exporter, destination.user
        session = next(iter(group.values())).session
        by_digest = {trace.parcels[0].label.trace: trace for trace in group}
        gathered = {one.entry.id: by_digest[digest(one.entry.trace_id)] for one in analysed}
        roles = {id: group[trace].role for id, trace in gathered.items()}
        recorded = await self.recorder.record(TraceBatch.exported(analysed, exporter, user, session, roles))

        # An earlier attempt may have recorded a trace, and died before it got this far.
        fresh = {id: trace for id, trace in gathered.items() if id in recorded.new or trace.attempt > 1}
        uncertain = {id: trace for id, trace in gathered.items() if not group[trace].is_certain}
        waiting = []
        for stored in recorded.stored:
            trace = uncertain.get(stored.entry.id)
            # Late spans may have brought a finding, which is not told while it is held back.
            if trace and (stored.entry.id in fresh or (user and not session)):
                waiting.append(UnclaimedTrace(record=stored.record, exporter=exporter, **dict(clues_of(trace))))
        not_stored = fresh.keys() - {stored.entry.id for stored in recorded.stored}
        await self.exports.count("flood", traces_not_stored=len(not_stored))
        await self.recipients.count_undelivered(group[trace] for trace in fresh.values())
        await self.recipients.keep_waiting(waiting, user, session)

    async def _drop(self, traces: Sequence[GatheredTrace], reason: Reason) -> None:
        spans = sum(trace.span_count for trace in traces)
        await self.exports.count(reason, traces_dropped=len(traces), spans_dropped=spans)
