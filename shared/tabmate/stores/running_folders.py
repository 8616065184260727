"""Keeps the workers under one `AGENT_NAME` to one agent folder. Two would answer each other's questions.

A folder is known by its manifest's `id`, so a changed prompt or tool is rolled out beside the old one.
"""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.errors import SetupError
from tabmate.runtime.settings import Settings
from tabmate.runtime.tasks import running
from tabmate.stores.keys import Keys

log = structlog.get_logger()

_LEASE_SECONDS = 3
_RENEWAL_SECONDS = 0.5

# A member is "<worker> <folder id>". Returns another folder's id if one is running, and else renews ARGV[2], if given.
_CLAIM = """
local folder, member, lease = unpack(ARGV)
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
for _, other in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], now, '+inf')) do
  local other_folder = string.match(other, '^%S+ (.*)$')
  if other_folder ~= folder then return other_folder end
end
if member == '' then return nil end
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now)
redis.call('ZADD', KEYS[1], now + lease, member)
redis.call('EXPIRE', KEYS[1], lease)
"""


class RunningFolder:
    """While Redis is away nothing is refused, since every service is meant to start and wait for it."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._keys = Keys(settings.agent_name)
        self._id = load_agent_folder(settings).manifest.id
        self._script = redis.register_script(_CLAIM)

    async def check(self) -> None:
        """Raise SetupError if workers run another folder."""
        await self._refuse_another(member="")

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """The same, and keep other folders out until the block ends."""
        member = f"{uuid.uuid4().hex} {self._id}"
        await self._refuse_another(member)
        try:
            async with running(self._keep_renewing(member)):
                yield
        finally:
            with suppress(RedisError, TimeoutError):
                async with asyncio.timeout(1):
                    await self._redis.zrem(self._keys.agent_folders, member)

    async def _refuse_another(self, member: str) -> None:
        # The other may have been killed a moment ago, and then its lease runs out.
        give_up = time.monotonic() + _LEASE_SECONDS
        while other := await self._claim(member):
            if time.monotonic() > give_up:
                raise SetupError(self._conflict(other))
            await asyncio.sleep(_RENEWAL_SECONDS)

    async def _keep_renewing(self, member: str) -> None:
        reported = None
        while True:
            await asyncio.sleep(_RENEWAL_SECONDS)
            other = await self._claim(member)
            if other and other != reported:  # both began while Redis was away, so either may be the right one
                log.error(self._conflict(other))
                reported = other

    async def _claim(self, member: str) -> str | None:
        try:
            other = await self._script([self._keys.agent_folders], [self._id, member, _LEASE_SECONDS])
        except RedisError:
            return None
        return other.decode() if other else None

    def _conflict(self, other: str) -> str:
        return (
            f"Another agent folder is running on this Redis under AGENT_NAME={self._keys.prefix}, and each would "
            f"answer the other's questions. Its manifest has the id {other}, and this one has {self._id}. "
            "Give this one an AGENT_NAME of its own in .env, or stop the other first."
        )
