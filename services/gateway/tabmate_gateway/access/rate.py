"""`RATE_LIMIT` as a moving window for each user: unlike a fixed one, it admits no double burst at its edge."""

from limits import parse_many
from limits.aio.storage import RedisStorage
from limits.aio.strategies import MovingWindowRateLimiter
from redis.asyncio import Redis

from tabmate.errors import SetupError
from tabmate.stores.keys import Keys


class RateLimit:
    def __init__(self, written: str, redis: Redis, keys: Keys) -> None:
        try:
            (self._rate,) = parse_many(written)
            usable = self._rate.amount > 0
        except ValueError:
            usable = False
        if not usable:
            raise SetupError("RATE_LIMIT must be one rate, such as 60/minute, 10/5 seconds or 1000/day, or off.")
        self.written = written
        # Given a pool, the library ignores the address, so TLS and Sentinel are whatever the gateway's own are.
        pool = redis.connection_pool
        storage = RedisStorage("async+redis://", implementation="redispy", key_prefix=keys.rates, connection_pool=pool)  # type: ignore[arg-type]
        self._window = MovingWindowRateLimiter(storage)

    async def hit(self, user: str) -> float | None:
        """Count a request. If there is no room for it, give the Unix time at which there will be."""
        if await self._window.hit(self._rate, user):
            return None
        return (await self._window.get_window_stats(self._rate, user)).reset_time

    async def left(self, user: str) -> int:
        return (await self._window.get_window_stats(self._rate, user)).remaining
