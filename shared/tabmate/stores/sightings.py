"""Sightings: the extension's word that its tab has just made a request. They say whose an exported trace is
where the page has no script to claim it."""

import ipaddress
import time
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, Literal, Self
from urllib.parse import unquote

from pydantic import BaseModel
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from tabmate.stores.keys import Keys
from tabmate.stores.sessions.store import LIFE_SECONDS
from tabmate.stores.traces.entries import short_hash

Kind = Literal["page", "form", "call", "start"]
"""A `form` is sighted as it is sent, and a `page` or a `call` once it has ended. The page that opens the copilot is
not sighted at all, so the `start` of the session stands in for it."""

KEPT_SECONDS = 360  # for as long as a trace takes late spans
MASK = "***"
_MOST = 5000
_OPEN_SECONDS = 30  # since a session was last used, which its polls are
_LATELY_SECONDS = 60
_MOST_TABS = 50


class Browser(BaseModel, frozen=True):
    """Digests, since they are only ever compared. Either is empty when it is not known."""

    address: str = ""
    user_agent: str = ""

    @classmethod
    def of(cls, address: str, user_agent: str) -> Self:
        address = _plain_address(address)
        user_agent = " ".join(user_agent.split())[:160]  # a span holds only so much of it
        return cls(address=address and short_hash(address), user_agent=user_agent and short_hash(user_agent))


class Sighting(BaseModel, frozen=True):
    version: Literal[1] = 1
    session: str
    user: str
    kind: Kind
    at: float
    origin: str = ""
    folder: str = ""
    """The path without its first slash and its last segment, which is all that the extension gives."""
    browser: Browser = Browser()

    def may_be_of(self, path: str) -> bool:
        return is_same_folder(folder_of(path), self.folder)

    @property
    def id(self) -> str:
        return f"{self.session}@{self.at}:{self.kind}"


class Sightings:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys

    async def add(self, sighting: Sighting) -> None:
        """A repeat changes nothing."""
        stored = sighting.model_dump_json()
        async with self._redis.pipeline() as pipe:
            pipe.zadd(self._all, {stored: sighting.at})
            _bound(pipe, self._all)
            if sighting.kind in ("page", "form"):
                note_tab(pipe, self._keys, sighting.session, page=stored, page_at=sighting.at)
            elif sighting.kind == "call":
                note_tab(pipe, self._keys, sighting.session, call_at=sighting.at)
            else:
                _note_news(pipe, self._keys)
            await pipe.execute()

    async def open_tab(self, session: str) -> None:
        """Note that the extension has begun this session."""
        async with self._redis.pipeline() as pipe:
            note_tab(pipe, self._keys, session, opened_at=time.time())
            await pipe.execute()

    async def open_tabs(self, user: str) -> dict[str, float]:
        """The user's sessions that may claim or sight a trace just now, each with its age in seconds."""
        now = time.time()
        used: Any = await self._redis.zrevrangebyscore(
            self._keys.sessions(user), "+inf", now - _OPEN_SECONDS, start=0, num=_MOST_TABS
        )
        async with self._redis.pipeline(transaction=False) as pipe:
            for session in used:
                pipe.hgetall(self._keys.tab(session.decode()))
            tabs = await pipe.execute()
        return {id.decode(): now - float(tab.get(b"opened_at", 0)) for id, tab in zip(used, tabs, strict=True) if tab}

    async def with_script(self, sessions: Collection[str]) -> set[str]:
        """Those that have made a claim."""
        async with self._redis.pipeline(transaction=False) as pipe:
            for session in sessions:
                pipe.hexists(self._keys.tab(session), "claimed_at")
            return {session for session, has in zip(sessions, await pipe.execute(), strict=True) if has}

    async def since(self, moment: float) -> tuple[list[Sighting], dict[str, str]]:
        """The sightings, oldest first, and which trace each has been found to stand for."""
        async with self._redis.pipeline(transaction=False) as pipe:
            pipe.zrangebyscore(self._all, moment, "+inf")
            pipe.zrangebyscore(self._taken, moment, "+inf")
            sightings, taken = await pipe.execute()
        traces = dict(pair.decode().split(" ", 1) for pair in taken)
        return [Sighting.model_validate_json(sighting) for sighting in sightings], traces

    async def any_lately(self) -> bool:
        """Whether any tab has claimed or sighted a request that may still be waiting."""
        return bool(await self._redis.exists(self._keys.sightings("lately")))

    async def take(self, traces: Mapping[Sighting, str]) -> None:
        if traces:
            async with self._redis.pipeline() as pipe:
                pipe.zadd(self._taken, {f"{sighting.id} {trace}": sighting.at for sighting, trace in traces.items()})
                _bound(pipe, self._taken)
                await pipe.execute()

    async def latest_page(self, session: str) -> Sighting | None:
        stored = await self._redis.hget(self._keys.tab(session), "page")
        return Sighting.model_validate_json(stored) if stored else None

    @property
    def _all(self) -> str:
        return self._keys.sightings("all")

    @property
    def _taken(self) -> str:
        return self._keys.sightings("taken")


def note_tab(pipe: Pipeline, keys: Keys, session: str, **fields: Any) -> None:
    """Keep the latest of what a session's tab has done."""
    mapping: Any = fields
    pipe.hset(keys.tab(session), mapping=mapping)
    pipe.expire(keys.tab(session), LIFE_SECONDS)
    _note_news(pipe, keys)


def folder_of(path: str) -> str:
    """As the extension gives it: `orders` for `/orders/43`, and nothing for `/orders`."""
    return path[1 : path.rfind("/")]


def is_same_folder(one: str, other: str) -> bool:
    """Either may be percent-encoded, or have had a segment masked."""
    if one.count("/") != other.count("/"):
        return False
    segments = zip(one.split("/"), other.split("/"), strict=True)
    return all(unquote(a) == unquote(b) or (a and b and MASK in a + b) for a, b in segments)


def _note_news(pipe: Pipeline, keys: Keys) -> None:
    pipe.set(keys.sightings("lately"), 1, ex=_LATELY_SECONDS)


def _bound(pipe: Pipeline, key: str) -> None:
    pipe.zremrangebyscore(key, 0, time.time() - KEPT_SECONDS)
    pipe.zremrangebyrank(key, 0, -_MOST - 1)
    pipe.expire(key, KEPT_SECONDS)


@lru_cache(maxsize=256)
def _plain_address(written: str) -> str:
    """One browser may reach the app at `::1` and Tabmate at `127.0.0.1`."""
    try:
        address = ipaddress.ip_address(written.strip("[] "))
    except ValueError:
        return ""
    if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    return "loopback" if address.is_loopback else str(address)
