"""What one user may spend. The counts are in Redis, so they hold across gateways."""

import math
import time
from datetime import datetime
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field
from redis.asyncio import Redis

from tabmate.analysis.wording import counted
from tabmate.errors import OverLimit
from tabmate.runtime.settings import Settings
from tabmate.stores.keys import Keys
from tabmate.stores.sessions.store import MAX_SESSIONS
from tabmate.stores.usage import next_reset, tokens_today

if TYPE_CHECKING:
    from tabmate_gateway.access.rate import RateLimit

# The defaults with sign-in: far above what a person at a keyboard reaches, and well below a runaway script.
RATE_LIMIT = "60/minute"
DAILY_TOKEN_BUDGET = 2_000_000
MAX_RUNNING_JOBS = 8
SESSIONS_PER_USER = 200


class Usage(BaseModel):
    """A limit that is switched off is null."""

    user: str
    tokens_today: int
    daily_token_budget: int | None
    resets_at: datetime = Field(description="When `tokens_today` starts again from zero.")
    rate_limit: str | None
    requests_left: int | None = Field(description="How many requests the rate limit would admit now.")
    max_running_jobs: int | None


class Limits:
    def __init__(self, settings: Settings, redis: Redis, keys: Keys) -> None:
        def chosen(value: int | None, default: int) -> int:
            if value is not None:
                return value
            return default if settings.sign_in else 0

        self._redis, self._keys = redis, keys
        self._budget = chosen(settings.daily_token_budget, DAILY_TOKEN_BUDGET)
        self.running_cap = chosen(settings.max_running_jobs, MAX_RUNNING_JOBS)
        """For the bus, which counts a user's jobs in the step that submits one. 0 is no cap."""
        # With no cap on jobs, one user may stand for a whole team.
        self.max_sessions = max(SESSIONS_PER_USER, 2 * self.running_cap) if self.running_cap else MAX_SESSIONS
        self._rate: RateLimit | None = None
        written = settings.rate_limit or (RATE_LIMIT if settings.sign_in else "off")
        if written.lower() not in ("0", "off"):
            from tabmate_gateway.access import rate  # its library is slow to import

            self._rate = rate.RateLimit(written, redis, keys)

    async def admit(self, user: str) -> None:
        """Count one request that costs a model call, or raise OverLimit. What it refuses is not counted."""
        if self._budget and await tokens_today(self._redis, self._keys, user) >= self._budget:
            wait = _seconds_until(next_reset().timestamp())
            raise OverLimit(
                f"You have used today's budget of {self._budget:,} tokens. It starts again in {_in_words(wait)}.",
                retry_after=wait,
            )
        if not self._rate:
            return
        opens_at = await self._rate.hit(user)
        if opens_at:
            wait = _seconds_until(opens_at)
            raise OverLimit(
                f"You have reached the request limit of {self._rate.written}. Try again in {_in_words(wait)}.",
                retry_after=wait,
            )

    async def usage(self, user: str) -> Usage:
        return Usage(
            user=user,
            tokens_today=await tokens_today(self._redis, self._keys, user),
            daily_token_budget=self._budget or None,
            resets_at=next_reset(),
            rate_limit=self._rate.written if self._rate else None,
            requests_left=await self._rate.left(user) if self._rate else None,
            max_running_jobs=self.running_cap or None,
        )


def _seconds_until(moment: float) -> int:
    return max(1, math.ceil(moment - time.time()))


def _in_words(seconds: int) -> str:
    if seconds > 5400:
        size, unit = 3600, "hour"
    elif seconds > 90:
        size, unit = 60, "minute"
    else:
        size, unit = 1, "second"
    count = math.ceil(seconds / size)
    return counted(count, unit)
