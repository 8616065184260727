"""Tabmate's own spans, behind the API of its private OpenTelemetry.

The SDK's spans check, lock and copy all that they are given, and cost more than a quick request does.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from time import time_ns
from typing import Any, NamedTuple

from tabmate_probe.auto.libraries import serves_requests
from tabmate_probe.auto.otel import context, decorators, trace
from tabmate_probe.auto.queries import describe_exception
from tabmate_probe.native import random_bits

_MOST_EVENTS = _MOST_LINKS = 128
_VALUES = (str, int, float, list, tuple)
_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)
[_SPAN_KEY] = trace.set_span_in_context(trace.INVALID_SPAN, context.Context())

Attributes = Mapping[str, Any] | None


class Trace:
    """The part of a trace that this process makes."""

    __slots__ = ("id", "is_shared", "spans", "unfinished")

    def __init__(self, trace_id: int = 0) -> None:
        self.id = trace_id or random_bits(128) or 1
        self.is_shared = bool(trace_id)  # another process has its id
        self.spans = 0  # that have ended, queries too
        self.unfinished: set[object] = set()  # spans, threads, jobs and tasks, any of which may bring more spans

    def is_whole_with(self, root: Span) -> bool:
        """Not if a span ended after the root: more may follow from work that is not seen here, such as a timer."""
        return root.number == self.spans and not (self.is_shared or self.unfinished)


class Event(NamedTuple):
    name: str
    timestamp: int
    attributes: dict[str, Any]


class Span(trace.Span):
    """It has the SDK's names for what the probe and the instrumentors read."""

    status = trace.Status()
    end_time: int | None = None
    number = 0  # among its trace's spans, in the order of their ends
    events: Sequence[Event] = ()
    links: Sequence[trace.SpanContext] = ()

    def __init__(
        self, tracer: Tracer, name: str, kind: trace.SpanKind, parent: trace.SpanContext | None, within: Trace
    ) -> None:
        self.scope, self._processors = tracer.scope, tracer.processors
        self.name, self.kind, self.parent, self.trace = name, kind, parent, within
        self.span_id = random_bits(64) or 1
        self.context = trace.SpanContext(within.id, self.span_id, False, _SAMPLED)
        self.attributes: dict[str, Any] = {}
        self.start_time = 0

    def get_span_context(self) -> trace.SpanContext:
        return self.context

    def is_recording(self) -> bool:
        return self.end_time is None

    def set_attribute(self, key: str, value: Any) -> None:
        if self.end_time is None and isinstance(value, _VALUES) and isinstance(key, str):
            self.attributes[key] = value

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        if self.end_time is None:
            self.attributes.update(_valid(attributes))

    def update_name(self, name: str) -> None:
        if self.end_time is None:
            self.name = name

    def set_status(self, status: trace.Status | trace.StatusCode, description: str | None = None) -> None:
        """As the specification has it, "unset" changes nothing, and "ok" is final."""
        status = status if isinstance(status, trace.Status) else trace.Status(status, description)
        if self.end_time is None and not status.is_unset and self.status.status_code is not trace.StatusCode.OK:
            self.status = status

    def add_event(self, name: str, attributes: Attributes = None, timestamp: int | None = None) -> None:
        if self.end_time is None:
            self.events = deque([*self.events, Event(name, timestamp or time_ns(), _valid(attributes))], _MOST_EVENTS)

    def add_link(self, context: trace.SpanContext, attributes: Attributes = None) -> None:
        if context.is_valid and len(self.links) < _MOST_LINKS:
            self.links = [*self.links, context]

    def record_exception(
        self,
        exception: BaseException,
        attributes: Attributes = None,
        timestamp: int | None = None,
        escaped: bool = False,
    ) -> None:
        self.add_event("exception", {**describe_exception(exception), **(attributes or {})}, timestamp)

    def end(self, end_time: int | None = None) -> None:
        if self.end_time is None:
            self.end_time = end_time or time_ns()
            self.number = self.trace.spans = self.trace.spans + 1
            self.trace.unfinished.discard(self.span_id)
            for processor in self._processors:
                processor.on_end(self)


class Tracer(trace.Tracer):
    def __init__(self, scope: str, provider: TracerProvider) -> None:
        self.scope, self.processors, self._is_suppressed = scope, provider.processors, provider.is_suppressed

    def start_span(
        self,
        name: str,
        context: context.Context | None = None,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
        attributes: Attributes = None,
        links: Sequence[trace.Link] | None = None,
        start_time: int | None = None,
        record_exception: bool = True,
        set_status_on_exception: bool = True,
    ) -> trace.Span:
        """Whatever a caller's sampler decided, the request is seen. Only what the app has excluded is not."""
        above = trace.get_current_span(context)
        parent = above.get_span_context()
        if (parent.is_valid and not parent.is_remote and not parent.trace_flags.sampled) or self._is_suppressed():
            return UNRECORDED
        within = above.trace if type(above) is Span else Trace(parent.trace_id)
        span = Span(self, name, kind, parent if parent.is_valid else None, within)
        span.attributes = _valid(attributes)
        for link in links or ():
            span.add_link(link.context)
        within.unfinished.add(span.span_id)
        span.start_time = start_time or time_ns()
        for processor in self.processors:
            processor.on_start(span)
        return span

    @decorators._agnosticcontextmanager  # as a decorator, it also takes a coroutine function
    def start_as_current_span(
        self,
        *args: Any,
        record_exception: bool = True,
        set_status_on_exception: bool = True,
        end_on_exit: bool = True,
        **kwargs: Any,
    ) -> Any:
        span = self.start_span(*args, **kwargs)
        with trace.use_span(span, end_on_exit, record_exception, set_status_on_exception):
            yield span


class TracerProvider(trace.TracerProvider):
    def __init__(self, is_suppressed: Callable[[], bool]) -> None:
        self.is_suppressed = is_suppressed
        self.processors: list[Any] = []

    def add_span_processor(self, processor: Any) -> None:
        self.processors.append(processor)

    def get_tracer(self, instrumenting_module_name: str, *args: Any, **kwargs: Any) -> Tracer:
        return Tracer(instrumenting_module_name, self)


# What stands for a request that the app has excluded. Nothing beneath it is recorded.
UNRECORDED = trace.NonRecordingSpan(trace.SpanContext(1, 1, is_remote=False))


def current_trace() -> Trace | None:
    span = context.get_current().get(_SPAN_KEY)
    return span.trace if type(span) is Span else None


def current_span_id() -> int:
    span = context.get_current().get(_SPAN_KEY)
    return span.span_id if type(span) is Span else 0


def parent_of_query() -> tuple[Trace, int] | None:
    """The trace and the span that a query which begins now belongs to, or None if it is not recorded."""
    span: Any = context.get_current().get(_SPAN_KEY)
    if type(span) is Span:
        return span.trace, span.span_id
    parent = span and span.get_span_context()
    if parent and parent.span_id:
        return (Trace(parent.trace_id), parent.span_id) if parent.trace_flags.sampled else None
    # Migrations, start-up and polling make hundreds outside any request, and each would be listed as a trace.
    return None if serves_requests() else (Trace(), 0)


def _valid(attributes: Attributes) -> dict[str, Any]:
    items = attributes.items() if attributes else ()
    return {key: value for key, value in items if isinstance(value, _VALUES) and isinstance(key, str)}
