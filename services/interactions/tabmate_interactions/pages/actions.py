"""An action is recorded at once, and again as its server's traces and its tab's claim come.

It is not masked until it is analysed, so it waits for those in this process, and not in Redis. If the process dies, the
findings are safe, and the waterfall lacks a half.
"""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import structlog
from redis.exceptions import RedisError

from tabmate.analysis.formats.page_report import Action, read_page_report
from tabmate.analysis.page.reporting import served_traces
from tabmate.analysis.thresholds import Thresholds
from tabmate.bus.run import Run
from tabmate.jobs.pages import RecordAction
from tabmate.recorder import Recorder, TraceBatch
from tabmate.recorder.batch import record_id
from tabmate.runtime.users import LOCAL_USER
from tabmate.stores.claims import ticket
from tabmate.stores.scopes import export_scopes
from tabmate.stores.traces.entries import AnalysedTrace, ListedTrace
from tabmate.stores.traces.store import TraceStore
from tabmate.stores.unclaimed import WAIT_SECONDS, Clues, UnclaimedTrace
from tabmate_interactions.exports.recipients import Recipient, Recipients
from tabmate_interactions.offload import Offload
from tabmate_interactions.pages.joining import pack_action, trace_id_of

log = structlog.get_logger()

_MOST_WAITING = 200
_MOST_SPANS = 20_000  # of the server's, in one action
_SHORTEST_REST_SECONDS = 0.3
_REST_PER_WORK = 5


@dataclass
class _Arrived:
    job: RecordAction
    service: str
    action: Action
    clues: Clues
    at: float = field(default_factory=time.monotonic)
    recipient: Recipient = field(default_factory=lambda: Recipient(None, None))
    served: Sequence[ListedTrace] = ()

    @property
    def is_joined(self) -> bool:
        return len(self.served) >= len(served_traces(self.action))

    @property
    def is_complete(self) -> bool:
        return self.recipient.is_certain and self.is_joined


@dataclass(frozen=True)
class Actions:
    thresholds: Thresholds
    offload: Offload
    recipients: Recipients
    recorder: Recorder
    traces: TraceStore
    _waiting: deque[_Arrived] = field(default_factory=lambda: deque(maxlen=_MOST_WAITING))

    async def record(self, job: RecordAction, run: Run) -> None:
        report = read_page_report(await run.payload())
        if not report.action:
            return
        user = LOCAL_USER if job.user == LOCAL_USER else None
        clues = Clues(key=trace_id_of(report.action), user=user, session=job.session, action=ticket(report.action.id))
        arrived = _Arrived(job, report.service, report.action, clues)
        recipient = (await self.recipients.find([clues]))[clues.key]
        stored = await self._record(arrived, recipient, await self._served(arrived, recipient))
        # With sign-in, what was joined for the team may not go to a user as it is.
        if user and not recipient.is_certain:
            unclaimed = [UnclaimedTrace(record=one.record, exporter=job.user, **dict(clues)) for one in stored]
            await self.recipients.keep_waiting(unclaimed, user, recipient.session)
        if not arrived.is_complete:
            self._waiting.append(arrived)

    async def keep_joining(self) -> None:
        while True:
            began = time.monotonic()
            with suppress(RedisError):  # the worker's lease logs that Redis is away
                await self._join_waiting()
            await asyncio.sleep(max((time.monotonic() - began) * _REST_PER_WORK, _SHORTEST_REST_SECONDS))

    async def _join_waiting(self) -> None:
        waiting = list(self._waiting)
        claimed = await self.recipients.find_certain([one.clues for one in waiting if not one.recipient.is_certain])
        for one in waiting:
            recipient = claimed.get(one.clues.key, one.recipient)
            if recipient == one.recipient and one.is_joined:
                continue
            served = await self._served(one, recipient)
            if recipient != one.recipient or _sizes(served) != _sizes(one.served):
                try:
                    await self._record(one, recipient, served)
                except RedisError:
                    raise
                except Exception:
                    log.exception("A page's action could not be joined with its server's traces.")
                    one.at -= WAIT_SECONDS
        left = [one for one in self._waiting if not one.is_complete and time.monotonic() < one.at + WAIT_SECONDS]
        self._waiting.clear()
        self._waiting.extend(left)

    async def _served(self, arrived: _Arrived, recipient: Recipient) -> list[ListedTrace]:
        """The stored traces that it names, as far as they have gone to the same user."""
        ids = served_traces(arrived.action)
        records = [record_id(exporter, id) for exporter in arrived.job.exporters for id in ids]
        return await self.traces.among(export_scopes(arrived.job.user, recipient.user)[:1], records) if ids else []

    async def _record(self, arrived: _Arrived, recipient: Recipient, served: list[ListedTrace]) -> list[ListedTrace]:
        analysed = await self._analyse(arrived, served)
        batch = TraceBatch.exported(
            [analysed], arrived.job.user, recipient.user, recipient.session, {analysed.entry.id: "action"}
        )
        # What was joined for the team may hold requests that the user who has now claimed it may not see.
        has_new_owner = recipient.user not in (arrived.recipient.user, LOCAL_USER)
        stored = (await self.recorder.record(replace(batch, replaces=has_new_owner))).stored
        faulty = {request.trace_id for request in analysed.summary.served if request.findings}
        for page in stored:
            await self.traces.show_within([one for one in served if one.entry.trace_id in faulty], page.token)
        arrived.recipient, arrived.served = recipient, served
        return stored

    async def _analyse(self, arrived: _Arrived, served: Sequence[ListedTrace]) -> AnalysedTrace:
        packed, room = [], _MOST_SPANS
        for trace in sorted(served, key=lambda trace: (not trace.entry.kinds, trace.entry.span_count)):
            if trace.entry.span_count <= room and (report := await self.traces.packed_report(trace.token)):
                packed.append(report)
                room -= trace.entry.span_count
        work = partial(pack_action, arrived.service, arrived.action, self.thresholds, packed)
        return await self.offload.run(work, small=True)


def _sizes(traces: Sequence[ListedTrace]) -> dict[str, int]:
    return {trace.record: trace.entry.span_count for trace in traces}
