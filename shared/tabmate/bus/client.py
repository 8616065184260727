"""The caller's side: submit a job, follow it, stop it."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

import orjson
import structlog
from pydantic import JsonValue
from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate.bus.feed import Feed, LogPage
from tabmate.bus.scripts import bus_script
from tabmate.bus.subscription import Subscription
from tabmate.errors import NotFound, OverLimit, TabmateError, Unavailable
from tabmate.jobs.events import End, Error, Result
from tabmate.jobs.job import SERVICES, Job
from tabmate.stores.keys import Keys

log = structlog.get_logger()

MAX_WAITING_JOBS = 500
MAX_BACKLOG_BYTES = 256 * 2**20
_WORKER_RESTART_SECONDS = 7  # a service that has been gone for less may be on its way back
_LINGER_SECONDS, _DETACHED_LINGER_SECONDS = 60, 600  # how long a log outlives its job


class Bus:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys
        self._submit, self._stop, self._watch = (bus_script(name, redis, keys) for name in ("submit", "stop", "watch"))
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
        self, job: Job, payload: bytes = b"", *, lane: str = "", cap: int = 0, detached: bool = False
    ) -> Feed:
        """Submit a job and follow it. Closing the feed early stops the job, unless it is `detached`.

        A job stops the one before it in its `lane`, and starts after it. `cap` limits the user's jobs in this queue.
        """
        feed = self._feed(job.id, stops=not detached)
        linger = _DETACHED_LINGER_SECONDS if detached else _LINGER_SECONDS
        try:
            await self._admit(job, payload, channel=self._subscription.channel, lane=lane, cap=cap, linger=linger)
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
        return self._feed(id, stops=False, after=after)

    async def stop(self, lane: str) -> None:
        await self._stop(args=[orjson.dumps({"lane": lane})])

    async def running(self, lane: str) -> str | None:
        """The id of the lane's unfinished job."""
        id = await self._redis.get(self._keys.lane(lane))
        if not isinstance(id, bytes):
            return None
        queued, ended = await self._redis.hmget(self._keys.job(id.decode()), ["queue", "ended"])
        return id.decode() if queued and not ended else None

    def _feed(self, id: str, *, stops: bool, after: int | None = None) -> Feed:
        def on_close(feed: Feed) -> None:
            self._subscription.remove(feed)
            if stops and not feed.ended:
                self._in_background(self._stop_abandoned(id))

        feed = Feed(id, self._read, on_close, after)
        self._subscription.add(feed)
        return feed

    async def _admit(self, job: Job, payload: bytes, **terms: str | int) -> None:
        limits = {"max_waiting": MAX_WAITING_JOBS, "max_bytes": MAX_BACKLOG_BYTES, "seconds": job.seconds}
        request = orjson.dumps({"id": job.id, "queue": job.queue, "user": job.user, **limits, **terms})
        while True:
            verdict, *gone_ms = await self._submit(args=[request, job.model_dump_json(), payload])
            if verdict == b"accepted":
                log.debug("Job submitted.", job=job.id, kind=job.kind)
                return
            if verdict == b"full":
                raise Unavailable("The copilot has too much to do just now. Try again shortly.", retry_after=5)
            if verdict == b"share":
                raise Unavailable("Your earlier uploads are still waiting. Try again shortly.", retry_after=5)
            if verdict == b"cap":
                raise OverLimit(f"You already have {terms['cap']} requests running. Wait for one.", retry_after=2)
            # When everything starts together, or Redis has just come back, the workers may be a moment behind.
            gone = min([time.monotonic() - self._subscription.since, *(ms / 1000 for ms in gone_ms)])
            if gone > _WORKER_RESTART_SECONDS:
                raise Unavailable(f"The {SERVICES[job.queue]} service is not running.", retry_after=5)
            await asyncio.sleep(0.2)

    async def _read(self, id: str, start: int, count: int) -> LogPage | None:
        request = {"id": id, "channel": self._subscription.channel, "from": start, "count": count}
        if not (reply := await self._watch(args=[orjson.dumps(request)])):
            return None
        lane, left_ms, ended, events = reply
        return LogPage(lane.decode(), left_ms / 1000, bool(ended), events)

    async def _stop_abandoned(self, id: str) -> None:
        with suppress(RedisError):  # then the job runs to its end, unheard
            await self._stop(args=[orjson.dumps({"id": id})])

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        # The request's own task is being cancelled.
        task = asyncio.create_task(work)
        self._stopping.add(task)
        task.add_done_callback(self._stopping.discard)
