"""Traces as release 0.1 stores them: in one list for each user. They are read where they lie, for their day."""

import time
from collections.abc import Collection
from typing import Any, Literal

from pydantic import BaseModel
from redis.asyncio import Redis

from tabmate.analysis.masking.stored import read_summary
from tabmate.analysis.report import TraceSummary
from tabmate.stores.keys import Keys
from tabmate.stores.traces.entries import ListedTrace, TraceEntry

_KEPT_SECONDS = 24 * 3600


class _Item(BaseModel):
    version: Literal[1] = 1
    token: str
    key: str
    sessions: str  # separated by spaces
    saved_at: int
    adoptable: bool  # true of exports only
    is_copy: bool = False  # release 0.2 also named its own traces here


class FirstReleaseTraces:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys

    async def listed(self, user: str, session: str | None = None) -> list[ListedTrace]:
        """Newest first."""
        oldest = time.time() - _KEPT_SECONDS
        items = [item for item in (await self._items(user)).values() if not item.is_copy]
        items = [item for item in items if item.saved_at > oldest]
        if session:
            items = [item for item in items if session in item.sessions.split()]
        async with self._redis.pipeline(transaction=False) as pipe:
            for item in items:
                pipe.hget(self._keys.waterfall(item.token), "summary")
            summaries = await pipe.execute()
        return [
            _as_listed(item, read_summary(summary), age)
            for age, (item, summary) in enumerate(zip(items, summaries, strict=True))
            if summary
        ]

    async def delete(self, user: str, tokens: Collection[str]) -> None:
        async with self._redis.pipeline(transaction=False) as pipe:  # a full Redis refuses MULTI
            for stored, item in (await self._items(user)).items():
                if item.token in tokens:
                    pipe.delete(self._keys.waterfall(item.token))
                    pipe.lrem(self._keys.traces(user, "index"), 1, stored)
            await pipe.execute()

    async def _items(self, user: str) -> dict[Any, _Item]:
        stored = await self._redis.lrange(self._keys.traces(user, "index"), 0, -1)
        return {text: _Item.model_validate_json(text) for text in stored}


def _as_listed(item: _Item, summary: TraceSummary, age: int) -> ListedTrace:
    entry = TraceEntry.of(summary, item.key, "export" if item.adoptable else "upload")
    return ListedTrace(entry, record="", token=item.token, position=item.saved_at * 10**6 - age)
