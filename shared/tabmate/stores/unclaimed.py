"""Exported traces whose session may yet turn up: it is about to begin, or its sighting is late."""

import time
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel
from redis.asyncio import Redis

from tabmate.stores.keys import Keys
from tabmate.stores.sightings import Browser

WAIT_SECONDS = 30
_MOST = 1000


class ServedRequest(BaseModel, frozen=True):
    """What a trace says of the request that began it. Its two times are on the application's clock."""

    path: str
    start: float
    end: float
    lag: float
    """From the end of the last span that this service had in the export, to the export's arrival by our clock."""
    browser: Browser = Browser()
    clock: str = ""
    """Stands for the application's clock: a digest of the service's name."""


class UnclaimedTrace(BaseModel, frozen=True):
    version: Literal[1] = 1
    record: str
    key: str  # the same as when it was gathered
    exporter: str
    user: str | None
    """The one that it names, or the only one there is."""
    request: ServedRequest | None


class UnclaimedTraces:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._key = redis, keys.exports("unclaimed")

    async def add(self, traces: Sequence[UnclaimedTrace]) -> None:
        if traces:
            async with self._redis.pipeline() as pipe:
                pipe.zadd(self._key, dict.fromkeys((trace.model_dump_json() for trace in traces), time.time()))
                pipe.zremrangebyrank(self._key, 0, -_MOST - 1)
                pipe.expire(self._key, WAIT_SECONDS)
                await pipe.execute()

    async def waiting(self) -> list[UnclaimedTrace]:
        stored: Any = await self._redis.zrangebyscore(self._key, time.time() - WAIT_SECONDS, "+inf")
        return [UnclaimedTrace.model_validate_json(trace) for trace in stored]

    async def remove(self, traces: Sequence[UnclaimedTrace]) -> int:
        """Returns how many were still there."""
        return await self._redis.zrem(self._key, *(trace.model_dump_json() for trace in traces)) if traces else 0
