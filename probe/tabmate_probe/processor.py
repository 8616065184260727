"""The span processor: it gives each call its call site, each exception its line, and the sampler its spans."""

import functools
import logging
import os
import sys
import traceback
import weakref
from types import FrameType
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, TracerProvider
from opentelemetry.trace import SpanKind

from tabmate_probe import faults, handoffs
from tabmate_probe.activities import Activity, current_greenlet, open_activities
from tabmate_probe.sampler import Sampler
from tabmate_probe.sites import Project, Site

_CALLS = (SpanKind.CLIENT, SpanKind.PRODUCER)
_REQUESTS = (SpanKind.SERVER, SpanKind.CONSUMER)
_SPAN_MACHINERY = ("opentelemetry.sdk.", "opentelemetry.trace", "opentelemetry.util.", "contextlib", "tabmate_probe.")
_MAX_OPEN = 10_000  # spans that are never ended must not pile up here

_sampler = Sampler()
_probed: "weakref.WeakSet[object]" = weakref.WeakSet()


def add_probe(provider: TracerProvider | None, root: str) -> None:
    target: Any = provider or trace.get_tracer_provider()
    if not hasattr(target, "add_span_processor"):
        logging.getLogger("tabmate_probe").warning("tabmate: set the tracer provider before installing the probe.")
    elif target not in _probed:
        _probed.add(target)
        _patch_process()
        target.add_span_processor(Probe(Project(root)))


class Probe(SpanProcessor):
    """`on_start` and `on_end` run for every span, and use a bare `try` because it is free."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._calls: dict[int, Site | None] = {}  # those that are open, by span id

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        try:
            span_id = span.context.span_id
            parent_id = span.parent.span_id if span.parent else 0
            parent = open_activities.get(parent_id)
            if parent:
                parent.children.add(span_id)
            if span.kind in _CALLS:
                # A call within a call, as urllib3's is within one of requests, comes from the same line.
                site = self._calls.get(parent_id) or self._call_site(parent)
                _remember(self._calls, span_id, site)
                if site:
                    span.set_attributes(site.attributes())
            else:
                self._open(span, parent)
        except Exception as error:
            faults.report("find a span's line of code", error)

    def on_end(self, span: ReadableSpan) -> None:
        try:
            span_id = span.context.span_id
            self._calls.pop(span_id, None)
            open_activities.pop(span_id, None)
            parent = span.parent and open_activities.get(span.parent.span_id)
            if parent:
                parent.children.discard(span_id)
        except Exception as error:
            faults.report("close a span", error)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return True

    def _call_site(self, parent: Activity | None) -> Site | None:
        outside = parent.outside if parent else ()
        site = self._project.site_above(sys._getframe(2), outside)
        if site:
            return site
        # SQLAlchemy runs an async query in a greenlet, whose stack ends where it was started.
        caller = getattr(current_greenlet(), "parent", None)
        if caller is not None:
            site = self._project.site_above(caller.gr_frame, outside)
        if site is None and parent:
            site = parent.origin_of_this_thread() or parent.awaiting_site()
        return site

    def _open(self, span: Span, parent: Activity | None) -> None:
        outside = parent.outside if parent else set()
        if span.kind in _REQUESTS:
            outside = self._project.own_frames(_span_starter().f_back)
        activity = Activity(span, self._project, outside)
        _remember(open_activities, span.context.span_id, activity)
        task = activity.workers[0].task
        if task is not None:
            handoffs.follow_tasks(task.get_loop())
        _sampler.wake()


def _remember(spans: dict[int, Any], span_id: int, value: object) -> None:
    if len(spans) >= _MAX_OPEN:
        spans.pop(next(iter(spans)), None)
    spans[span_id] = value


def _span_starter() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_SPAN_MACHINERY):
        frame = frame.f_back
    return frame


@functools.cache
def _patch_process() -> None:
    handoffs.follow_thread_pools()
    handoffs.follow_new_loops()
    _locate_exceptions()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_sampler.reset)
        os.register_at_fork(after_in_child=open_activities.clear)


def _locate_exceptions() -> None:
    """A stack trace has this machine's paths and no template's line, so the exception's event gets `code.*` too."""
    record = Span.record_exception

    @functools.wraps(record)
    def record_located(span: Span, exception: BaseException, attributes: Any = None, *args: Any, **kwargs: Any) -> None:
        with faults.contained("find an exception's line of code"):
            activity = open_activities.get(span.context.span_id)
            stack = list(traceback.walk_tb(exception.__traceback__))
            site = activity and activity.project.first_site(reversed(stack))
            if site:
                attributes = {**site.attributes(), **(attributes or {})}
        record(span, exception, attributes, *args, **kwargs)

    Span.record_exception = record_located  # type: ignore[method-assign, assignment]
