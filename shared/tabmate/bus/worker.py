"""The service's side: say what to do with each kind of job, then run.

worker = Worker(redis, keys, "transcriptions", capacity=2)
worker.handle(Transcribe, transcribe)
await worker.run(until=stopping)
"""

import asyncio
import os
import socket
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate.bus.attempts import Attempts, Handler
from tabmate.bus.intake import Intake
from tabmate.bus.leases import RENEWAL_SECONDS, Lease
from tabmate.bus.run import Run
from tabmate.bus.worker_scripts import Entry, WorkerScripts
from tabmate.bus.writer import Writer
from tabmate.errors import Unavailable
from tabmate.jobs.events import End
from tabmate.jobs.job import Job, Queue
from tabmate.runtime.connection import failure_reason
from tabmate.runtime.tasks import running
from tabmate.stores.commit import Commit
from tabmate.stores.keys import Keys

log = structlog.get_logger()

J = TypeVar("J", bound=Job)

DRAIN_SECONDS = 7  # `docker stop` allows 10
_CHECK_SECONDS = 2


class Worker:
    def __init__(self, redis: Redis, keys: Keys, queue: Queue, capacity: int) -> None:
        self.name = f"{socket.gethostname()}-{os.getpid()}-{uuid.uuid4().hex[:4]}"
        self._capacity = capacity
        # Taking one at a time shares the load best. A large worker under load would then take jobs in too slowly.
        self._batch = min(8, max(1, capacity // 16))
        self._scripts = WorkerScripts(redis, keys, queue, self.name)
        self._writer = Writer(self._scripts)
        self._attempts = Attempts(redis, keys, self._scripts, self._writer)
        self._lease = Lease(self._scripts)
        self._intake = Intake(redis, keys, queue, self.name, self._batch, self._take)
        self._held: dict[str, tuple[Entry, asyncio.Task[None]]] = {}
        self._freed = asyncio.Event()
        self._draining = False

    def handle(
        self,
        job_type: type[J],
        work: Callable[[J, Run], Awaitable[object]],
        keep: Callable[[J, Run, End], Commit | None] | None = None,
        on_cut_short: Callable[[Run], None] | None = None,
    ) -> None:
        """`work` may be cancelled at any await, and run again elsewhere. What it returns is the job's result, and a
        `TabmateError` that it raises is shown to the user. `keep` says what to store with the end, however that came.
        `on_cut_short` has the last word in a job that is stopped or fails.
        """
        self._attempts.handlers[job_type.model_fields["kind"].default] = Handler(job_type, work, keep, on_cut_short)

    async def run(self, until: asyncio.Event, drain_seconds: float = DRAIN_SECONDS) -> None:
        log.info("Worker started.", worker=self.name, capacity=self._capacity)
        async with running(self._writer.keep_writing()):
            async with running(self._keep_lease()):
                await until.wait()
                self._draining = True
                await self._intake.stop()
                await self._wait_for_jobs(drain_seconds)
                unfinished = await self._hand_over()
            await self._intake.stop()
            with suppress(RedisError, TimeoutError):
                async with asyncio.timeout(1):
                    await self._scripts.leave(unfinished)

    async def check_ready(self) -> None:
        """Raise Unavailable unless this worker reads its queue, or would if it had room."""
        if self._draining:
            raise Unavailable("This worker is stopping.")
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                await self._intake.try_reading()
        except (RedisError, TimeoutError) as error:
            raise Unavailable(f"This worker cannot read its queue in Redis: {failure_reason(error)}") from None
        if not self._lease.is_valid:
            raise Unavailable("This worker holds no lease in Redis.")
        if self._has_room() and not self._intake.running:
            raise Unavailable("This worker is not reading its queue yet.")

    def _has_room(self) -> bool:
        return len(self._held) + self._batch <= self._capacity

    async def _take(self, entries: list[Entry]) -> None:
        for entry in entries:
            self._start(entry)
        while not self._has_room():
            self._freed.clear()
            await self._freed.wait()

    def _start(self, entry: Entry) -> None:
        def done(task: asyncio.Task[None]) -> None:
            del self._held[entry.id]
            self._freed.set()
            error = None if task.cancelled() else task.exception()
            if error:
                log.error("An attempt failed.", job=entry.job, exc_info=error)

        if entry.id not in self._held:
            task = asyncio.create_task(self._attempts.make(entry))
            task.add_done_callback(done)
            self._held[entry.id] = entry, task

    async def _keep_lease(self) -> None:
        away = False
        while True:
            # Orphans are answers that somebody is in the middle of reading, so they do not wait for a free place.
            room = 0 if self._draining else 2 * self._capacity - len(self._held)
            entries = [entry for entry, _ in self._held.values()]
            try:
                for orphan in await self._lease.renew(entries, dict(self._attempts.runs), room):
                    self._start(orphan)
                await self._scripts.inherit()
                if self._draining:
                    await self._intake.stop()
                elif self._has_room():
                    await self._intake.start()
            except (RedisError, TimeoutError) as error:
                if not away:
                    log.warning("Redis cannot be used. Trying again.", reason=failure_reason(error))
                away = True
                await self._intake.stop()  # left alone, it would sleep for seconds after Redis is back
            else:
                if away:
                    log.info("Redis is back.")
                away = False
            await asyncio.sleep(RENEWAL_SECONDS)

    async def _wait_for_jobs(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._held:
                    await asyncio.wait([task for _, task in self._held.values()])

    async def _hand_over(self) -> list[str]:
        unfinished = [entry.job for entry, _ in self._held.values()]
        for run in self._attempts.runs.values():
            run.interrupt("handed over")
        await self._wait_for_jobs(1)
        for _, task in self._held.values():
            task.cancel()
        await self._wait_for_jobs(0.5)
        return unfinished
