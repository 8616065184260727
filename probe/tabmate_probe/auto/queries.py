"""The record of a database query. `Query` is the one place where it is made, for every driver.

A query is no SDK span: a request may make thousands, and a span costs several times what a quick query does.
"""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from time import time_ns
from typing import Any, NamedTuple

from tabmate_probe import faults
from tabmate_probe.activities import call_site, open_activities
from tabmate_probe.auto.libraries import Database, serves_requests
from tabmate_probe.native import random_bits
from tabmate_probe.sites import Project, Site


class Recording(NamedTuple):
    project: Project
    current_span: Callable[[], Any]
    send: Callable[[Query], None]


# Called in the app's thread, before a query runs and after it has. A query that they make is not recorded.
before_query: list[Callable[[Query], None]] = []
after_query: list[Callable[[Query], None]] = []
# Told of each statement and its parameters, also outside a request, where none is recorded.
statement_watchers: list[Callable[[object, object], None]] = []

_recording: Recording | None = None
# An ORM calls its driver, and `executemany` may call `execute`. Only the outermost is recorded.
_in_query = ContextVar("tabmate_in_query", default=False)


def start_recording(recording: Recording) -> None:
    global _recording  # noqa: PLW0603
    _recording = recording


def begin(database: Database, cursor: Any, statement: object, parameters: object) -> Query | None:
    """The record to enter around a query, or None if the query is not recorded."""
    if _recording is None or _in_query.get():
        return None
    try:
        for watch in statement_watchers:
            watch(statement, parameters)
        span = _recording.current_span()
        parent = span.get_span_context()
        # Migrations, start-up and polling make hundreds outside any request, and each would be listed as a trace.
        is_wanted = parent.trace_flags.sampled if parent.span_id else not serves_requests()
        return Query(_recording, parent, database, cursor, statement, parameters) if is_wanted else None
    except Exception as error:
        faults.report("record a query", error)
        return None


class Query:
    """`cursor` and `parameters` are the app's own, for the hooks alone: they are let go before the record is sent.

    With no cursor and no statement, it records the wait for a connection from a pool.
    """

    __slots__ = (
        "_recording",
        "_token",
        "activity",
        "attributes",
        "cursor",
        "database",
        "end",
        "exception",
        "parameters",
        "parent_id",
        "site",
        "span_id",
        "start",
        "statement",
        "trace_id",
    )

    def __init__(
        self, recording: Recording, parent: Any, database: Database, cursor: Any, statement: object, parameters: object
    ) -> None:
        self._recording = recording
        self.trace_id: int = parent.trace_id or random_bits(128)
        self.parent_id: int = parent.span_id
        self.span_id = random_bits(64)
        self.database = database
        self.cursor = cursor
        self.statement = statement if type(statement) is str else _text(statement, cursor)
        self.parameters = parameters
        self.attributes: dict[str, Any] = {}  # what the hooks add
        self.exception: dict[str, Any] | None = None
        self.activity = open_activities.get(self.parent_id)
        self.site: Site | None = call_site(recording.project, self.activity, sys._getframe(2))
        self.start = self.end = 0

    def __enter__(self) -> None:
        self._token = _in_query.set(True)
        if self.activity:
            self.activity.children.add(self.span_id)
        self._tell(before_query)
        self.start = time_ns()

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.end = time_ns()
        try:
            if isinstance(error, Exception):
                self.exception = _described(error) | (self.site.attributes() if self.site else {})
            self._tell(after_query)
            if self.activity:
                self.activity.children.discard(self.span_id)
            self.cursor = self.parameters = self.activity = None
            self._recording.send(self)
            _in_query.reset(self._token)
        except Exception as fault:
            _in_query.set(False)
            faults.report("record a query", fault)

    def _tell(self, hooks: list[Callable[[Query], None]]) -> None:
        for hook in hooks:
            try:
                hook(self)
            except Exception as error:
                faults.report("describe a query", error)


def _text(statement: Any, cursor: Any) -> str:
    if isinstance(statement, str):
        return str.__str__(statement)  # a member of an enum would give its name
    if isinstance(statement, bytes | bytearray):
        return statement.decode(errors="replace")
    try:
        return str(statement.as_string(cursor))  # composed with psycopg's `sql` module
    except Exception:  # the driver is about to refuse it, in its own words
        return ""


def _described(error: Exception) -> dict[str, Any]:
    kind = type(error)
    name = kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
    stack = "".join(traceback.format_exception(error))
    return {"exception.type": name, "exception.message": str(error), "exception.stacktrace": stack}
