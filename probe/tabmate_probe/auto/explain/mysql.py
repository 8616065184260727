"""MySQL and MariaDB, through PyMySQL, mysqlclient or a buffered cursor of Connector/Python.

Their planner runs some subqueries and functions, and any statement resets what `ROW_COUNT()` and `FOUND_ROWS()` give.
So only a plain read is explained.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from tabmate_probe.auto.explain.sessions import TIMEOUT_MS, Step, Table, listed, tables_from, text_of
from tabmate_probe.auto.queries import Query

_HAS_EFFECTS = re.compile(
    r"(?<!for )\b(?:update|delete|into|sql_calc_found_rows|next value)\b|:="
    r"|\b(?:sleep|benchmark|\w+_locks?|nextval|setval|last_insert_id)\s*\(",
    re.IGNORECASE,
)
_HERE = "table_schema = DATABASE() AND lower(table_name) IN ({names})"
_CATALOG = f"""
SELECT '', table_name, '', column_name, column_type, ordinal_position FROM information_schema.columns
WHERE {_HERE} AND lower(column_name) IN ({{names}})
UNION ALL SELECT '', table_name, index_name, column_name, '', seq_in_index FROM information_schema.statistics
WHERE {_HERE} ORDER BY 2, 3, 6"""
# A view may call a function too.
_STORED_CODE = """
SELECT 1 FROM information_schema.routines WHERE routine_type = 'FUNCTION' AND lower(routine_name) IN ({names})
  AND (routine_schema = DATABASE() OR lower(routine_schema) IN ({names}))
UNION ALL SELECT 1 FROM information_schema.views WHERE lower(table_name) IN ({names})
  AND (table_schema = DATABASE() OR lower(table_schema) IN ({names}))"""


class _Session:
    def __init__(self, cursor: Any, query: Query) -> None:
        self._cursor, self._query, self._names = cursor, query, ""

    def tables(self, names: Sequence[str]) -> list[Table]:
        self._names = listed(names)
        return tables_from(row[:5] for row in self.run(_CATALOG.format(names=self._names)))

    def size(self, table: Table) -> int | None:
        where = f"table_schema = DATABASE() AND table_name = '{table['name']}'"
        return int(self.run(f"SELECT table_rows FROM information_schema.tables WHERE {where}")[0][0] or 0) or None

    def explain(self) -> list[Step]:
        if self.run(_STORED_CODE.format(names=self._names)):
            return []
        rows = self.run(f"EXPLAIN FORMAT=TRADITIONAL {self._query.statement}", self._query.parameters)
        names = [column[0].lower() for column in self._cursor.description]
        return [_step(dict(zip(names, map(text_of, row), strict=True))) for row in rows]

    def run(self, statement: str, parameters: Any = None) -> list[Any]:
        self._cursor.execute(statement, parameters)
        return list(self._cursor.fetchall()) if self._cursor.description else []


@contextmanager
def session(query: Query) -> Iterator[_Session | None]:
    cursor = None if _HAS_EFFECTS.search(query.statement) else _own_cursor(query.cursor)
    if cursor is None:
        yield None
        return
    with closing(cursor):
        own = _Session(cursor, query)
        is_mariadb = "mariadb" in text_of(own.run("SELECT VERSION()")[0][0]).lower()
        limit, value = ("max_statement_time", TIMEOUT_MS / 1000) if is_mariadb else ("max_execution_time", TIMEOUT_MS)
        before, lock_wait = map(float, own.run(f"SELECT @@SESSION.{limit}, @@SESSION.lock_wait_timeout")[0])
        own.run(f"SET SESSION {limit} = {value}, lock_wait_timeout = 1")
        try:
            yield own
        finally:
            own.run(f"SET SESSION {limit} = {before:.12g}, lock_wait_timeout = {lock_wait:.0f}")


def _own_cursor(cursor: Any) -> Any:
    """Of the driver's own class. None if the app has rows or warnings to read, which a statement would discard."""
    for name in ("pymysql.cursors", "MySQLdb.cursors"):
        cursors = sys.modules.get(name)
        if cursors and isinstance(cursor, getattr(cursors, "BaseCursor", cursors.Cursor)):
            connection = cursor.connection
            if isinstance(cursor, getattr(cursors, "CursorUseResultMixIn", cursors.SSCursor)):
                return None
            is_pure = name == "pymysql.cursors"
            warnings = connection._result.warning_count if is_pure else connection.warning_count()
            return None if warnings else cursors.Cursor(connection)
    if type(cursor).__module__ in ("mysql.connector.cursor", "mysql.connector.cursor_cext"):
        connection = getattr(cursor, "_connection", None) or cursor._cnx
        if not (connection.unread_result or cursor.warning_count):
            return connection.cursor(buffered=True, raw=False)
    return None


def _step(row: dict[str, str]) -> Step:
    access = {"ALL": "Table scan", "index": "Index scan"}.get(row["type"], f"Lookup ({row['type']})")
    text = f"{access} on {row['table']}" + (f" using {row['key']}" if row["key"] else "") if row["type"] else ""
    step = Step(depth=0, text=": ".join(filter(None, (text, row["extra"]))))
    if row["rows"].isdecimal():
        step["rows"] = int(row["rows"])
    if row["type"] in ("ALL", "index"):
        step["scans"] = row["table"]
    return step
