"""Takes the events of all of a process's jobs to Redis, in one script call for each tick."""

import asyncio
import time

import structlog
from redis.exceptions import RedisError

from tabmate.bus.leases import LEASE_SECONDS, RENEWAL_SECONDS
from tabmate.bus.run import Run
from tabmate.bus.worker_scripts import WorkerScripts

log = structlog.get_logger()

# A tick costs the same for each job whatever it carries, so a process with many jobs ticks less often.
_SHORTEST_TICK = 0.05
_LONGEST_TICK = 0.2
_TICK_FOR_A_JOB = 0.0015
_BUSY_FROM = 16  # jobs in one batch
_RETRY_SECONDS = 0.2
_STALE_SECONDS = LEASE_SECONDS - 2 * RENEWAL_SECONDS


class Writer:
    def __init__(self, scripts: WorkerScripts) -> None:
        self._scripts = scripts
        self._due: set[Run] = set()
        self._at_next_tick: set[Run] = set()
        self._wake, self._ticked = asyncio.Event(), asyncio.Event()
        self._tick_is_set = False
        self._last_batch = 0

    def schedule(self, run: Run, urgent: bool) -> None:
        if urgent:
            self._due.add(run)
            self._at_next_tick.discard(run)
            self._wake.set()
        else:
            self._at_next_tick.add(run)
            self._set_tick()

    async def pace(self) -> None:
        """In a busy process, wait until just before the next batch leaves. Text said sooner would only wait for it."""
        if self._last_batch >= _BUSY_FROM:
            self._set_tick()
            await self._ticked.wait()

    async def keep_writing(self) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            runs = [run for run in self._due if run.interruption != "lost"]
            self._due = set()
            try:
                await self._write(runs)
            except RedisError:  # the lease reports it, once
                self._due.update(runs)
                self._wake.set()
                await asyncio.sleep(_RETRY_SECONDS)

    def _set_tick(self) -> None:
        if not self._tick_is_set:
            self._tick_is_set = True
            seconds = min(max(_SHORTEST_TICK, self._last_batch * _TICK_FOR_A_JOB), _LONGEST_TICK)
            asyncio.get_running_loop().call_later(seconds, self._tick)

    def _tick(self) -> None:
        self._tick_is_set = False
        self._ticked.set()
        self._ticked.clear()
        asyncio.get_running_loop().call_soon(self._send_batch)  # after the jobs that were just woken have spoken

    def _send_batch(self) -> None:
        self._last_batch = len(self._at_next_tick)
        self._due |= self._at_next_tick
        self._at_next_tick.clear()
        self._wake.set()

    async def _write(self, runs: list[Run]) -> None:
        if not runs:
            return
        batch = [run.unstored() for run in runs]
        sent_at = time.monotonic()
        results = await self._scripts.append(batch)
        if time.monotonic() - sent_at > _STALE_SECONDS:
            # This process may have been frozen, and its jobs taken. No tool must start on so old a reply.
            for run in runs:
                self.schedule(run, urgent=True)
            return
        for run, append, result in zip(runs, batch, results, strict=True):
            match result.outcome:
                case "stored":
                    run.mark_stored(append)
                case "gap":
                    run.rewind()
                case "lost":
                    run.interrupt("lost")
                case "stopped":
                    run.mark_stored(append)
                    run.interrupt("stopped")
                case "commit_failed":
                    run.mark_stored(append)
                    log.error("Redis refused what a job stores with its end.", job=run.id, reason=result.error)
