"""Which models end their thinking with a lone `</think>`. Learning it shows the thinking once, so workers share it."""

import time
from contextlib import suppress

from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate.stores.keys import Keys

_KEPT_SECONDS = 30 * 24 * 3600
_TRUSTED_SECONDS = 1


class LoneTags:
    """Best effort: an answer never fails for it."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys
        self._absent_until: dict[str, float] = {}

    async def is_known_of(self, model: str) -> bool:
        """Few models have it, so a busy worker asks about the others only once a second."""
        if time.monotonic() < self._absent_until.get(model, 0):
            return False
        with suppress(RedisError):
            if await self._redis.exists(self._keys.lone_think_tag(model)):
                return True
            self._absent_until[model] = time.monotonic() + _TRUSTED_SECONDS
        return False

    async def learn(self, model: str) -> None:
        with suppress(RedisError):
            await self._redis.set(self._keys.lone_think_tag(model), "1", ex=_KEPT_SECONDS)
        self._absent_until.pop(model, None)

    async def forget(self, model: str) -> None:
        with suppress(RedisError):
            await self._redis.delete(self._keys.lone_think_tag(model))
