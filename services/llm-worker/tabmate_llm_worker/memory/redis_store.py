"""Memories in Redis: for each user, two sorted sets that order them and two hashes that hold them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from itertools import chain
from typing import Any, NamedTuple

import orjson
from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate.errors import Unavailable
from tabmate.stores.keys import Keys
from tabmate_llm_worker.memory.store import Bounds, Record

_FORMAT = "v1"


class _UserKeys(NamedTuple):
    order: str
    exchanges: str
    records: str
    vectors: str


class RedisStore:
    def __init__(self, redis: Redis, keys: Keys, bounds: Bounds) -> None:
        self._redis, self._keys, self._bounds = redis, keys, bounds
        self._add = redis.register_script((files(__package__) / "add.lua").read_bytes())
        self._set_vectors = redis.register_script((files(__package__) / "set_vectors.lua").read_bytes())

    async def add(self, user: str, records: Sequence[Record]) -> list[int]:
        bounds = self._bounds
        args: list[Any] = [bounds.cap, bounds.low_water, int(bounds.retention.total_seconds() * 1000)]
        for record in records:
            body = orjson.dumps({"kind": record.kind, "text": record.text, "source": record.source})
            args += [record.id, record.kind, body, record.vector]
        with self._using(user) as keys:
            times: list[int] | None = await self._add(keys, args)
        if not times:
            raise bounds.full()
        return times

    async def ids(self, user: str, after: int = 0) -> tuple[int, list[str]]:
        with self._using(user) as keys:
            reads = self._redis.pipeline()
            reads.zcard(keys.order)
            reads.zrangebyscore(keys.order, f"({after}", "+inf")
            count, ids = await reads.execute()
        return count, [id.decode() for id in ids]

    async def get(self, user: str, ids: Sequence[str]) -> list[Record]:
        if not ids:
            return []
        with self._using(user) as keys:
            reads = self._redis.pipeline()
            reads.hmget(keys.records, ids)
            reads.hmget(keys.vectors, ids)
            reads.zmscore(keys.order, list(ids))
            rows = zip(ids, *await reads.execute(), strict=True)
        return [
            Record(id, **orjson.loads(body), vector=vector or b"", at=int(at))
            for id, body, vector, at in rows
            if body and at
        ]

    async def page(self, user: str, limit: int, before: int | None) -> list[Record]:
        with self._using(user) as keys:
            newest = "+inf" if before is None else f"({before}"
            ids: Any = await self._redis.zrevrangebyscore(keys.order, newest, "-inf", start=0, num=limit)
        return await self.get(user, [id.decode() for id in ids])

    async def set_vectors(self, user: str, vectors: Mapping[str, bytes]) -> None:
        with self._using(user) as keys:
            await self._set_vectors([keys.vectors], list(chain.from_iterable(vectors.items())))

    async def remove(self, user: str, ids: Sequence[str]) -> None:
        with self._using(user) as keys:
            writes = self._redis.pipeline()
            writes.zrem(keys.order, *ids)
            writes.zrem(keys.exchanges, *ids)
            writes.hdel(keys.records, *ids)
            writes.hdel(keys.vectors, *ids)
            await writes.execute()

    async def clear(self, user: str) -> None:
        with self._using(user) as keys:
            await self._redis.unlink(*keys)

    @contextmanager
    def _using(self, user: str) -> Iterator[_UserKeys]:
        try:
            yield _UserKeys(*(self._keys.memories(user, f"{_FORMAT}:{part}") for part in _UserKeys._fields))
        except RedisError as error:
            raise Unavailable("The memory store is not answering.") from error
