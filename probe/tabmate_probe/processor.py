"""The span processor: it gives each call its call site, each exception its line, and the sampler its spans."""

from __future__ import annotations

import functools
import logging
import os
import sys
import traceback
import weakref
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Any

from tabmate_probe import faults, handoffs
from tabmate_probe.activities import Activity, call_site, open_activities, span_id_getters
from tabmate_probe.auto.imports import when_imported
from tabmate_probe.auto.libraries import PRIVATE_COPY
from tabmate_probe.loaded_code import code_of
from tabmate_probe.request_facts import describe_requests
from tabmate_probe.sampler import Sampler
from tabmate_probe.sites import Project, Site

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.sdk.trace import ReadableSpan, Span

# By name, since the app's OpenTelemetry and Tabmate's private copy each have their own `SpanKind`.
_CALLS = ("CLIENT", "PRODUCER")
_REQUESTS = ("SERVER", "CONSUMER")
_SPAN_MACHINERY = (
    *(f"{package}.{part}" for package in ("opentelemetry", PRIVATE_COPY) for part in ("sdk.", "trace", "util.")),
    "contextlib",
    "tabmate_probe.",
)
_MAX_OPEN = 10_000  # spans that are never ended must not pile up here

_sampler = Sampler()
_probed: weakref.WeakSet[object] = weakref.WeakSet()


def add_probe(
    provider: Any, project: Project, spans: type, current_span_id: Callable[[], int], base: type = object
) -> None:
    """`spans` is the class of the provider's spans, and `base` that of its processors."""
    if not hasattr(provider, "add_span_processor"):
        logging.getLogger("tabmate_probe").warning("tabmate: set the tracer provider before installing the probe.")
    elif provider not in _probed:
        _probed.add(provider)
        _patch_process()
        with faults.contained("list the code that is loaded"):
            code_of(project)
        _patch_spans(spans, current_span_id)
        provider.add_span_processor(type("Probe", (Probe, base), {})(project))


class Probe:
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
            if span.kind.name in _CALLS:
                # A call within a call, as urllib3's is within one of requests, comes from the same line.
                site = self._calls.get(parent_id) or call_site(self._project, parent, sys._getframe(1))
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

    def _open(self, span: Span, parent: Activity | None) -> None:
        outside, of_request = (parent.outside, parent.of_request) if parent else (set(), {})
        if span.kind.name in _REQUESTS:
            outside, of_request = self._project.own_frames(_span_starter().f_back), {}
        activity = Activity(span, self._project, outside, of_request)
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
    when_imported("asyncio", handoffs.follow_new_loops)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=open_activities.clear)


@functools.cache
def _patch_spans(spans: type, current_span_id: Callable[[], int]) -> None:
    span_id_getters.append(current_span_id)
    _locate_exceptions(spans)
    describe_requests(spans)


def _locate_exceptions(spans: Any) -> None:
    """A stack trace has this machine's paths and no template's line, so the exception's event gets `code.*` too."""
    record = spans.record_exception

    @functools.wraps(record)
    def record_located(span: Span, exception: BaseException, attributes: Any = None, *args: Any, **kwargs: Any) -> None:
        with faults.contained("find an exception's line of code"):
            activity = open_activities.get(span.context.span_id)
            stack = list(traceback.walk_tb(exception.__traceback__))
            site = activity and activity.project.first_site(reversed(stack))
            if site:
                attributes = {**site.attributes(), **(attributes or {})}
        record(span, exception, attributes, *args, **kwargs)

    spans.record_exception = record_located
