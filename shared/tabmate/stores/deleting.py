"""Deleting works on a full Redis, and reaches its append-only file."""

import asyncio
from collections.abc import Sequence

import orjson
import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError, ResponseError

from tabmate.stores.keys import Keys

log = structlog.get_logger()

Command = Sequence[str]

_LOOK_SECONDS = 15
_HOUR = 3600
# A job's log, which may quote what was deleted, outlives the job by a minute.
_REWRITING_SECONDS = 60 + 2 * _LOOK_SECONDS

# A full Redis refuses MULTI, even one that only deletes.
_RUN_ALL = """#!lua flags=allow-oom
for _, command in ipairs(cjson.decode(ARGV[1])) do redis.call(unpack(command)) end
"""


class Deleter:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._keys = keys
        self._script = redis.register_script(_RUN_ALL)

    async def delete(self, *commands: Command) -> None:
        """Run the commands of a deletion in one step, and ask for the append-only file to be rewritten."""
        await self.run(*commands, ["SET", self._keys.deleted_lately, "1", "EX", str(_REWRITING_SECONDS)])

    async def run(self, *commands: Command) -> None:
        """Run commands in one step, even if Redis is full."""
        await self._script(args=[orjson.dumps(commands)])


async def keep_rewriting(redis: Redis, keys: Keys, every: float = _LOOK_SECONDS) -> None:
    """Rewrite the append-only file after each deletion, and hourly for what has expired.

    By itself Redis does so only when the file has doubled. Until then the file holds all that was ever written.
    """
    clock = asyncio.get_running_loop().time
    due = clock()
    while True:
        await asyncio.sleep(every)
        try:
            if clock() >= due or await redis.exists(keys.deleted_lately):
                await redis.bgrewriteaof()
                due = clock() + _HOUR
        except ResponseError as error:
            if "in progress" not in str(error):  # then another gateway asked for it
                log.warning("Redis refuses to rewrite its append-only file.", reason=str(error))
        except RedisError:
            continue
