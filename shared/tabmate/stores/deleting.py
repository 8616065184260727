"""Deleting works on a full Redis, and reaches its append-only file."""

import asyncio
import math
from collections.abc import Callable, Sequence
from time import monotonic

import orjson
import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError, ResponseError

from tabmate.stores.keys import Keys

log = structlog.get_logger()

Command = Sequence[str]

_LOOK_SECONDS = 15
_HOUR = 3600
# Exports may never stop. So for their sake it is rewritten once a minute, and a large file for this share of the time.
_LOOKS_BETWEEN_UPLOADS, _SHARE_OF_TIME = 4, 0.05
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


async def keep_rewriting(
    redis: Redis, keys: Keys, last_upload: Callable[[], float], every: float = _LOOK_SECONDS
) -> None:
    """Rewrite the append-only file after each deletion, after uploads, and hourly for what has expired.

    By itself Redis does so only when the file has doubled. Until then the file holds all that was ever written, and so
    each trace and recording as it came, before it was masked. `last_upload` says when one last came, by `monotonic`.
    """
    rewritten = -math.inf
    while True:
        await asyncio.sleep(every)
        try:
            age = monotonic() - rewritten
            is_due = age >= _HOUR or await redis.exists(keys.deleted_lately)
            if not is_due and last_upload() + _REWRITING_SECONDS > rewritten:
                took = (await redis.info("persistence")).get("aof_last_rewrite_time_sec", 0)
                is_due = age >= max(_LOOKS_BETWEEN_UPLOADS * every, took / _SHARE_OF_TIME)
            if is_due:
                await redis.bgrewriteaof()
                rewritten = monotonic()
        except ResponseError as error:
            if "in progress" not in str(error):  # then another gateway asked for it
                log.warning("Redis refuses to rewrite its append-only file.", reason=str(error))
        except RedisError:
            continue
