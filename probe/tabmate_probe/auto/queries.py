"""The record of a database query. `begin` is the one place where it is made, for every driver.

A query is no span: a request may make thousands, and a span costs several times what a quick query does.
"""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable
from contextvars import ContextVar, Token
from dataclasses import dataclass
from time import time_ns
from typing import TYPE_CHECKING, Any, NamedTuple

from tabmate_probe import faults
from tabmate_probe.activities import Activity, call_site, open_activities
from tabmate_probe.auto.libraries import Database
from tabmate_probe.native import random_bits
from tabmate_probe.sites import Project, Site

if TYPE_CHECKING:
    from tabmate_probe.auto.tracer import Trace


class Recording(NamedTuple):
    project: Project
    parent: Callable[[], tuple[Trace, int] | None]  # of a query that begins now, with its trace
    send: Callable[[Query], None]


# Called in the app's thread, before a query runs and after it has. A query that they make is not recorded.
before_query: list[Callable[[Query], None]] = []
after_query: list[Callable[[Query], None]] = []
# Told of each statement and its parameters, also outside a request, where none is recorded.
statement_watchers: list[Callable[[object, object], None]] = []

_recording: Recording | None = None
# An ORM calls its driver, and `executemany` may call `execute`. Only the outermost is recorded.
_in_query = ContextVar("tabmate_in_query", default=False)
is_in_a_query = _in_query.get


def start_recording(recording: Recording) -> None:
    global _recording  # noqa: PLW0603
    _recording = recording


def begin(database: Database, cursor: Any, statement: object, parameters: object, context: Any = None) -> Query | None:
    """Call it just before a query runs, and then the record's `finish`. None if the query is not recorded."""
    if _recording is None or is_in_a_query():
        return None
    try:
        for watch in statement_watchers:
            watch(statement, parameters)
        parent = _recording.parent()
        if parent is None:
            return None
        query = Query()
        query.parent = parent
        query.span_id = random_bits(64)
        query.database = database
        query.cursor = cursor
        query.statement = statement if type(statement) is str else _text(statement, cursor)
        query.parameters = parameters
        query.context = context
        query.attributes = {}
        query.exception = None
        query.activity = activity = open_activities.get(parent[1])
        query.site = call_site(_recording.project, activity, sys._getframe(1))
    except Exception as error:
        faults.report("record a query", error)
        return None
    query.token = _in_query.set(True)
    if activity:
        activity.children.add(query.span_id)
    for hook in before_query:
        try:
            hook(query)
        except Exception as error:
            faults.report("describe a query", error)
    query.start = time_ns()
    return query


@dataclass(init=False, repr=False, eq=False, slots=True)
class Query:
    """`cursor`, `parameters` and `context` are the app's own, for the hooks alone, and are let go before it is sent.

    With no cursor and no statement, it records the wait for a connection from a pool.
    """

    parent: tuple[Trace, int]
    span_id: int
    database: Database
    cursor: Any
    statement: str
    parameters: object
    context: Any  # SQLAlchemy's, of this execution
    attributes: dict[str, str]  # what the hooks add
    exception: dict[str, Any] | None
    activity: Activity | None
    site: Site | None
    start: int
    end: int
    token: Token[bool] | None

    def finish(self, error: BaseException | None = None) -> None:
        self.end = time_ns()
        try:
            if error is not None and isinstance(error, Exception):
                self.exception = describe_exception(error) | (self.site.attributes() if self.site else {})
            for hook in after_query:
                try:
                    hook(self)
                except Exception as fault:
                    faults.report("describe a query", fault)
            if self.activity:
                self.activity.children.discard(self.span_id)
            token = self.token
            self.cursor = self.parameters = self.context = self.activity = self.token = None
            self.parent[0].spans += 1
            _recording.send(self)  # type: ignore[union-attr]
            _in_query.reset(token)  # type: ignore[arg-type]
        except Exception as fault:
            _in_query.set(False)
            faults.report("record a query", fault)


def _text(statement: Any, cursor: Any) -> str:
    if isinstance(statement, str):
        return str.__str__(statement)  # a member of an enum would give its name
    if isinstance(statement, bytes | bytearray):
        return statement.decode(errors="replace")
    try:
        return str(statement.as_string(cursor))  # composed with psycopg's `sql` module
    except Exception:  # the driver is about to refuse it, in its own words
        return ""


def describe_exception(error: BaseException) -> dict[str, Any]:
    kind = type(error)
    name = kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
    stack = "".join(traceback.format_exception(error))
    return {"exception.type": name, "exception.message": str(error), "exception.stacktrace": stack}
