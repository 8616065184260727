"""Which models end their thinking with a lone `</think>`. Learning it shows the thinking once, so workers share it."""

from contextlib import suppress

from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate.stores.keys import Keys

_KEPT_SECONDS = 30 * 24 * 3600


class LoneTags:
    """Best effort: an answer never fails for it."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys

    async def is_known_of(self, model: str) -> bool:
        with suppress(RedisError):
            return bool(await self._redis.exists(self._keys.lone_think_tag(model)))
        return False

    async def learn(self, model: str) -> None:
        with suppress(RedisError):
            await self._redis.set(self._keys.lone_think_tag(model), "1", ex=_KEPT_SECONDS)

    async def forget(self, model: str) -> None:
        with suppress(RedisError):
            await self._redis.delete(self._keys.lone_think_tag(model))
