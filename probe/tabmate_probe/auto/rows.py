"""How many rows each of a request's statements returned or changed. The request's span lists them as it ends.

A query's own record cannot hold them, since SQLite finds its rows only as the app fetches them.
"""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import ref

from tabmate_probe.activities import Activity
from tabmate_probe.auto.callers import hide_hook
from tabmate_probe.auto.queries import Query

__tracebackhide__ = True  # for pytest

ATTRIBUTE = "tabmate.rows"

_MOST_STATEMENTS = 500
_UNKNOWN = 10**9  # for a cursor that is not buffered, some drivers give the largest number that they have
_GIVES_MANY = {"fetchone": False, "__next__": False, "fetchmany": True, "fetchall": True}


@dataclass(slots=True)
class _Statement:
    span_id: int  # of its first run
    most: int = 0  # in one run


# By cursor: its statement, and the rows fetched. A `WeakKeyDictionary` would cost three calls in Python for each query.
_results: dict[ref[Any], list[Any]] = {}


def count_rows(query: Query) -> None:
    """For `queries.after_query`."""
    cursor, activity = query.cursor, query.activity
    if query.exception or cursor is None or not activity:
        return
    count = getattr(cursor, "rowcount", None)
    is_lazy = count == -1 and _counts_fetches(cursor.__class__)
    if not is_lazy:
        if count == -1 and hasattr(getattr(cursor, "_rows", None), "popleft"):
            count = len(cursor._rows)  # SQLAlchemy's async adapters fetch at once
        if not (isinstance(count, int) and 0 <= count < _UNKNOWN):
            return
    statements = activity.of_request.setdefault(ATTRIBUTE, {})
    statement = statements.get(query.statement)
    if statement is None:
        if len(statements) >= _MOST_STATEMENTS:
            return
        statement = statements[query.statement] = _Statement(query.span_id)
    if is_lazy:
        _results[ref(cursor, _results.pop)] = [statement, 0]
    elif count > statement.most:
        statement.most = count


def listed(request: Activity) -> str:
    return " ".join(f"{one.span_id:016x}:{one.most}" for one in list(request.of_request.get(ATTRIBUTE, {}).values()))


@functools.cache
def _counts_fetches(cursors: type) -> bool:
    """Hook a class of SQLite's cursors, unless it is the one written in C."""
    sqlite = sys.modules.get("sqlite3")
    if sqlite is None or not issubclass(cursors, sqlite.Cursor):
        return False
    try:
        for name, gives_many in _GIVES_MANY.items():
            fetch = getattr(cursors, name)
            if not hasattr(fetch, "_tabmate_counts"):
                setattr(cursors, name, _counting(fetch, gives_many))
    except TypeError:
        return False
    return True


def _counting(fetch: Callable[..., Any], gives_many: bool) -> Callable[..., Any]:
    @functools.wraps(fetch)
    def counting(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            rows = fetch(cursor, *args, **kwargs)
        except Exception as error:
            hide_hook(error)
            raise
        try:
            result = _results and rows is not None and _results.get(ref(cursor))
            if result:
                result[1] = fetched = result[1] + (len(rows) if gives_many else 1)
                if fetched > result[0].most:
                    result[0].most = fetched
        except TypeError:  # a subclass may give its rows in a form that has no length
            pass
        return rows

    counting._tabmate_counts = True  # type: ignore[attr-defined]
    return counting
