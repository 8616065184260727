"""Whether the model provider is failing, as the llm-workers last found it."""

import time
from contextlib import suppress

from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate.stores.keys import Keys

_FAILURE_SECONDS = 600
_CLEAR_EVERY_SECONDS = 5


class ProviderHealth:
    """Recording is best effort: an answer never fails for it."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis = redis
        self._key = keys.provider_failure
        self._next_clearing = 0.0

    async def failure(self) -> str:
        """Why the last call failed, or nothing if it worked."""
        sentence = await self._redis.get(self._key)
        return sentence.decode() if isinstance(sentence, bytes) else ""

    async def record_failure(self, sentence: str) -> None:
        self._next_clearing = 0
        with suppress(RedisError):
            await self._redis.set(self._key, sentence, ex=_FAILURE_SECONDS)

    async def record_success(self) -> None:
        """Another worker may have recorded a failure, but a write for each reply would be a waste."""
        if time.monotonic() < self._next_clearing:
            return
        self._next_clearing = time.monotonic() + _CLEAR_EVERY_SECONDS
        with suppress(RedisError):
            await self._redis.delete(self._key)
