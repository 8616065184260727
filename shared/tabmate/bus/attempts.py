"""An attempt at a job, from its claim to its end, whichever way that comes."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import structlog
from opentelemetry.trace import SpanKind
from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from redis import exceptions as redis_errors
from redis.asyncio import Redis

from tabmate.bus.leases import DEAD_FROM, LEASE_SECONDS
from tabmate.bus.run import Run
from tabmate.bus.worker_scripts import Claim, Entry, WorkerScripts
from tabmate.bus.writer import Writer
from tabmate.errors import TabmateError, Unavailable
from tabmate.jobs.events import End, Error, Result
from tabmate.jobs.job import Job
from tabmate.runtime import metrics
from tabmate.runtime.connection import REDIS_FULL, cannot_write_to_disk
from tabmate.runtime.telemetry import span
from tabmate.stores.commit import Commit
from tabmate.stores.keys import Keys

log = structlog.get_logger()

MAX_ATTEMPTS = 10  # whatever ends them: deaths, hand-overs, or failures of Redis
_PREDECESSOR_SECONDS = LEASE_SECONDS + 2  # enough for it to be taken over, if its worker has died
_ENDING_SECONDS = 120
_REDIS_AWAY = (redis_errors.ConnectionError, redis_errors.TimeoutError, redis_errors.ReadOnlyError)


@dataclass(frozen=True)
class Handler:
    job_type: type[Job]
    work: Callable[[Any, Run], Awaitable[object]]
    keep: Callable[[Any, Run, End], Commit | None] | None
    on_cut_short: Callable[[Run], None] | None


class _Kind(BaseModel):
    kind: str


class _DeadLetter(TabmateError):
    """Ends a job in the dead-letter stream."""


class Attempts:
    def __init__(self, redis: Redis, keys: Keys, scripts: WorkerScripts, writer: Writer) -> None:
        self.handlers: dict[str, Handler] = {}
        self.runs: dict[str, Run] = {}
        """Those that are claimed and have not ended."""
        self._redis, self._keys = redis, keys
        self._scripts, self._writer = scripts, writer

    async def make(self, entry: Entry) -> None:
        """If this ends with the entry still pending, the lease finds it and has it tried again."""
        structlog.contextvars.bind_contextvars(job=entry.job)
        try:
            claim = await self._scripts.claim(entry)
        except redis_errors.RedisError:
            return
        if not claim:
            return
        run = Run(entry.job, claim, partial(self._payload, entry.job), self._writer.schedule, self._writer.pace)
        self.runs[run.id] = run
        try:
            await self._run_to_end(run, entry.body, claim)
            with suppress(TimeoutError):
                async with asyncio.timeout(_ENDING_SECONDS):
                    await run.settled()
        finally:
            run.interrupt("lost")  # so that nothing more is written in its name
            del self.runs[run.id]

    async def _run_to_end(self, run: Run, body: bytes, claim: Claim) -> None:
        began = time.monotonic()
        job, failure = None, None
        try:
            job = self._parse(body)
            _refuse_if_hopeless(claim)
            if not run.interruption:
                async with run.interruptible(claim.seconds_left):
                    await self._wait_for(claim.predecessor)
                    await self._work(job, run)
        except asyncio.CancelledError:
            if _is_being_cancelled():
                raise
            failure = _unexpected(run)  # the handler awaited something that was cancelled, and would do so again
        except Exception as error:
            if isinstance(error, _REDIS_AWAY) or cannot_write_to_disk(error):
                # No fault of the job's. Left unfinished, it is tried again once Redis is back, from all that was said.
                log.warning("Redis failed in the middle of a job, which will be continued.")
                run.rewind()
                return
            failure = _as_failure(error, run)

        if run.interruption in ("lost", "handed over"):
            log.info(f"Job {run.interruption}.", attempt=run.attempt)
            return
        if run.interruption == "late":
            failure = Unavailable("This took too long, and was given up.", status=504)
        try:
            end = self._end(job, run, failure)
        except Exception:  # tried again, it would fail in the same way
            failure = _unexpected(run)
            end = self._end(None, run, failure)
        _report(job.kind if job else "unreadable", run, end, failure, time.monotonic() - began)

    def _end(self, job: Job | None, run: Run, failure: TabmateError | None) -> End:
        end = run.end
        handler = self.handlers[job.kind] if job else None
        if handler and handler.on_cut_short and (failure or run.interruption):
            handler.on_cut_short(run)
        if failure:
            end = end.model_copy(update={"reason": "failed"})
            run.emit(Error(message=failure.message, status=failure.status))
        elif run.interruption:
            end = end.model_copy(update={"reason": "stopped"})
        commit = handler.keep(job, run, end) if handler and handler.keep else None
        dead_letter = failure.message if isinstance(failure, _DeadLetter) else None
        run.finish(end, commit, dead_letter)
        return end

    async def _work(self, job: Job, run: Run) -> None:
        attributes: dict[str, str | int] = {"messaging.message.id": job.id, "tabmate.attempt": run.attempt}
        with span(f"process {job.kind}", attributes, SpanKind.CONSUMER, job.traceparent):
            result = await self.handlers[job.kind].work(job, run)
            if result is not None:
                run.emit(Result(value=to_jsonable_python(result)))

    def _parse(self, body: bytes) -> Job:
        try:
            kind = _Kind.model_validate_json(body).kind
            return self.handlers[kind].job_type.model_validate_json(body)
        except (ValueError, KeyError):
            raise _DeadLetter("The worker could not read this request. It may be older than the gateway.") from None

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


def _refuse_if_hopeless(claim: Claim) -> None:
    if claim.times_orphaned >= DEAD_FROM:
        raise _DeadLetter("This request made the worker crash, again and again, so it was given up.")
    if claim.attempt > MAX_ATTEMPTS:
        raise _DeadLetter(f"This request was begun {MAX_ATTEMPTS} times without an end, so it was given up.")


def _is_being_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())


def _as_failure(error: Exception, run: Run) -> TabmateError:
    if isinstance(error, TabmateError):
        return error
    if isinstance(error, redis_errors.OutOfMemoryError):
        return Unavailable(REDIS_FULL)
    return _unexpected(run)


def _unexpected(run: Run) -> TabmateError:
    log.exception("A job failed.")
    return TabmateError(f"Something went wrong in the copilot. Its log has the cause, under job {run.id}.")


def _report(kind: str, run: Run, end: End, failure: TabmateError | None, seconds: float) -> None:
    metrics.JOBS.labels(kind, end.reason).inc()
    metrics.JOB_SECONDS.labels(kind).observe(seconds)
    metrics.JOB_RETRIES.inc(run.attempt > 1)
    metrics.DEAD_LETTERS.inc(isinstance(failure, _DeadLetter))
    facts = {"kind": kind, "reason": end.reason, "attempt": run.attempt, "ms": round(seconds * 1000)}
    if failure and failure.status >= 500:
        log.warning("Job ended.", **facts, status=failure.status)
    else:
        log.info("Job ended.", **facts)
