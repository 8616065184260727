"""SQLite, through `sqlite3`, or through aiosqlite under SQLAlchemy."""

import itertools
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from tabmate_probe.auto.explain.sessions import TIMEOUT_MS, Step, Table, listed, tables_from, text_of
from tabmate_probe.auto.queries import Query

# An automatic index is built anew for each run, from every row.
_SCAN = re.compile(r"SCAN (?:TABLE )?(?:\S+ AS )?(\S+)|SEARCH (?:TABLE )?(?:\S+ AS )?(\S+) USING AUTOMATIC")
# A table's INTEGER PRIMARY KEY is listed as no index, and serves as one.
_CATALOG = """
WITH tables AS (SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage AND lower(name) IN ({names}))
SELECT '', t.name, '', c.name, c.type, c.cid FROM tables t, pragma_table_info(t.name) c WHERE lower(c.name) IN ({names})
UNION ALL SELECT '', t.name, ' key', c.name, '', c.pk FROM tables t, pragma_table_info(t.name) c WHERE c.pk
UNION ALL SELECT '', t.name, i.name, c.name, '', c.seqno
FROM tables t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
ORDER BY 2, 3, 6"""

_is_ours = ContextVar("tabmate_explaining", default=False)
_numbers = itertools.count()


def hide_from_trace_callbacks(dbapi2: Any) -> None:
    """An app may count its queries with one. `dbapi2.Connection` is by now the probe's subclass."""
    set_callback = dbapi2.Connection.set_trace_callback

    def set_trace_callback(connection: Any, /, trace_callback: Callable[[str], object] | None) -> None:
        set_callback(connection, trace_callback and (lambda text: _is_ours.get() or trace_callback(text)))

    dbapi2.Connection.set_trace_callback = set_trace_callback


class _Session:
    def __init__(self, cursor: Any, query: Query) -> None:
        self._cursor, self._query = cursor, query

    def tables(self, names: Sequence[str]) -> list[Table]:
        return tables_from(row[:5] for row in self.run(_CATALOG.format(names=listed(names))))

    def size(self, table: Table) -> int | None:
        with suppress(sys.modules["sqlite3"].OperationalError):  # it is WITHOUT ROWID
            name = table["name"]
            return int(
                self.run(f'SELECT (SELECT max(rowid) FROM "{name}") - (SELECT min(rowid) FROM "{name}")')[0][0] or 0
            )
        return None

    def explain(self) -> list[Step]:
        # The comment keeps it out of the statement cache, where an EXPLAIN outlives a change of the schema.
        statement = f"EXPLAIN QUERY PLAN /* {next(_numbers)} */ {self._query.statement}"
        depths: dict[int, int] = {}
        steps = []
        for number, parent, _, detail in self.run(statement, self._query.parameters):
            depths[number] = depths.get(parent, -1) + 1
            steps.append(Step(depth=depths[number], text=text_of(detail)))
            if scan := _SCAN.match(text_of(detail)):
                steps[-1]["scans"] = scan[1] or scan[2]
        return steps

    def run(self, statement: str, parameters: Any = None) -> list[Any]:
        self._cursor.execute(statement, *(() if parameters is None else (parameters,)))
        return [tuple(row) for row in self._cursor.fetchall()]


@contextmanager
def session(query: Query) -> Iterator[_Session | None]:
    cursor = _own_cursor(query.cursor)
    if cursor is None:
        yield None
        return
    token = _is_ours.set(True)
    try:
        with closing(cursor):
            own = _Session(cursor, query)
            timeout = int(own.run("PRAGMA busy_timeout")[0][0])
            own.run(f"PRAGMA busy_timeout = {TIMEOUT_MS}")
            try:
                yield own
            finally:
                own.run(f"PRAGMA busy_timeout = {timeout}")
    finally:
        _is_ours.reset(token)


def _own_cursor(cursor: Any) -> Any:
    """Of the driver's own class, since the app's may count queries. Only Django's takes Django's placeholders."""
    sqlite3 = sys.modules.get("sqlite3")
    if hasattr(cursor, "_adapt_connection"):
        return cursor._adapt_connection.cursor()
    if not (sqlite3 and isinstance(getattr(cursor, "connection", None), sqlite3.Connection.__base__)):
        return None
    own = (type(cursor) if type(cursor).__module__.startswith("django.") else sqlite3.Cursor)(cursor.connection)
    own.row_factory = None
    return own
