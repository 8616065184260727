"""What a session is told unasked: which problems it has heard of, and the messages themselves."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from tabmate.stores.commit import Commit, Committer
from tabmate.stores.keys import Keys
from tabmate.stores.sessions.store import LIFE_SECONDS

MAX_NOTICES = 100
MAX_NOTIFIED = 2000
MAX_UNREAD = 8
_FIXED = ":fixed"


class Notice(BaseModel, frozen=True):
    version: Literal[1] = 1
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    markdown: str
    problems: list[str]
    """Those that it describes, in order."""


@dataclass(frozen=True)
class Notified:
    """What a session knows of some problems, and how its outbox stands."""

    saving_ms: dict[str, float]
    """Of each problem that it was told of, how large that was."""
    fixed: set[str]
    total: int
    """How many problems it has heard of in all."""
    unread: int
    """Messages in its outbox."""
    left_out: int
    """What the last of those counts, if the outbox is full."""


@dataclass(frozen=True)
class Update:
    notice: Notice
    saving_ms: dict[str, float] = field(default_factory=dict)
    fixed: Collection[str] = ()


class Notices:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys
        self._committer = Committer(redis)

    async def of_session(self, session: str, last: int = MAX_NOTICES) -> list[Notice]:
        """Oldest first."""
        stored = await self._redis.lrange(self._keys.notices(session), -last, -1)
        return [Notice.model_validate_json(notice) for notice in stored]

    async def notified(self, transaction: Pipeline, session: str, problems: Collection[str]) -> Notified:
        """The transaction fails if any of this changes before it is executed."""
        notified, outbox = self._keys.notified(session), self._keys.outbox(session)
        await transaction.watch(notified, outbox)
        async with self._redis.pipeline(transaction=False) as pipe:
            pipe.zmscore(notified, list(problems))
            pipe.zmscore(notified, [id + _FIXED for id in problems])
            pipe.zcard(notified)
            pipe.llen(outbox)
            pipe.hget(self._keys.session(session), "left_out")
            savings, fixes, total, unread, left_out = await pipe.execute()
        return Notified(
            saving_ms={id: saving for id, saving in zip(problems, savings, strict=True) if saving is not None},
            fixed={id for id, mark in zip(problems, fixes, strict=True) if mark is not None},
            total=total,
            unread=unread,
            left_out=int(left_out or 0) if unread > MAX_UNREAD else 0,
        )

    async def add(self, pipe: Pipeline, session: str, update: Update) -> None:
        """Keep a notice, and that the session has heard it."""
        notified, notices = self._keys.notified(session), self._keys.notices(session)
        commands = []
        for id, saving_ms in update.saving_ms.items():
            commands += [["ZADD", notified, str(saving_ms), id], ["ZREM", notified, id + _FIXED]]
        for id in update.fixed:
            commands += [["ZADD", notified, "0", id + _FIXED], ["ZREM", notified, id]]
        commands += [
            ["ZREMRANGEBYRANK", notified, "0", str(-MAX_NOTIFIED - 1)],
            ["RPUSH", notices, update.notice.model_dump_json()],
            ["LTRIM", notices, str(-MAX_NOTICES), "-1"],
            ["EXPIRE", notified, str(LIFE_SECONDS)],
            ["EXPIRE", notices, str(LIFE_SECONDS)],
        ]
        await self._apply(pipe, session, commands)

    async def send(self, pipe: Pipeline, session: str, markdown: str) -> None:
        """Put a message in the outbox, for the session's next poll."""
        outbox = self._keys.outbox(session)
        await self._apply(pipe, session, [["RPUSH", outbox, markdown], ["EXPIRE", outbox, str(LIFE_SECONDS)]])

    async def send_count(self, pipe: Pipeline, session: str, notified: Notified, markdown: str, left_out: int) -> None:
        """For a full outbox: one last line, which counts what was left out and is replaced as that grows."""
        outbox = self._keys.outbox(session)
        put = ["LSET", outbox, "-1", markdown] if notified.unread > MAX_UNREAD else ["RPUSH", outbox, markdown]
        await self._apply(pipe, session, [put, ["HSET", self._keys.session(session), "left_out", str(left_out)]])

    async def _apply(self, pipe: Pipeline, session: str, commands: list[list[str]]) -> None:
        await self._committer.apply(Commit(self._keys.session(session), commands), pipe)
