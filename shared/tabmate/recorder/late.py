"""Giving a stored trace to a session that was found after the trace was analysed."""

import time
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
from tabmate.stores.unclaimed import Clues, UnclaimedTrace, UnclaimedTraces

CLAIM_SECONDS = 5  # a claim takes a tenth of one, unless its tab has yet to open the copilot
OPENING_SECONDS = 3  # between two tabs that open the copilot for one page at one moment


def seconds_to_wait(trace: Clues, latest: Session, tabs: Mapping[str, float]) -> float:
    """For a tab to claim the trace, before it goes to the latest session. `tabs` are the open ones, with their ages.

    A lone tab waits only for what its own page would have claimed, and while a second may be opening beside it.
    """
    if not tabs:
        return 0
    if trace.has_script or tabs.keys() != {latest.id}:
        return CLAIM_SECONDS
    return max(0, OPENING_SECONDS - tabs[latest.id])


class LateDelivery:
    def __init__(self, redis: Redis, keys: Keys, recorder: Recorder) -> None:
        self._recorder = recorder
        self._traces = TraceStore(redis, keys)
        self._sightings = Sightings(redis, keys)
        self._unclaimed = UnclaimedTraces(redis, keys)

    async def catch_up(self, session: Session) -> None:
        """The page load that opens the copilot comes before its session does."""
        traces = [trace for trace in await self._unclaimed.waiting() if trace.user == session.user]
        await self.offer(traces[-TRACES_PER_SESSION:], session)

    async def offer(self, traces: Sequence[UnclaimedTrace], latest: Session) -> None:
        """Give traces to the latest session, or hold them back while a tab may claim them."""
        tabs = await self._sightings.open_tabs(latest.user) if traces else {}
        waits = {trace.record: seconds_to_wait(trace, latest, tabs) for trace in traces}
        await self._unclaimed.hold({record: time.time() + wait for record, wait in waits.items() if wait})
        await self.deliver([trace for trace in traces if not waits[trace.record]], latest, {})

    async def deliver(self, traces: Sequence[UnclaimedTrace], session: Session, roles: Mapping[str, Purpose]) -> None:
        """`roles` are by record."""
        roles = {**roles, **{trace.record: "action" for trace in traces if trace.action}}
        by_exporter = defaultdict(list)
        for trace in traces:
            by_exporter[trace.exporter].append(trace.record)
        for exporter, records in by_exporter.items():
            listed = await self._traces.among(export_scopes(exporter, None)[-1:], records)
            summaries = {trace.token: trace.summary for trace in await self._traces.load(listed)}
            oldest_first = [trace for trace in reversed(listed) if trace.token in summaries]
            analysed = [AnalysedTrace(trace.entry, summaries[trace.token]) for trace in oldest_first]
            by_id = {trace.entry.id: roles.get(trace.record, "") for trace in listed}
            await self._recorder.record(TraceBatch.exported(analysed, exporter, session.user, session, by_id))
