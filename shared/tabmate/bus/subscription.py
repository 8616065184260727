"""A process's one pub/sub subscription, which carries the events of all the jobs that it follows."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog
from redis.asyncio import Redis
from redis.asyncio.client import PubSub
from redis.exceptions import RedisError

from tabmate.bus.feed import Feed
from tabmate.runtime.connection import failure_reason
from tabmate.runtime.tasks import running

log = structlog.get_logger()

_QUIET_SECONDS = 3


class Subscription:
    def __init__(self, redis: Redis, channel: str) -> None:
        self.channel = channel
        self.connected_at = time.monotonic()
        """When Redis was last reached anew."""
        self._redis = redis
        self._feeds: dict[bytes, list[Feed]] = {}
        self._first_try_done = asyncio.Event()

    def add(self, feed: Feed) -> None:
        self._feeds.setdefault(feed.id.encode(), []).append(feed)

    def remove(self, feed: Feed) -> None:
        feeds = self._feeds.get(feed.id.encode(), [])
        if feed in feeds:
            feeds.remove(feed)
            if not feeds:
                del self._feeds[feed.id.encode()]

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        async with running(self._stay_subscribed(), self._check_silent()):
            await self._first_try_done.wait()
            yield

    async def _stay_subscribed(self) -> None:
        warned = False
        while True:
            try:
                async with self._redis.pubsub() as pubsub:
                    await pubsub.subscribe(self.channel)
                    warned = False
                    await self._listen(pubsub)
            except (RedisError, OSError) as error:
                if not warned:
                    log.warning("Redis cannot be used. Trying again.", reason=failure_reason(error))
                warned = True
            self._first_try_done.set()
            await asyncio.sleep(0.2)

    async def _listen(self, pubsub: PubSub) -> None:
        """Returns when the connection no longer answers a ping."""
        pinged = False
        while True:
            message = await pubsub.get_message(timeout=_QUIET_SECONDS)
            if not message and pinged:
                return
            pinged = not message
            if not message:
                await pubsub.ping()
            elif message["type"] == "message":
                self._deliver(message["data"])
            elif message["type"] == "subscribe":
                self.connected_at = time.monotonic()
                self._first_try_done.set()
                self._check(missed=True)

    def _deliver(self, lines: bytes) -> None:
        for line in lines.split(b"\n"):
            id, number, event = line.split(b" ", 2)
            for feed in self._feeds.get(id, ()):
                feed.deliver(int(number), event)

    async def _check_silent(self) -> None:
        # One timer for all, since a timer for each wait would cost more than the event that ends it.
        while True:
            await asyncio.sleep(1)
            self._check(missed=False)

    def _check(self, *, missed: bool) -> None:
        for feeds in self._feeds.values():
            for feed in feeds:
                feed.check(missed=missed)
