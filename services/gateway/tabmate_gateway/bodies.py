"""A request whose body is read within limits: of its size, of its time, and of what the gateway holds in all."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Any, Self

from fastapi import HTTPException, Request
from pydantic_core import from_json

from tabmate.text import decode
from tabmate_gateway.access.body_budget import BodyBudget

STALL_SECONDS = 15
WHOLE_SECONDS = 120
_SMALL_BYTES = 64 * 2**10  # outside the budget, so that questions and polls get through any flood of uploads


@dataclass(frozen=True)
class BodyLimit:
    size: int
    too_large: str
    """What the caller is told past that size."""
    stall_seconds: float = STALL_SECONDS


class LimitedRequest(Request):
    """Its body counts against the budget until the block ends.

    It raises HTTPException, since FastAPI replaces any other error from here with a message of its own.
    """

    def __init__(self, request: Request, limit: BodyLimit, budget: BodyBudget, user: str) -> None:
        super().__init__(request.scope, request.receive)
        self._limit, self._budget, self._user = limit, budget, user
        self._declared = int(request.headers.get("content-length", 0))
        self._is_chunked = "transfer-encoding" in request.headers
        self._reserved = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._reserved:
            self._budget.resize(self._user, self._reserved, 0)

    @property
    def may_be_large(self) -> bool:
        return self._is_chunked or self._declared > _SMALL_BYTES

    async def stream(self) -> AsyncGenerator[bytes, None]:
        self._reserve(self._declared)
        clock = asyncio.get_running_loop().time
        deadline = clock() + WHOLE_SECONDS
        chunks = super().stream()
        size = 0
        while True:
            try:
                async with asyncio.timeout_at(min(deadline, clock() + self._limit.stall_seconds)):
                    chunk = await anext(chunks, None)
            except TimeoutError:
                raise HTTPException(408, "The request body came too slowly.", {"Connection": "close"}) from None
            if chunk is None:
                return
            size += len(chunk)
            self._reserve(size)
            yield chunk

    async def json(self) -> Any:
        body = await self.body()
        try:
            # Unlike the standard parser, this refuses half a character and nesting past 200.
            return from_json(decode(body), allow_inf_nan=False)
        except ValueError as error:
            raise HTTPException(400, f"The body is not valid JSON: {error}.") from None

    def _reserve(self, size: int) -> None:
        if size > self._limit.size:
            raise HTTPException(413, self._limit.too_large)
        if size <= max(self._reserved, _SMALL_BYTES):
            return
        if not self._budget.resize(self._user, self._reserved, size):
            raise HTTPException(503, "Too much is being uploaded just now. Try again shortly.")
        self._reserved = size
