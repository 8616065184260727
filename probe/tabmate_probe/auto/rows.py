"""How many rows each of a request's statements returned or changed. The request's span lists them as it ends.

A query's own record cannot hold them, since SQLite finds its rows only as the app fetches them.
"""

import functools
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tabmate_probe.activities import Activity
from tabmate_probe.auto.callers import hide_hook
from tabmate_probe.auto.queries import Query

__tracebackhide__ = True  # for pytest

ATTRIBUTE = "tabmate.rows"

_MOST_STATEMENTS = 500
_UNKNOWN = 10**9  # for a cursor that is not buffered, some drivers give the largest number that they have
_ROWS_IN = {"fetchone": lambda _: 1, "__next__": lambda _: 1, "fetchmany": len, "fetchall": len}


@dataclass(slots=True)
class _Statement:
    span_id: int  # of its first run
    most: int = 0  # in one run


@dataclass(slots=True)
class _Result:
    statement: _Statement
    fetched: int = 0


_results: weakref.WeakKeyDictionary[object, _Result] = weakref.WeakKeyDictionary()  # by cursor


def count_rows(query: Query) -> None:
    """For `queries.after_query`."""
    cursor, sqlite = query.cursor, sys.modules.get("sqlite3")
    if query.exception or cursor is None or not query.activity:
        return
    count = getattr(cursor, "rowcount", None)
    is_lazy = count == -1 and sqlite is not None and isinstance(cursor, sqlite.Cursor)
    if count == -1 and hasattr(getattr(cursor, "_rows", None), "popleft"):  # SQLAlchemy's async adapters fetch at once
        count = len(cursor._rows)
    if not (is_lazy or (isinstance(count, int) and 0 <= count < _UNKNOWN)):
        return
    statements = query.activity.of_request.setdefault(ATTRIBUTE, {})
    if query.statement not in statements and len(statements) >= _MOST_STATEMENTS:
        return
    if is_lazy and not _count_fetches(cursor.__class__):
        return
    statement = statements.setdefault(query.statement, _Statement(query.span_id))
    if is_lazy:
        _results[cursor] = _Result(statement)
    else:
        statement.most = max(statement.most, count or 0)


def listed(request: Activity) -> str:
    return " ".join(f"{one.span_id:016x}:{one.most}" for one in list(request.of_request.get(ATTRIBUTE, {}).values()))


@functools.cache
def _count_fetches(cursors: type) -> bool:
    """Hook a class of cursors, unless it is the one written in C."""
    try:
        for name, rows_in in _ROWS_IN.items():
            fetch = getattr(cursors, name)
            if not hasattr(fetch, "_tabmate_counts"):
                setattr(cursors, name, _counting(fetch, rows_in))
    except TypeError:
        return False
    return True


def _counting(fetch: Callable[..., Any], rows_in: Any) -> Callable[..., Any]:
    @functools.wraps(fetch)
    def counting(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            rows = fetch(cursor, *args, **kwargs)
        except Exception as error:
            hide_hook(error)
            raise
        try:
            result = _results.get(cursor)
            if result and rows is not None:
                result.fetched += rows_in(rows)
                result.statement.most = max(result.statement.most, result.fetched)
        except TypeError:  # a subclass may give its rows in a form that has no length
            pass
        return rows

    counting._tabmate_counts = True  # type: ignore[attr-defined]
    return counting
