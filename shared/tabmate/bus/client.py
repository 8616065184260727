"""The caller's side: submit a job, follow it, stop it."""

import asyncio
import math
import time
import uuid
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from time import monotonic
from typing import Any

import structlog
from pydantic import JsonValue
from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate.bus.client_scripts import ClientScripts, LogPage
from tabmate.bus.feed import Feed
from tabmate.bus.subscription import Subscription
from tabmate.errors import NotFound, OverLimit, TabmateError, Unavailable
from tabmate.jobs.events import End, Error, Result
from tabmate.jobs.job import SERVICES, Job
from tabmate.stores.keys import Keys

log = structlog.get_logger()

_WORKER_RESTART_SECONDS = 7  # a service that has been gone for less may be on its way back
_LINGER_SECONDS, _DETACHED_LINGER_SECONDS = 60, 600  # how long a log outlives its job


class Repeated(Exception):
    """The lane has already admitted a job with this id."""


class Bus:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self.last_upload = -math.inf  # when a job last came with a payload, by `monotonic`
        self._redis, self._keys = redis, keys
        self._scripts = ClientScripts(redis, keys)
        self._subscription = Subscription(redis, keys.channel(uuid.uuid4().hex))
        self._stopping: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        """Hold this process's one subscription, without which `open`, `call` and `follow` hear nothing."""
        async with self._subscription.held():
            try:
                yield
            finally:
                if self._stopping:
                    await asyncio.wait(self._stopping, timeout=1)

    async def submit(self, job: Job, payload: bytes = b"") -> None:
        """Submit a job that nobody waits for."""
        await self._admit(job, payload, channel="", lane="", cap=0, linger=1)

    async def open(
        self,
        job: Job,
        payload: bytes = b"",
        *,
        lane: str = "",
        cap: int = 0,
        detached: bool = False,
        once: bool = False,
    ) -> Feed:
        """Submit a job and follow it. Closing the feed early stops the job, unless it is `detached`.

        A job stops the one before it in its `lane`, and starts after it. `cap` limits the user's jobs in this queue.
        With `once` it is detached, and an id that the lane has admitted before raises `Repeated`.
        """
        detached = detached or once
        feed = self._feed(job.id, stop_on_close=not detached)
        linger = _DETACHED_LINGER_SECONDS if detached else _LINGER_SECONDS
        try:
            channel = self._subscription.channel
            await self._admit(job, payload, channel=channel, lane=lane, cap=cap, linger=linger, once=once)
        except BaseException:
            feed.close()
            raise
        return feed

    async def call(self, job: Job, payload: bytes = b"", *, cap: int = 0) -> JsonValue:
        """Submit a job and wait for its result. Its failure is raised."""
        result: JsonValue = None
        with await self.open(job, payload, cap=cap) as feed:
            async for events in feed:
                for event in events:
                    match event:
                        case Result():
                            result = event.value
                        case Error():
                            raise TabmateError(event.message, status=event.status)
                        case End(reason="stopped"):
                            raise Unavailable("The request was stopped before it was done.")
        return result

    async def follow(self, id: str, *, lane: str, after: int = 0) -> Feed:
        """Follow a job of this lane, whoever submitted it, from the event after number `after`."""
        page = id.isalnum() and await self._read(id, 1, 1)  # any other text could name a key of another kind
        if not page or page.lane != lane:
            raise NotFound("There is no such answer, or it has expired.")
        return self._feed(id, stop_on_close=False, after=after)

    async def stop(self, lane: str) -> None:
        await self._scripts.stop_lane(lane)

    async def running(self, lane: str) -> str | None:
        """The id of the lane's unfinished job."""
        id = await self._redis.get(self._keys.lane(lane))
        if not isinstance(id, bytes):
            return None
        queued, ended = await self._redis.hmget(self._keys.job(id.decode()), ["queue", "ended"])
        return id.decode() if queued and not ended else None

    async def running_jobs(self, lanes: Sequence[str]) -> dict[str, bytes]:
        """The unfinished job of each of these lanes that has one, as JSON."""
        ids: Any = await self._redis.mget([self._keys.lane(lane) for lane in lanes]) if lanes else []
        jobs: dict[str, bytes] = {}
        for lane, id in zip(lanes, ids, strict=True):
            place: Any = id and await self._redis.hmget(self._keys.job(id.decode()), ["queue", "entry"])
            if place and all(place):
                queue, entry = place
                entries: Any = await self._redis.xrange(self._keys.jobs(queue.decode()), entry, entry)
                for _, fields in entries:
                    jobs[lane] = fields[b"__data__"]
        return jobs

    async def has_admitted(self, id: str, *, lane: str) -> bool:
        """Of a job that was opened `once`."""
        return await self._redis.lpos(self._keys.admitted(lane), id) is not None

    def _feed(self, id: str, *, stop_on_close: bool, after: int | None = None) -> Feed:
        def on_close(feed: Feed) -> None:
            self._subscription.remove(feed)
            if stop_on_close and not feed.ended:
                self._in_background(self._stop_abandoned(id))

        feed = Feed(id, self._read, on_close, after)
        self._subscription.add(feed)
        return feed

    async def _admit(
        self, job: Job, payload: bytes, *, channel: str, lane: str, cap: int, linger: int, once: bool = False
    ) -> None:
        if payload:
            self.last_upload = monotonic()
        while True:
            admission = await self._scripts.submit(
                job, payload, channel=channel, lane=lane, cap=cap, linger=linger, once=once
            )
            match admission.outcome:
                case "accepted":
                    log.debug("Job submitted.", job=job.id, kind=job.kind)
                    return
                case "repeated":
                    raise Repeated
                case "backlog_full":
                    raise Unavailable("The copilot has too much to do just now. Try again shortly.", retry_after=5)
                case "over_share":
                    raise Unavailable("Your earlier uploads are still waiting. Try again shortly.", retry_after=5)
                case "over_cap":
                    raise OverLimit(f"You already have {cap} requests running. Wait for one.", retry_after=2)
                case "no_worker":
                    # When everything starts together, or Redis has just come back, the workers may be a moment behind.
                    connected_seconds = time.monotonic() - self._subscription.connected_at
                    if min(connected_seconds, admission.workers_gone_seconds) > _WORKER_RESTART_SECONDS:
                        raise Unavailable(f"The {SERVICES[job.queue]} service is not running.", retry_after=5)
                    await asyncio.sleep(0.2)

    async def _read(self, id: str, start: int, count: int) -> LogPage | None:
        return await self._scripts.watch(id, self._subscription.channel, start, count)

    async def _stop_abandoned(self, id: str) -> None:
        with suppress(RedisError):  # then the job runs to its end, unheard
            await self._scripts.stop_job(id)

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        # The request's own task is being cancelled.
        task = asyncio.create_task(work)
        self._stopping.add(task)
        task.add_done_callback(self._stopping.discard)
