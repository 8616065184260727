"""PostgreSQL, through psycopg 2 or 3, or through asyncpg under SQLAlchemy. A statement that fails aborts the
transaction that it is in, so within the app's transaction all of ours stand behind a savepoint.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from tabmate_probe.auto.explain.sessions import TIMEOUT_MS, Step, Table, listed, tables_from, text_of
from tabmate_probe.auto.explain.statements import is_single
from tabmate_probe.auto.queries import Query

_IDLE, _IN_TRANSACTION = 0, 2  # libpq's numbers
_TIMEOUT = f"SET LOCAL statement_timeout = {TIMEOUT_MS}"
_CONDITIONS = ("Index Cond", "Recheck Cond", "Hash Cond", "Merge Cond", "Join Filter", "Filter", "Sort Key")
_JOINS = ("Hash Join", "Merge Join", "Nested Loop")

# Until a table is analysed, its size on disk stands for its number of rows.
_CATALOG = """
WITH tables AS (
  SELECT c.oid, CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE n.nspname::text END AS space, c.relname::text AS name,
    CASE WHEN c.reltuples > 0 THEN c.reltuples::bigint ELSE pg_relation_size(c.oid) / 60 END AS size
  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'm') AND lower(c.relname) IN ({names})
    AND (pg_table_is_visible(c.oid) OR lower(n.nspname) IN ({names}))
)
SELECT space, name, '', a.attname::text, format_type(a.atttypid, NULL), a.attnum::int, size
FROM tables JOIN pg_catalog.pg_attribute a ON a.attrelid = tables.oid AND a.attnum > 0 AND lower(a.attname) IN ({names})
UNION ALL
SELECT space, name, i.indexrelid::text, a.attname::text, '', k.place::int, size
FROM tables JOIN pg_catalog.pg_index i ON i.indrelid = tables.oid AND i.indisvalid
  CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k(number, place)
  LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = tables.oid AND a.attnum = k.number
ORDER BY 1, 2, 3, 6"""


class _Session:
    def __init__(self, cursor: Any, statement: str, parameters: Any = None, *, prefix: str = "") -> None:
        self._cursor, self._statement, self._parameters, self._prefix = cursor, statement, parameters, prefix
        self._sizes: dict[tuple[str, str], int] = {}

    def tables(self, names: Sequence[str]) -> list[Table]:
        rows = self.run(_CATALOG.format(names=listed(names)))
        self._sizes = {(text_of(row[0]), text_of(row[1])): int(row[-1]) for row in rows}
        return tables_from(row[:5] for row in rows)

    def size(self, table: Table) -> int | None:
        return self._sizes[table["schema"], table["name"]]

    def explain(self) -> list[Step]:
        plan = self.run(f"EXPLAIN (FORMAT JSON) {self._statement}", self._parameters)[0][0]
        return list(_steps((plan if isinstance(plan, list) else json.loads(plan))[0]["Plan"]))

    def run(self, statement: str, parameters: Any = None) -> list[Any]:
        self._cursor.execute(self._prefix + statement, parameters)
        if self._prefix and not self._cursor.description:  # psycopg 3 stands at the first result, and 2 at the last
            self._cursor.nextset()
        return list(self._cursor.fetchall()) if self._cursor.description else []


@contextmanager
def session(query: Query) -> Iterator[_Session | None]:
    adapter = getattr(query.cursor, "_adapt_connection", None)
    if adapter is not None:
        is_in_transaction = getattr(adapter.driver_connection, "is_in_transaction", None)  # asyncpg's
        if not (is_in_transaction and is_in_transaction()):
            yield None
            return
        with closing(adapter.cursor()) as cursor, _guarded(_Session(cursor, query.statement, query.parameters)) as own:
            yield own
        return
    cursor = _own_cursor(query.cursor)
    if cursor is None:
        yield None
        return
    with closing(cursor):
        bound = cursor.mogrify(query.statement, query.parameters)
        statement = bound if isinstance(bound, str) else bound.decode(_encoding(cursor.connection))
        status = cursor.connection.info.transaction_status
        if is_single(statement) and status == _IN_TRANSACTION:
            with _guarded(_Session(cursor, statement)) as own:
                yield own
        elif is_single(statement) and status == _IDLE and cursor.connection.autocommit:
            # Statements that are sent together are a transaction of their own, which the timeout ends with.
            yield _Session(cursor, statement, prefix=f"{_TIMEOUT}; ")
        else:
            yield None


def _own_cursor(cursor: Any) -> Any:
    """Of the driver's own class, since the app's may count queries. None if the connection cannot be asked now."""
    psycopg2, psycopg = sys.modules.get("psycopg2.extensions"), sys.modules.get("psycopg")
    if psycopg2 and isinstance(cursor, psycopg2.cursor):
        return None if cursor.connection.async_ else psycopg2.cursor(cursor.connection)
    if psycopg and isinstance(cursor, psycopg.Cursor) and not cursor.connection.pgconn.pipeline_status:
        return psycopg.ClientCursor(cursor.connection, row_factory=psycopg.rows.tuple_row)
    return None


def _encoding(connection: Any) -> str:
    return str(sys.modules["psycopg2.extensions"].encodings[connection.encoding])


@contextmanager
def _guarded(own: _Session) -> Iterator[_Session]:
    """It rolls back only on a failure, since another thread may have written on this connection meanwhile."""
    timeout = text_of(own.run("SHOW statement_timeout")[0][0])
    own.run("SAVEPOINT tabmate_plan")
    try:
        own.run(_TIMEOUT)
        yield own
        own.run(f"SET LOCAL statement_timeout = '{timeout}'")
    except BaseException:
        own.run("ROLLBACK TO SAVEPOINT tabmate_plan")
        raise
    finally:
        own.run("RELEASE SAVEPOINT tabmate_plan")


def _steps(node: dict[str, Any], depth: int = 0, workers: float = 1, joined: int | None = None) -> Iterator[Step]:
    """`joined` is how many rows come out of the join above. A parallel plan counts the rows of one worker."""
    kind, rows = node["Node Type"], round(node["Plan Rows"] * workers)
    table, alias = node.get("Relation Name"), node.get("Alias")
    text = kind + (f" using {node['Index Name']}" if "Index Name" in node else "")
    text += f" on {table}" + ("" if alias == table else f" {alias}") if table else ""
    step = Step(depth=depth, text=text, rows=rows)
    if kind == "Seq Scan":
        step |= Step(scans=str(alias), kept=rows if joined is None else min(rows, joined))
    yield step
    # Each is masked alone, so that an odd quote in one costs no other.
    for name in _CONDITIONS:
        if name in node:
            condition = node[name] if isinstance(node[name], str) else ", ".join(node[name])
            yield Step(depth=depth + 1, text=f"{name}: {condition}")
    joined = rows if kind in _JOINS else joined if kind in ("Hash", "Materialize") else None
    if planned := node.get("Workers Planned"):
        workers = planned + max(0, 1 - 0.3 * planned)  # as the planner counts the leader's part
    for child in node.get("Plans", ()):
        yield from _steps(child, depth + 1, workers, joined)
