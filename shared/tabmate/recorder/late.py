"""Giving a stored trace to a session that was found after the trace was analysed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from redis.asyncio import Redis

from tabmate.recorder.batch import TraceBatch
from tabmate.recorder.recorder import Recorder
from tabmate.stores.keys import Keys
from tabmate.stores.scopes import export_scopes
from tabmate.stores.sessions import Session
from tabmate.stores.sightings import Sightings
from tabmate.stores.traces.entries import AnalysedTrace, Purpose
from tabmate.stores.traces.store import TRACES_PER_SESSION, TraceStore
from tabmate.stores.unclaimed import UnclaimedTrace, UnclaimedTraces


class LateDelivery:
    def __init__(self, redis: Redis, keys: Keys, recorder: Recorder) -> None:
        self._recorder = recorder
        self._traces = TraceStore(redis, keys)
        self._sightings = Sightings(redis, keys)
        self._unclaimed = UnclaimedTraces(redis, keys)

    async def catch_up(self, session: Session) -> None:
        """The page load that opens the copilot comes before its session does. This is for a session without rules."""
        if await self._sightings.gets_every_trace(session):
            traces = [trace for trace in await self._unclaimed.waiting() if trace.user == session.user]
            await self.deliver(traces[-TRACES_PER_SESSION:], session, {})

    async def deliver(self, traces: Sequence[UnclaimedTrace], session: Session, roles: Mapping[str, Purpose]) -> None:
        """`roles` are by record."""
        by_exporter = defaultdict(list)
        for trace in traces:
            by_exporter[trace.exporter].append(trace.record)
        for exporter, records in by_exporter.items():
            listed = await self._traces.among(export_scopes(exporter, None), records)
            summaries = {trace.token: trace.summary for trace in await self._traces.load(listed)}
            oldest_first = [trace for trace in reversed(listed) if trace.token in summaries]
            analysed = [AnalysedTrace(trace.entry, summaries[trace.token]) for trace in oldest_first]
            by_id = {trace.entry.id: roles.get(trace.record, "") for trace in listed}
            await self._recorder.record(TraceBatch.exported(analysed, exporter, session.user, session, by_id))
