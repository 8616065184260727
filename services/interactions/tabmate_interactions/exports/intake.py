"""An export is read, masked and put aside. Its exporter waits for that, so what is acknowledged will be analysed."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from tabmate.analysis.formats import is_small
from tabmate.bus.run import Run
from tabmate.jobs.traces import GatherExceptions, GatherSpans
from tabmate.stores.exports import Exports
from tabmate_interactions.exports.gathering import Gathering
from tabmate_interactions.exports.parcels import wrap_exceptions, wrap_export
from tabmate_interactions.offload import Offload

_TOLERATED_LAG_SECONDS = 1
_LONGEST_WAIT_SECONDS = 4  # an SDK gives an export 10
_POLL_SECONDS = 0.2

T = TypeVar("T")


@dataclass(frozen=True)
class ExportIntake:
    offload: Offload
    gathering: Gathering
    exports: Exports
    _reading: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def gather(self, job: GatherSpans, run: Run) -> int:
        """Returns how many spans were rejected."""
        await self._let_the_analysis_catch_up()
        data = await run.payload()
        wrap = partial(wrap_export, data, job.protobuf, job.users, job.received_at)
        parcels, left_over, unread = await self._read(data, wrap)
        turned_away = await self.gathering.add(job.user, parcels)
        await self.exports.count("too_many_traces", spans_dropped=left_over)
        await self.exports.count("too_many_spans", spans_dropped=turned_away)
        await self.exports.count("unreadable", spans_dropped=unread)
        return left_over + turned_away + unread

    async def gather_exceptions(self, job: GatherExceptions, run: Run) -> None:
        data = await run.payload()
        await self.gathering.add(job.user, await self._read(data, partial(wrap_exceptions, data, job.protobuf)))

    async def _let_the_analysis_catch_up(self) -> None:
        """Reading is quicker than analysing, so a flood would pile up long before the gateway refuses it."""
        give_up = time.monotonic() + _LONGEST_WAIT_SECONDS
        while time.monotonic() < give_up:
            if await self.exports.lag_seconds() <= _TOLERATED_LAG_SECONDS:
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def _read(self, data: bytes, work: Callable[[], T]) -> T:
        if not is_small(data):
            return await self.offload.run(work, small=False)
        async with self._reading:  # more threads would only take the interpreter from the analysis
            return await self.offload.run(work, small=True)
