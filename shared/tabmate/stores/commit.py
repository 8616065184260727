"""A write that a store describes. The bus applies it as it ends a job, or a store applies it at once."""

from dataclasses import dataclass
from importlib.resources import files

import orjson
from redis.asyncio import Redis

COMMIT_LUA = (files(__package__) / "commit.lua").read_text("utf-8")
"""Defines `apply_commit` for a script."""

_APPLY_ONE = """
local failure = apply_commit(cjson.decode(ARGV[1]))
return failure and redis.error_reply(failure)
"""


@dataclass(frozen=True)
class Commit:
    """Redis commands that run in one step if a key still exists, so that a late write cannot undo a deletion."""

    if_exists: str
    commands: list[list[str]]


class Committer:
    def __init__(self, redis: Redis) -> None:
        self._script = redis.register_script(COMMIT_LUA + _APPLY_ONE)

    async def apply(self, commit: Commit, pipe: Redis | None = None) -> None:
        """Apply it now, or as a part of `pipe`."""
        await self._script([commit.if_exists], [orjson.dumps(commit)], pipe)
