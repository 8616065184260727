"""Exported traces whose session may yet turn up: it is about to begin, or its claim or its sighting is on its way."""

import time
from collections.abc import Collection, Mapping, Sequence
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
    tickets: tuple[str, ...] = ()
    """Of its first few servers' spans, since the one that answers the page may be behind a proxy's."""
    has_script: bool = False
    """The probe's word that the page has the script, and so will claim it."""
    is_cacheable: bool = False
    """A shared cache may give its response, and with that its ticket, to somebody else."""

    @property
    def latest_end(self) -> float:
        """By our clock. It ended earlier by as long as its exporter held it back."""
        return self.end + self.lag


class Clues(BaseModel, frozen=True):
    """All that says whose a trace is."""

    key: str  # tells it from others, also when it is analysed again
    user: str | None
    """The one that it names, or the only one there is."""
    session: str | None = None
    request: ServedRequest | None = None
    action: str = ""
    """The ticket of a page's own trace."""

    @property
    def tickets(self) -> Sequence[str]:
        return [self.action] if self.action else self.request.tickets if self.request else ()

    @property
    def has_script(self) -> bool:
        return bool(self.action or (self.request and self.request.has_script))


class UnclaimedTrace(Clues, frozen=True):
    version: Literal[1] = 1
    record: str
    exporter: str


class UnclaimedTraces:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._key, self._held = redis, keys.exports("unclaimed"), keys.exports("held")

    async def add(self, traces: Sequence[UnclaimedTrace]) -> None:
        if traces:
            now = time.time()
            await self._add(self._key, {trace.model_dump_json(): now for trace in traces})

    async def waiting(self) -> list[UnclaimedTrace]:
        stored: Any = await self._redis.zrangebyscore(self._key, time.time() - WAIT_SECONDS, "+inf")
        return [UnclaimedTrace.model_validate_json(trace) for trace in stored]

    async def remove(self, traces: Sequence[UnclaimedTrace]) -> int:
        """Returns how many were still there."""
        return await self._redis.zrem(self._key, *(trace.model_dump_json() for trace in traces)) if traces else 0

    async def hold(self, until: Mapping[str, float]) -> None:
        """By record: when each may go to its user's latest session."""
        if until:
            await self._add(self._held, until)

    async def held(self) -> dict[str, float]:
        stored: Any = await self._redis.zrange(self._held, 0, -1, withscores=True)
        return {record.decode(): until for record, until in stored}

    async def release(self, records: Collection[str]) -> None:
        if records:
            await self._redis.zrem(self._held, *records)

    async def _add(self, key: str, members: Mapping[str, float]) -> None:
        async with self._redis.pipeline() as pipe:
            pipe.zadd(key, dict(members), nx=True)
            pipe.zremrangebyrank(key, 0, -_MOST - 1)
            pipe.expire(key, WAIT_SECONDS)
            await pipe.execute()
