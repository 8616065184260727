"""Responses that last, and what becomes of their job when the caller hangs up."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TypeVar

from fastapi import Request
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from tabmate.bus.feed import Feed
from tabmate.jobs.events import Event

T = TypeVar("T")

PING_SECONDS = 4
_PING = b": ping\r\n\r\n"
_BURST_PAUSE_SECONDS = 0.005
_HEADERS = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}


class EventStream(StreamingResponse):
    """Writes each frame that `render` makes of a job's events, and pings through a silence."""

    media_type = "text/event-stream"

    def __init__(
        self,
        feed: Feed,
        render: Callable[[list[Event]], Iterable[bytes]],
        *,
        first: list[Event] | None = None,
        on_hang_up: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        super().__init__(self._frames(render, first or []), headers={**_HEADERS, "X-Answer-Id": feed.id})
        self._feed, self._on_hang_up = feed, on_hang_up

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._feed:
            await super().__call__(scope, receive, send)
        if self._on_hang_up and not self._feed.ended:
            await self._on_hang_up()

    async def _frames(
        self, render: Callable[[list[Event]], Iterable[bytes]], first: list[Event]
    ) -> AsyncIterator[bytes]:
        for frame in render(first):
            yield frame
        written = time.monotonic()
        async for events in self._feed:
            for count, frame in enumerate(render(events)):
                if count:
                    # The extension parses each network read alone, and frames that pile up are cut anywhere.
                    await asyncio.sleep(_BURST_PAUSE_SECONDS)
                written = time.monotonic()
                yield frame
            if time.monotonic() - written > PING_SECONDS:
                written = time.monotonic()
                yield _PING


async def unless_hung_up(request: Request, work: Awaitable[T]) -> T:
    """Await this, and cancel it if the caller leaves. The request's body must have been read."""

    async def hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, leaving = asyncio.ensure_future(work), asyncio.create_task(hang_up())
    try:
        done, _ = await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        leaving.cancel()
    if working not in done:
        raise ClientDisconnect
    return working.result()


async def whole(request: Request, feed: Feed) -> list[Event]:
    async def gather() -> list[Event]:
        return [event async for events in feed for event in events]

    with feed:
        return await unless_hung_up(request, gather())
