"""What each user has spent. The llm-worker adds to it. The gateway holds it to a budget, and reports it."""

from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from pydantic import BaseModel, Field
from redis.asyncio import Redis

from tabmate.jobs.questions import Asker
from tabmate.stores.keys import Keys

KEPT_DAYS = 90
_KEPT_SECONDS = KEPT_DAYS * 24 * 3600


class DailyUsage(BaseModel):
    """One user's day. A day's hash holds each value under the field `<user> <name>`."""

    day: date = Field(description="In UTC.")
    user: str
    name: str = ""
    email: str | None = None
    questions: int = 0
    tokens: int = 0
    tool_calls: int = 0


async def record_usage(redis: Redis, keys: Keys, user: str, tokens: int) -> None:
    if tokens <= 0:
        return
    budget_key = _budget_key(keys, user)
    day_key = keys.daily_usage(_today())
    async with redis.pipeline() as pipe:
        pipe.incrby(budget_key, tokens)
        pipe.expire(budget_key, timedelta(days=2))
        pipe.hincrby(day_key, f"{user} tokens", tokens)
        pipe.expire(day_key, _KEPT_SECONDS)
        await pipe.execute()


def question_commands(keys: Keys, user: str, asker: Asker, tool_calls: int) -> list[list[str]]:
    """For the commit at an answer's end, so that a question counts once however many attempts it took."""
    key = keys.daily_usage(_today())
    commands = [["HINCRBY", key, f"{user} questions", "1"]]
    if tool_calls:
        commands.append(["HINCRBY", key, f"{user} tool_calls", str(tool_calls)])
    if asker.name:
        commands.append(["HSET", key, f"{user} name", asker.name])
    if asker.email:
        commands.append(["HSET", key, f"{user} email", asker.email])
    return [*commands, ["EXPIRE", key, str(_KEPT_SECONDS)]]


async def tokens_today(redis: Redis, keys: Keys, user: str) -> int:
    return int(await redis.get(_budget_key(keys, user)) or 0)


async def team_usage(redis: Redis, keys: Keys, days: int) -> list[DailyUsage]:
    """The newest day first, and within a day the most tokens first."""
    today = _today()
    dates = [today - timedelta(days=back) for back in range(days)]
    async with redis.pipeline(transaction=False) as pipe:
        for day in dates:
            pipe.hgetall(keys.daily_usage(day))
        stored = await pipe.execute()
    return [usage for day, fields in zip(dates, stored, strict=True) for usage in _users_of(day, fields)]


def next_reset() -> datetime:
    return datetime.combine(_today() + timedelta(days=1), time.min, UTC)


def _users_of(day: date, fields: dict[bytes, bytes]) -> list[DailyUsage]:
    by_user: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for field, value in fields.items():
        user, _, name = field.decode().rpartition(" ")
        by_user[user][name] = value.decode()
    users = [DailyUsage(day=day, user=user, **values) for user, values in by_user.items()]
    return sorted(users, key=lambda usage: (-usage.tokens, usage.user))


def _today() -> date:
    """Days are UTC's, so that every process agrees on when one ends."""
    return datetime.now(UTC).date()


def _budget_key(keys: Keys, user: str) -> str:
    return keys.usage(user, f"v1:tokens:{_today()}")
