"""Memories in Postgres, in a schema of Tabmate's own.

A pooler in transaction mode, such as Supabase's, may hand each transaction to another server connection. So nothing
here outlives a transaction: no named statement, no session lock, no setting.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from importlib.resources import files
from typing import Any, Self

import asyncpg  # type: ignore[import-untyped]
import structlog

from tabmate.errors import TabmateError, Unavailable
from tabmate_llm_worker.memory.store import Bounds, Origin, Record, from_datetime, to_datetime
from tabmate_llm_worker.search.reasons import reason

log = structlog.get_logger()

_MIGRATIONS = 2
_VERSION = 1  # raised only by a migration that older releases cannot work with
_CONNECTIONS = 5
_TIMEOUT = 10

_MINE = "agent = $1 AND user_id = $2"
_COLUMNS = "id, kind, text, source, vector, created_at, session, given"
_RECORDS = f"SELECT {_COLUMNS} FROM tabmate.memories WHERE {_MINE}"
_LOCK = "SELECT pg_advisory_xact_lock(hashtextextended($1, 0))"
_INSERT = f"INSERT INTO tabmate.memories (agent, user_id, {_COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"
_TOTALS = f"""
    SELECT count(*) AS count,
           count(*) FILTER (WHERE kind = 'fact') AS facts,
           coalesce(sum(octet_length(text)), 0) AS bytes,
           coalesce(sum(octet_length(text)) FILTER (WHERE kind = 'fact'), 0) AS fact_bytes,
           greatest(clock_timestamp(), max(created_at)) AS last
    FROM tabmate.memories WHERE {_MINE}"""
_EVICT = f"""
    DELETE FROM tabmate.memories WHERE {_MINE} AND id = ANY(ARRAY(
        SELECT id FROM (
            SELECT id, row_number() OVER oldest AS place,
                   sum(octet_length(text)) OVER oldest - octet_length(text) AS bytes_before
            FROM tabmate.memories WHERE {_MINE} AND kind = 'exchange' WINDOW oldest AS (ORDER BY created_at)
        ) AS exchanges WHERE place <= $3 OR bytes_before < $4))"""


class PostgresStore:
    """Connects on first use, and again after any failure."""

    def __init__(self, url: str, agent: str, bounds: Bounds) -> None:
        self._url = url
        self._agent = agent
        self._bounds = bounds
        self._migrated = False

    async def __aenter__(self) -> Self:
        self._pool = await asyncpg.create_pool(
            self._url,
            min_size=0,
            max_size=_CONNECTIONS,
            timeout=_TIMEOUT,
            command_timeout=_TIMEOUT,
            statement_cache_size=0,
            reset=_nothing_to_reset,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        self._pool.terminate()

    async def add(self, user: str, records: Sequence[Record]) -> list[int]:
        me = (self._agent, user)
        async with self._connection() as db, db.transaction():
            await db.execute(_LOCK, f"tabmate {me}")  # so that a user's records are committed in their order
            rows = await db.fetch(f"{_RECORDS} AND id = ANY($3)", *me, [record.id for record in records])
            times = {row["id"]: row["created_at"] for row in rows}
            new = [record for record in records if record.id not in times]
            held = await db.fetchrow(_TOTALS, *me)

            facts = [record for record in new if record.kind == "fact"]
            too_many = held["facts"] + len(facts) > self._bounds.count
            too_large = held["fact_bytes"] + _bytes(facts) > self._bounds.bytes
            if facts and (too_many or too_large):
                raise self._bounds.full()

            times |= {record.id: held["last"] + timedelta(microseconds=n) for n, record in enumerate(new, 1)}
            await db.executemany(_INSERT, [(*me, *_row(record, times[record.id])) for record in new])
            excess = self._excess(held["count"] + len(new), held["bytes"], _bytes(new))
            if any(excess):
                await db.execute(_EVICT, *me, *excess)
        return [from_datetime(times[record.id]) for record in records]

    async def ids(self, user: str, after: int = 0) -> tuple[int, list[str]]:
        [(count, ids)] = await self._run(
            f"""SELECT (SELECT count(*) FROM tabmate.memories WHERE {_MINE}),
                ARRAY(SELECT id FROM tabmate.memories WHERE {_MINE} AND created_at > $3 ORDER BY created_at, id)""",
            user,
            to_datetime(after),
        )
        return count, ids

    async def get(self, user: str, ids: Sequence[str]) -> list[Record]:
        if not ids:
            return []
        found = {row["id"]: _record(row) for row in await self._run(f"{_RECORDS} AND id = ANY($3)", user, ids)}
        return [found[id] for id in ids if id in found]

    async def page(self, user: str, limit: int, before: int | None) -> list[Record]:
        query = f"{_RECORDS} AND created_at < coalesce($3::timestamptz, 'infinity') ORDER BY created_at DESC LIMIT $4"
        rows = await self._run(query, user, None if before is None else to_datetime(before), limit)
        return [_record(row) for row in rows]

    async def set_vectors(self, user: str, vectors: Mapping[str, bytes]) -> None:
        query = f"""UPDATE tabmate.memories SET vector = ($4::bytea[])[array_position($3, id)]
                    WHERE {_MINE} AND id = ANY($3::text[])"""
        await self._run(query, user, list(vectors), list(vectors.values()))

    async def remove(self, user: str, ids: Sequence[str]) -> None:
        await self._run(f"DELETE FROM tabmate.memories WHERE {_MINE} AND id = ANY($3)", user, ids)

    async def clear(self, user: str) -> None:
        await self._run(f"DELETE FROM tabmate.memories WHERE {_MINE}", user)

    async def keep_expiring(self) -> None:
        """What Redis does by itself. Its first round also sets up the schema, or says at start-up what is wrong."""
        while True:
            try:
                await self._run(
                    """DELETE FROM tabmate.memories WHERE agent = $1 AND user_id IN (
                       SELECT user_id FROM tabmate.memories WHERE agent = $1
                       GROUP BY user_id HAVING max(stored_at) < now() - $2::interval)""",
                    self._bounds.retention,
                )
            except Unavailable as error:
                log.warning("The database of MEMORY_DATABASE_URL cannot be used.", reason=reason(error))
            await asyncio.sleep(min(self._bounds.retention, timedelta(hours=1)).total_seconds())

    def _excess(self, count: int, held_bytes: int, new_bytes: int) -> tuple[int, int]:
        """How many exchanges, and how many bytes of them, have to leave."""
        bounds = self._bounds
        excess_count = count - bounds.low_count if count > bounds.count else 0
        if held_bytes > bounds.bytes:  # whoever stored more before there was a bound keeps that much
            return excess_count, new_bytes
        total = held_bytes + new_bytes
        return excess_count, total - bounds.low_bytes if total > bounds.bytes else 0

    async def _run(self, query: str, *args: object) -> list[Any]:
        async with self._connection() as db:
            rows: list[Any] = await db.fetch(query, self._agent, *args)
            return rows

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Any]:
        try:
            async with self._pool.acquire(timeout=_TIMEOUT) as db:
                try:
                    if not self._migrated:
                        await _migrate(db)
                        self._migrated = True
                    yield db
                except (asyncio.CancelledError, TimeoutError):
                    db.terminate()  # or the pool would wait on a server that may be hanging
                    raise
        except TabmateError:
            raise
        except Exception as error:  # asyncpg's errors have no common base, and include OSError and ValueError
            self._migrated = False  # it may come back as an empty database
            raise Unavailable("The memory store is not answering.") from error


async def _migrate(db: Any) -> None:
    async with db.transaction():
        await db.execute(_LOCK, "tabmate schema")
        # Asked first, since even IF NOT EXISTS needs the right to create a schema.
        if not await db.fetchval("SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'tabmate')"):
            await db.execute("CREATE SCHEMA tabmate; REVOKE ALL ON SCHEMA tabmate FROM PUBLIC")
        for step in range(await _migrations_done(db) + 1, _MIGRATIONS + 1):
            await db.execute((files(__package__) / "migrations" / f"{step}.sql").read_text())
            await db.execute("UPDATE tabmate.version SET version = $1", _VERSION)


async def _migrations_done(db: Any) -> int:
    if not await db.fetchval(
        "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'tabmate' AND tablename = 'version')"
    ):
        return 0
    row = await db.fetchrow("SELECT * FROM tabmate.version")
    if row["version"] > _VERSION:
        raise Unavailable("The memory database was set up by a newer Tabmate. Upgrade this one.")
    done: int = row.get("migrations", 1)
    return done


async def _nothing_to_reset(_db: Any) -> None:
    """Saves the round trip with which the pool would clear a session's state."""


def _bytes(records: Sequence[Record]) -> int:
    return sum(len(record.text.encode()) for record in records)


def _row(record: Record, created_at: datetime) -> tuple[object, ...]:
    origin = (record.origin.session, record.origin.given) if record.origin else (None, None)
    return record.id, record.kind, record.text, record.source, record.vector, created_at, *origin


def _record(row: Any) -> Record:
    origin = None if row["given"] is None else Origin(row["session"], tuple(row["given"]))
    at = from_datetime(row["created_at"])
    return Record(row["id"], row["kind"], row["text"], row["source"], row["vector"], at, origin)
