"""Each query of a request is judged here, as it begins, against the rows that the request has read."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType
from typing import NamedTuple

from tabmate_probe.activities import Activity, current_activity, current_greenlet
from tabmate_probe.auto.orm.results import Origin
from tabmate_probe.auto.orm.rows import Load, Rows
from tabmate_probe.auto.queries import Query, before_query

ATTRIBUTE = "tabmate.loop"
OPTION = "tabmate_execution"  # of a SQLAlchemy statement: it holds what `running` does for Django


class Running(NamedTuple):
    """What an ORM says of the query that it is running."""

    load: Load | None = None
    is_eager: bool = False  # it serves all the rows of a result at once
    annotation: Callable[[Load], object] | None = None  # how a count could be part of its rows' own query
    built_at: Origin | None = None  # the last line that added to it, where a query runs only once it is read


running: ContextVar[Running] = ContextVar("tabmate_running", default=Running())  # noqa: B039


def current_rows() -> Rows | None:
    """None outside a request."""
    activity = current_activity()
    if activity is None:
        return None
    rows: Rows | None = activity.of_request.get("rows")
    if rows is None:
        rows = activity.of_request["rows"] = Rows()
    return rows


def judge_queries() -> None:
    if _judge not in before_query:
        before_query.append(_judge)


def _judge(query: Query) -> None:
    activity = query.activity
    rows: Rows | None = activity.of_request.get("rows") if activity else None
    if activity is None or rows is None or not rows.has_a_list or not query.statement:
        return
    execution = query.context and query.context.execution_options.get(OPTION)
    load, is_eager, annotation, built_at = execution.running if execution else running.get()
    if is_eager:
        return
    if load:
        fact = rows.fact_of_load(load, annotation)
    else:
        fact = rows.fact_of_query(query.statement, query.parameters, _looping_frames(activity), built_at)
    if fact:
        query.attributes[ATTRIBUTE] = fact


def _looping_frames(activity: Activity) -> list[FrameType]:
    """Those that may hold a loop's row: on this stack, on that of the greenlet that waits for it, or of the task."""
    frames = activity.project.looping_frames(sys._getframe(2), activity.outside)
    caller = getattr(current_greenlet(), "parent", None)
    if caller is not None:
        frames += activity.project.looping_frames(caller.gr_frame, activity.outside)
    if not frames:
        waiting = [frame for one in activity.workers[:2] if one.is_awaiting for frame, _ in one.awaiting_frames()]
        frames = [frame for frame in waiting if activity.project.own_path(frame.f_code.co_filename)]
    return frames
