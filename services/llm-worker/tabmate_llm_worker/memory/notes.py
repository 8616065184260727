"""What happened to a user's memory during an answer. It is in Redis, since after a crash another worker ends it."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from redis.asyncio import Redis

from tabmate.jobs.questions import Question
from tabmate.stores.deleting import Deleter
from tabmate.stores.keys import Keys

_KEPT = 24 * 3600


@dataclass(frozen=True)
class Notes:
    may_be_remembered: bool
    given: list[str]
    """The ids of the memories that the tool gave the model."""


class AnswerNotes:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis = redis
        self._keys = keys
        self._deleter = Deleter(redis, keys)

    async def keep_out(self, user: str, exchange: str) -> None:
        await self._deleter.run(["SET", self._keys.memories(user, f"kept-out:{exchange}"), "1", "EX", str(_KEPT)])

    async def given(self, user: str, exchange: str, ids: Collection[str]) -> None:
        key = self._keys.memories(user, f"given:{exchange}")
        writes = self._redis.pipeline()
        writes.append(key, " ".join(ids) + " ")
        writes.expire(key, _KEPT)
        await writes.execute()

    async def deletion(self, user: str) -> None:
        """The key's age says how long ago it was, so no two clocks need to agree."""
        await self._deleter.delete(["SET", self._keys.memories(user, "deleted"), "1", "EX", str(Question.seconds)])

    async def read(self, user: str, exchange: str, began: float | None) -> Notes:
        """An answer that `began` before a deletion is not remembered: it may have repeated what was deleted."""
        parts = f"kept-out:{exchange}", f"given:{exchange}", "deleted"
        kept_out, given, deleted = await self._redis.mget([self._keys.memories(user, part) for part in parts])
        if kept_out or (deleted and began is not None and await self._deleted_since(user, began)):
            return Notes(may_be_remembered=False, given=[])
        return Notes(may_be_remembered=True, given=given.decode().split() if isinstance(given, bytes) else [])

    async def _deleted_since(self, user: str, began: float) -> bool:
        milliseconds_left: int = await self._redis.pttl(self._keys.memories(user, "deleted"))
        seconds_ago = Question.seconds - milliseconds_left / 1000
        return seconds_ago < time.monotonic() - began
