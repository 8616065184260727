"""What users have deleted, and an llm-worker has yet to follow up.

It is stored, and is no job, so that deleting a chat needs neither a worker nor room in Redis.
"""

from typing import Any, Literal

from pydantic import BaseModel
from redis.asyncio import Redis

from tabmate.stores.deleting import Command, Deleter
from tabmate.stores.keys import Keys

# With memory switched off, nobody follows them up until it is on again.
_MOST = 20_000
_LIFE_SECONDS = 365 * 24 * 3600


class Deletion(BaseModel, frozen=True):
    version: Literal[1] = 1
    user: str
    of: Literal["chat", "words"]
    """A whole chat, whose memories must go. Or words, which must leave the running answer's turn once it is stored."""
    session: str
    running: str = ""
    """The id of the answer that was being written. The deletion is not done before it has ended."""
    turns: list[str] = []
    """The ids of the chat's turns, which are also those of their exchanges."""
    words: list[int] = []
    """As hashes."""


class ToForget:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys, self._key = redis, keys, keys.to_forget
        self._deleter = Deleter(redis, keys)

    def adding(self, deletion: Deletion) -> list[Command]:
        return [
            ["ZREMRANGEBYRANK", self._key, str(_MOST), "-1"],
            ["ZADD", self._key, "0", _member(deletion)],
            ["EXPIRE", self._key, str(_LIFE_SECONDS)],
        ]

    async def of_user(self, user: str) -> list[Deletion]:
        members: Any = await self._redis.zrangebylex(self._key, f"[{user} ", f"({user}!")
        return [Deletion.model_validate_json(member.partition(b" ")[2]) for member in members]

    async def users(self) -> set[str]:
        members: Any = await self._redis.zrange(self._key, 0, -1)
        return {member.partition(b" ")[0].decode() for member in members}

    async def done(self, deletion: Deletion) -> None:
        await self._deleter.delete(["ZREM", self._key, _member(deletion)], ending_log(self._keys, deletion.running))


def ending_log(keys: Keys, answer: str) -> Command:
    """An ended answer's log holds its text for up to ten minutes. This leaves a reader just the time to finish."""
    return ["EXPIRE", keys.log(answer), "10", "LT"]


def _member(deletion: Deletion) -> str:
    """Members sort by their text, so those of one user lie together. No user id holds a space."""
    return f"{deletion.user} {deletion.model_dump_json()}"
