"""Claims: a page's word, relayed by the extension, that a trace is its tab's.

A trace's id proves nothing, since lists, logs and bug reports show it. A claim is for a ticket: a digest of the ids of
the trace and of its server's span, which only that request's response was given.
"""

import time
from collections.abc import Collection, Sequence
from typing import Any

from pydantic import BaseModel
from redis.asyncio import Redis

from tabmate.analysis.formats import page_report
from tabmate.stores.keys import Keys
from tabmate.stores.sessions import Session
from tabmate.stores.sightings import KEPT_SECONDS, Browser, note_tab
from tabmate.stores.traces.entries import Purpose, short_hash


class Claimant(BaseModel, frozen=True):
    session: str
    role: Purpose
    browser: Browser
    at: float


def ticket(trace: str, span: str | None = None) -> str:
    """An action has no span. Its id is enough, since its trace is stored under another."""
    return short_hash(f"ticket {trace} {span or ''}")


class Claims:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys

    async def add(self, claims: Sequence[page_report.Claim], session: Session, browser: Browser) -> None:
        """The first claim of a ticket stands."""
        now = time.time()
        async with self._redis.pipeline(transaction=False) as pipe:
            for claim in claims:
                claimant = Claimant(session=session.id, role=claim.kind, browser=browser, at=now).model_dump_json()
                pipe.set(self._key(ticket(claim.trace, claim.span)), claimant, nx=True, ex=KEPT_SECONDS)
            new_page = {"page_at": now} if any(claim.kind == "page" for claim in claims) else {}
            note_tab(pipe, self._keys, session.id, claimed_at=now, **new_page)
            await pipe.execute()

    async def of(self, tickets: Collection[str]) -> dict[str, Claimant]:
        """Who has claimed each, for those that somebody has."""
        stored: Any = await self._redis.mget(map(self._key, tickets)) if tickets else []
        return {one: Claimant.model_validate_json(own) for one, own in zip(tickets, stored, strict=True) if own}

    def _key(self, ticket: str) -> str:
        return self._keys.sightings(f"claim:{ticket}")
