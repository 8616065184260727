"""The tokens that each user has spent today: the llm-worker adds to them, the gateway holds them to a budget."""

from datetime import UTC, datetime, time, timedelta

from redis.asyncio import Redis

from tabmate.stores.keys import Keys


async def record_usage(redis: Redis, keys: Keys, user: str, tokens: int) -> None:
    if tokens > 0:
        key, both = _today(keys, user), redis.pipeline()
        both.incrby(key, tokens)
        both.expire(key, timedelta(days=2))
        await both.execute()


async def tokens_today(redis: Redis, keys: Keys, user: str) -> int:
    return int(await redis.get(_today(keys, user)) or 0)


def next_reset() -> datetime:
    """Days are UTC's, so that every process agrees on when one ends."""
    return datetime.combine(datetime.now(UTC).date() + timedelta(days=1), time.min, UTC)


def _today(keys: Keys, user: str) -> str:
    return keys.usage(user, f"v1:tokens:{datetime.now(UTC).date()}")
