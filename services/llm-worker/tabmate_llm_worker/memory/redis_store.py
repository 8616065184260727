"""Memories in Redis: for each user, two sorted sets that order them and hashes that hold them.

Each Lua script is called by the one method of its name.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from itertools import chain
from typing import Any, NamedTuple

import orjson
from redis.asyncio import Redis
from redis.commands.core import AsyncScript
from redis.exceptions import OutOfMemoryError, RedisError

from tabmate.errors import Unavailable
from tabmate.stores.deleting import Deleter
from tabmate.stores.keys import Keys
from tabmate_llm_worker.memory.store import Bounds, Origin, Record

_FORMAT = "v1"


class _UserKeys(NamedTuple):
    order: str
    exchanges: str
    records: str
    vectors: str
    origins: str
    sizes: str


class RedisStore:
    def __init__(self, redis: Redis, keys: Keys, bounds: Bounds) -> None:
        self._redis = redis
        self._keys = keys
        self._bounds = bounds
        self._deleter = Deleter(redis, keys)
        self._add = _script(redis, "add")
        self._ids = _script(redis, "ids")
        self._get = _script(redis, "get")
        self._set_vectors = _script(redis, "set_vectors")

    async def add(self, user: str, records: Sequence[Record]) -> list[int]:
        bounds = self._bounds
        retention_ms = int(bounds.retention.total_seconds() * 1000)
        args: list[int | str | bytes] = [bounds.count, bounds.low_count, bounds.bytes, bounds.low_bytes, retention_ms]
        for record in records:
            body = orjson.dumps({"kind": record.kind, "text": record.text, "source": record.source})
            origin = orjson.dumps(record.origin) if record.origin else b""
            args += [record.id, record.kind, body, record.vector, origin]
        with self._using(user) as keys:
            times: list[int] | None = await self._add(keys, args)
        if not times:
            raise bounds.full()
        return times

    async def ids(self, user: str, after: int = 0) -> tuple[int, list[str]]:
        with self._using(user) as keys:
            count, ids = await self._ids([keys.order], [after])
        return count, [id.decode() for id in ids]

    async def get(self, user: str, ids: Sequence[str]) -> list[Record]:
        if not ids:
            return []
        with self._using(user) as keys:
            rows = await self._get(keys, ids)
        return [_record(*row) for row in rows]

    async def page(self, user: str, limit: int, before: int | None) -> list[Record]:
        newest = "+inf" if before is None else f"({before}"
        with self._using(user) as keys:
            ids: Any = await self._redis.zrevrangebyscore(keys.order, newest, "-inf", start=0, num=limit)
        return await self.get(user, [id.decode() for id in ids])

    async def set_vectors(self, user: str, vectors: Mapping[str, bytes]) -> None:
        with self._using(user) as keys:
            await self._set_vectors([keys.vectors], list(chain.from_iterable(vectors.items())))

    async def remove(self, user: str, ids: Sequence[str]) -> None:
        with self._using(user) as keys:
            removals = [["ZREM", keys.order], ["ZREM", keys.exchanges]]
            removals += [["HDEL", keys.records], ["HDEL", keys.vectors], ["HDEL", keys.origins]]
            # Without the sizes, the next write counts again.
            await self._deleter.run(["DEL", keys.sizes], *([*removal, id] for id in ids for removal in removals))

    async def clear(self, user: str) -> None:
        with self._using(user) as keys:
            await self._redis.unlink(*keys)

    @contextmanager
    def _using(self, user: str) -> Iterator[_UserKeys]:
        try:
            yield _UserKeys(*(self._keys.memories(user, f"{_FORMAT}:{part}") for part in _UserKeys._fields))
        except OutOfMemoryError as error:
            raise Unavailable("The memory store is full.") from error
        except RedisError as error:
            raise Unavailable("The memory store is not answering.") from error


def _script(redis: Redis, name: str) -> AsyncScript:
    return redis.register_script((files(__package__) / "lua" / f"{name}.lua").read_bytes())


def _record(id: bytes, at: int, body: bytes, vector: bytes, origin: bytes) -> Record:
    fields = orjson.loads(body)
    return Record(id.decode(), fields["kind"], fields["text"], fields["source"], vector, at, _origin(origin))


def _origin(stored: bytes) -> Origin | None:
    if not stored:
        return None
    fields = orjson.loads(stored)
    return Origin(fields["session"], tuple(fields["given"]))
