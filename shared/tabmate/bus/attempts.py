"""An attempt at a job, from its claim to its end, whichever way that comes."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson
import structlog
from opentelemetry.trace import SpanKind
from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from redis import exceptions as redis_errors
from redis.asyncio import Redis

from tabmate.bus.intake import Entry
from tabmate.bus.leases import DEAD_FROM, LEASE_SECONDS
from tabmate.bus.run import Run
from tabmate.bus.scripts import bus_script
from tabmate.bus.writer import Writer
from tabmate.errors import TabmateError, Unavailable
from tabmate.jobs.events import End, Error, Result
from tabmate.jobs.job import Job, Queue
from tabmate.runtime import metrics
from tabmate.runtime.telemetry import span
from tabmate.stores.commit import Commit
from tabmate.stores.keys import Keys

log = structlog.get_logger()

_PREDECESSOR_SECONDS = LEASE_SECONDS + 2  # enough for it to be taken over, if its worker has died
_ENDING_SECONDS = 120
_REDIS_AWAY = (redis_errors.ConnectionError, redis_errors.TimeoutError, redis_errors.ReadOnlyError)


@dataclass(frozen=True)
class Handler:
    job_type: type[Job]
    work: Callable[[Any, Run], Awaitable[object]]
    keep: Callable[[Any, Run, End], Commit | None] | None


class _Kind(BaseModel):
    kind: str


class _Dead(TabmateError):
    """Ends a job in the dead-letter stream."""


class Attempts:
    def __init__(self, redis: Redis, keys: Keys, queue: Queue, worker: str, writer: Writer) -> None:
        self.handlers: dict[str, Handler] = {}
        self.runs: dict[str, Run] = {}
        """Those that are claimed and have not ended."""
        self._redis, self._keys, self._writer = redis, keys, writer
        self._claim, self._identity = bus_script("claim", redis, keys), {"queue": queue, "worker": worker}

    async def make(self, entry: Entry) -> None:
        """If this ends with the entry still pending, the lease finds it and has it tried again."""
        structlog.contextvars.bind_contextvars(job=entry.job)
        try:
            claim = await self._claim(args=[orjson.dumps({**self._identity, "entry": entry.id, "id": entry.job})])
        except redis_errors.RedisError:
            return
        if not claim:
            return
        attempt, orphaned, left_ms, stopped, after, events, checkpoints = claim
        payload = partial(self._payload, entry.job)
        run = Run(entry.job, attempt, events, checkpoints, payload, self._writer.schedule, self._writer.pace)
        run.interruption = "stopped" if stopped else "late" if left_ms <= 0 else None
        self.runs[run.id] = run
        try:
            await self._see_through(run, entry.body, orphaned, left_ms / 1000, after.decode())
            with suppress(TimeoutError):
                async with asyncio.timeout(_ENDING_SECONDS):
                    await run.settled()
        finally:
            run.interrupt("lost")  # so that nothing more is written in its name
            del self.runs[run.id]

    async def _see_through(self, run: Run, body: bytes, orphaned: int, seconds: float, after: str) -> None:
        began, job, failure = time.monotonic(), None, None
        try:
            job = self._parse(body)
            if orphaned >= DEAD_FROM:
                raise _Dead("This request made the worker crash, again and again, so it was given up.")
            if not run.interruption:
                async with run.interruptible(seconds):
                    await self._wait_for(after)
                    await self._work(job, run)
        except TabmateError as error:
            failure = error
        except _REDIS_AWAY:
            # No fault of the job's. Left unfinished, it is tried again once Redis is back, from all that was said.
            log.warning("Redis failed in the middle of a job, which will be continued.")
            run.rewind()
            return
        except redis_errors.OutOfMemoryError:
            failure = Unavailable("The copilot's Redis is full. Try again later.")
        except Exception:
            failure = _unexpected(run)

        if run.interruption in ("lost", "handed over"):
            log.info(f"Job {run.interruption}.", attempt=run.attempt)
            return
        if run.interruption == "late":
            failure = Unavailable("This took too long, and was given up.", status=504)
        try:
            end = self._end(job, run, failure)
        except Exception:  # tried again, it would fail in the same way until its deadline
            failure = _unexpected(run)
            end = self._end(None, run, failure)
        _report(job.kind if job else "unreadable", run, end, failure, time.monotonic() - began)

    def _end(self, job: Job | None, run: Run, failure: TabmateError | None) -> End:
        end = run.end
        if failure or run.interruption:
            end = end.model_copy(update={"reason": "failed" if failure else "stopped"})
        if failure:
            run.emit(Error(message=failure.message, status=failure.status))
        keep = job and self.handlers[job.kind].keep
        run.finish(end, keep(job, run, end) if keep else None, failure.message if isinstance(failure, _Dead) else None)
        return end

    async def _work(self, job: Job, run: Run) -> None:
        attributes: dict[str, str | int] = {"messaging.message.id": job.id, "tabmate.attempt": run.attempt}
        with span(f"process {job.kind}", attributes, SpanKind.CONSUMER, job.traceparent):
            if (result := await self.handlers[job.kind].work(job, run)) is not None:
                run.emit(Result(value=to_jsonable_python(result)))

    def _parse(self, body: bytes) -> Job:
        try:
            return self.handlers[_Kind.model_validate_json(body).kind].job_type.model_validate_json(body)
        except (ValueError, KeyError):
            raise _Dead("The worker could not read this request. It may be older than the gateway.") from None

    async def _wait_for(self, predecessor: str) -> None:
        """The job before this one in its lane has been told to stop. What it commits must be there first."""
        give_up = time.monotonic() + _PREDECESSOR_SECONDS
        while predecessor and time.monotonic() < give_up:
            queued, ended = await self._redis.hmget(self._keys.job(predecessor), ["queue", "ended"])
            if ended or not queued:
                return
            await asyncio.sleep(0.025)

    async def _payload(self, job: str) -> bytes:
        payload = await self._redis.get(self._keys.payload(job))
        return payload if isinstance(payload, bytes) else b""


def _unexpected(run: Run) -> TabmateError:
    log.exception("A job failed.")
    return TabmateError(f"Something went wrong in the copilot. Its log has the cause, under job {run.id}.")


def _report(kind: str, run: Run, end: End, failure: TabmateError | None, seconds: float) -> None:
    metrics.JOBS.labels(kind, end.reason).inc()
    metrics.JOB_SECONDS.labels(kind).observe(seconds)
    metrics.JOB_RETRIES.inc(run.attempt > 1)
    metrics.DEAD_LETTERS.inc(isinstance(failure, _Dead))
    facts = {"kind": kind, "reason": end.reason, "attempt": run.attempt, "ms": round(seconds * 1000)}
    if failure and failure.status >= 500:
        log.warning("Job ended.", **facts, status=failure.status)
    else:
        log.info("Job ended.", **facts)
