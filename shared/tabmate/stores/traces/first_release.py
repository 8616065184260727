"""Traces as release 0.1 stores them: in one list for each user. They are read where they lie, for their day.

During an upgrade its processes run beside these, so a session's new traces are named in that list too.
"""

import time
from collections.abc import Collection, Sequence
from typing import Any, Literal

from pydantic import BaseModel
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from tabmate.analysis.report import Timing, TraceSummary
from tabmate.stores.keys import Keys
from tabmate.stores.traces.entries import ListedTrace, TraceEntry

_KEPT_SECONDS = 24 * 3600
_MOST = 100


class _Item(BaseModel):
    version: Literal[1] = 1
    token: str
    key: str
    sessions: str  # separated by spaces
    saved_at: int
    adoptable: bool  # true of exports only
    route: str
    run: str  # a `Timing` as JSON
    is_copy: bool = False  # of a trace that this release has in its own lists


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
            _as_listed(item, TraceSummary.model_validate_json(summary), age)
            for age, (item, summary) in enumerate(zip(items, summaries, strict=True))
            if summary
        ]

    def add_copies(self, pipe: Pipeline, user: str, session: str, traces: Sequence[ListedTrace]) -> None:
        """Oldest first."""
        index = self._keys.traces(user, "index")
        if traces:
            pipe.lpush(index, *(_as_item(trace, session).model_dump_json() for trace in traces[-_MOST:]))
            pipe.ltrim(index, 0, _MOST - 1)
            pipe.expire(index, _KEPT_SECONDS)

    async def delete(self, user: str, tokens: Collection[str]) -> None:
        async with self._redis.pipeline() as pipe:
            for stored, item in (await self._items(user)).items():
                if item.token in tokens:
                    pipe.lrem(self._keys.traces(user, "index"), 1, stored)
                    pipe.delete(self._keys.waterfall(item.token))
            await pipe.execute()

    async def _items(self, user: str) -> dict[Any, _Item]:
        stored = await self._redis.lrange(self._keys.traces(user, "index"), 0, -1)
        return {text: _Item.model_validate_json(text) for text in stored}


def _as_listed(item: _Item, summary: TraceSummary, age: int) -> ListedTrace:
    entry = TraceEntry.of(summary, item.key, "export" if item.adoptable else "upload")
    return ListedTrace(entry, record="", token=item.token, position=item.saved_at * 10**6 - age)


def _as_item(trace: ListedTrace, session: str) -> _Item:
    entry = trace.entry
    timing = Timing(key=entry.id, route=entry.route_key, request_ms=entry.request_ms, self_ms=[])
    return _Item(
        token=trace.token,
        key=entry.id,
        sessions=session,
        saved_at=int(time.time()),
        adoptable=False,
        route=entry.route_key,
        run=timing.model_dump_json(),
        is_copy=True,
    )
