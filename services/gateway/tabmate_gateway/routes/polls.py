"""The extension's poll, which is most of a gateway's requests and nearly always has nothing to tell.

It is `POST /sessions/{id}/interactions` with no body. So it skips FastAPI's parameters and dependencies, and polls
that come together share one call of Redis.
"""

import asyncio
import math
import time

import orjson
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import Receive, Scope, Send

from tabmate.errors import NotFound
from tabmate.stores.sessions import Session, Sessions
from tabmate.stores.sessions.store import GONE
from tabmate_gateway.news import news_for
from tabmate_gateway.routing import bearer_token
from tabmate_gateway.state import State

_BETWEEN_BATCHES_SECONDS = 0.025


class PollRoute(Route):
    """Leaves every other request to the routes after it."""

    def __init__(self, gateway: State) -> None:
        super().__init__("/sessions/{id}/interactions", _Poll(gateway), methods=["POST"], include_in_schema=False)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        is_empty = scope.get("method") == "POST" and (b"content-length", b"0") in scope["headers"]
        return super().matches(scope) if is_empty else (Match.NONE, {})


class _Poll:
    def __init__(self, gateway: State) -> None:
        self._gateway = gateway
        self._batches = _Batches(gateway.sessions)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = await self._gateway.sign_in.caller(bearer_token(Request(scope)))
        caller.require("chat")
        session = await self._batches.poll(scope["path_params"]["id"], caller.id)
        if not session:
            raise NotFound(GONE)
        summary = orjson.dumps({"summary": await news_for(self._gateway, session)})
        await Response(summary, media_type="application/json")(scope, receive, send)


class _Batches:
    """A lone poll goes at once. One that follows closely waits a moment for others."""

    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._waiting: dict[asyncio.Future[Session | None], tuple[str, str]] = {}
        self._sending: asyncio.Task[None] | None = None
        self._sent_at = -math.inf

    def poll(self, session: str, user: str) -> asyncio.Future[Session | None]:
        polled: asyncio.Future[Session | None] = asyncio.get_running_loop().create_future()
        self._waiting[polled] = session, user
        if not self._sending or self._sending.done():
            self._sending = asyncio.create_task(self._send_all())
        return polled

    async def _send_all(self) -> None:
        while self._waiting:
            await asyncio.sleep(self._sent_at + _BETWEEN_BATCHES_SECONDS - time.monotonic())
            batch, self._waiting, self._sent_at = self._waiting, {}, time.monotonic()
            try:
                sessions = await self._sessions.use_all(list(batch.values()), "poll")
                for polled, session in zip(batch, sessions, strict=True):
                    if not polled.done():  # its request may have been cancelled
                        polled.set_result(session)
            except Exception as error:
                for polled in batch:
                    if not polled.done():
                        polled.set_exception(error)
