"""Each route's figures in Redis: how often it ran and failed, how long it took, and its latest timings."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

import msgspec
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from tabmate.analysis.report import Timing
from tabmate.analysis.runs import percentile
from tabmate.stores.counted import CountedTraces
from tabmate.stores.keys import Keys
from tabmate.stores.scopes import SCOPE_SECONDS, Viewer
from tabmate.stores.traces.entries import AnalysedTrace, TraceEntry

ROUTES_PER_SCOPE = 500
TIMINGS_KEPT = 10
_DURATIONS_KEPT = 500
_ROUTES_COMPARED = 100
_TIMINGS = msgspec.json.Decoder(list[Timing])


class RouteFigures(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    service: str
    route: str
    count: int = 0
    errors: int = 0
    durations_ms: list[float] = []  # the latest, oldest first
    uploads: list[tuple[str, bool]] = []  # the latest ids, and whether each failed: they may have been exported too

    def add(self, trace: TraceEntry) -> None:
        self.count += 1
        self.errors += trace.failed
        self.durations_ms.append(trace.request_ms)
        del self.durations_ms[:-_DURATIONS_KEPT]
        if trace.origin == "upload":
            self.uploads.append((trace.id, trace.failed))
            del self.uploads[:-_DURATIONS_KEPT]

    def percentile(self, share: float) -> float:
        return percentile(self.durations_ms, share)


_FIGURES = msgspec.json.Decoder(RouteFigures)


@dataclass
class LoadedRoutes:
    """The routes of a scope that a batch of traces ran on."""

    scope: str
    figures: dict[str, RouteFigures]
    timings: dict[str, Sequence[Timing]]
    surplus: list[str]  # other routes, which must make room for these
    changed: set[str] = field(default_factory=set)

    def add(self, trace: AnalysedTrace) -> None:
        entry, route = trace.entry, trace.entry.route_key
        if route not in self.figures:
            self.figures[route] = RouteFigures(service=entry.service, route=entry.route)
        self.figures[route].add(entry)
        latest = [trace.timing] if trace.timing else []
        self.timings[route] = [*latest, *self.timings.get(route, ())][:TIMINGS_KEPT]
        self.changed.add(route)


class RouteStore:
    """Routes are named by their `route_key`. Past the bound, those that have not run for the longest go."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys
        self._counted = CountedTraces(redis, keys)

    async def visible(self, viewer: Viewer) -> list[RouteFigures]:
        """The busiest first."""
        in_both = await self._counted.in_both(viewer.scopes, "routes")
        merged: dict[bytes, RouteFigures] = {}
        for scope in viewer.scopes:
            stored: Any = await self._redis.hgetall(self._figures(scope))
            for route_key, text in stored.items():
                figures = _FIGURES.decode(text)
                total = merged.setdefault(route_key, figures)
                if total is not figures:
                    repeated = [failed for id, failed in figures.uploads if (id, "") in in_both]
                    total.count += figures.count - len(repeated)
                    total.errors += figures.errors - sum(repeated)
                    total.durations_ms += figures.durations_ms
        return sorted(merged.values(), key=lambda figures: (-figures.count, figures.service, figures.route))

    async def recent_timings(self, scope: str) -> list[Timing]:
        """Of the routes that ran last, for the analysis to compare with. Each route's newest comes first."""
        route_keys: Any = await self._redis.zrevrange(self._order(scope), 0, _ROUTES_COMPARED - 1)
        stored: Any = await self._redis.hmget(self._timings(scope), route_keys) if route_keys else []
        return [timing for text in stored if text for timing in _parse_timings(text)]

    async def load(self, scope: str, route_keys: Collection[str]) -> LoadedRoutes:
        async with self._redis.pipeline(transaction=False) as pipe:
            pipe.hmget(self._figures(scope), list(route_keys))
            pipe.hmget(self._timings(scope), list(route_keys))
            pipe.zrange(self._order(scope), 0, min(len(route_keys) - ROUTES_PER_SCOPE - 1, -1))
            stored_figures, stored_timings, oldest = await pipe.execute()
        figures = {
            route_key: _FIGURES.decode(text) for route_key, text in zip(route_keys, stored_figures, strict=True) if text
        }
        timings = {key: _parse_timings(text) for key, text in zip(route_keys, stored_timings, strict=True) if text}
        others = [route_key.decode() for route_key in oldest if route_key.decode() not in route_keys]
        return LoadedRoutes(scope, figures, timings, others[: max(0, len(oldest) - len(figures))])

    def save(self, pipe: Pipeline, loaded: LoadedRoutes) -> None:
        scope, timings, surplus = loaded.scope, loaded.timings, loaded.surplus
        figures = {route: loaded.figures[route] for route in list(loaded.changed)[:ROUTES_PER_SCOPE]}
        if not figures:
            return
        pipe.hset(self._figures(scope), mapping={key: msgspec.json.encode(one) for key, one in figures.items()})
        pipe.hset(self._timings(scope), mapping={key: msgspec.json.encode(timings[key]) for key in figures})
        pipe.zadd(self._order(scope), dict.fromkeys(figures, time.time()))
        if surplus:
            pipe.hdel(self._figures(scope), *surplus)
            pipe.hdel(self._timings(scope), *surplus)
            pipe.zrem(self._order(scope), *surplus)
        for key in (self._figures(scope), self._timings(scope), self._order(scope)):
            pipe.expire(key, SCOPE_SECONDS)

    def _figures(self, scope: str) -> str:
        return self._keys.scope(scope, "routes")

    def _timings(self, scope: str) -> str:
        return self._keys.scope(scope, "routes:timings")

    def _order(self, scope: str) -> str:
        return self._keys.scope(scope, "routes:order")


@lru_cache(maxsize=2 * _ROUTES_COMPARED)
def _parse_timings(stored: bytes) -> Sequence[Timing]:
    """Cached, since they are read for every batch and most routes have not run in between."""
    return _TIMINGS.decode(stored)
