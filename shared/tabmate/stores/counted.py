"""Which traces a scope has counted, so that one that is sent or analysed twice counts once."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from tabmate.stores.keys import Keys
from tabmate.stores.scopes import SCOPE_SECONDS

Mark = tuple[str, str]
"""A trace's id, with the problem that it was counted into, or with "" for its route."""
Sort = Literal["routes", "problems"]

MARKS_PER_SCOPE = 50_000  # of each sort, so that a flood of healthy traces pushes out no problem's marks


@dataclass
class Marks:
    """Those of a scope's marks that a batch of traces asked about, and what it has changed."""

    scope: str
    present: set[Mark]
    added: list[Mark] = field(default_factory=list)
    removed: list[Mark] = field(default_factory=list)

    def add(self, mark: Mark) -> bool:
        """Whether it is new."""
        if mark in self.present:
            return False
        self.present.add(mark)
        self.added.append(mark)
        return True

    def remove(self, mark: Mark) -> None:
        self.present.remove(mark)
        self.removed.append(mark)


class CountedTraces:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys

    async def load(self, scope: str, marks: Sequence[Mark]) -> Marks:
        groups = self._by_key(scope, marks)
        async with self._redis.pipeline(transaction=False) as pipe:
            for key, group in groups.items():
                pipe.zmscore(key, [_member(mark) for mark in group])
            replies = await pipe.execute()
        present = {
            mark
            for group, times in zip(groups.values(), replies, strict=True)
            for mark, at in zip(group, times, strict=True)
            if at
        }
        return Marks(scope, present)

    async def in_both(self, scopes: Sequence[str], sort: Sort) -> dict[Mark, float]:
        """What a viewer of two scopes would see twice, and when the second counted it: an upload that was exported."""
        if len(scopes) == 1:
            return {}
        first, second = (self._key(scope, sort) for scope in scopes)
        members: Any = await self._redis.zinter({first: 0, second: 1}, withscores=True)
        return {_mark(member): at for member, at in members}

    def save(self, pipe: Pipeline, marks: Marks) -> None:
        for key, group in self._by_key(marks.scope, marks.removed).items():
            pipe.zrem(key, *map(_member, group))
        for key, group in self._by_key(marks.scope, marks.added).items():
            pipe.zadd(key, dict.fromkeys(map(_member, group), time.time()))
            pipe.zremrangebyrank(key, 0, -MARKS_PER_SCOPE - 1)
            pipe.expire(key, SCOPE_SECONDS)

    def _by_key(self, scope: str, marks: Sequence[Mark]) -> dict[str, list[Mark]]:
        groups = {
            self._key(scope, "routes"): [mark for mark in marks if not mark[1]],
            self._key(scope, "problems"): [mark for mark in marks if mark[1]],
        }
        return {key: group for key, group in groups.items() if group}

    def _key(self, scope: str, sort: Sort) -> str:
        return self._keys.scope(scope, f"counted:{sort}")


def _member(mark: Mark) -> str:
    return " ".join(mark)


def _mark(member: bytes) -> Mark:
    trace_id, _, problem_id = member.decode().partition(" ")
    return trace_id, problem_id
