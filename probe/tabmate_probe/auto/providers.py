"""The tracer provider: the app's own if it makes one, and else ours. Either way it also sends to Tabmate."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, Span, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from tabmate_probe.auto.exporter import JsonExporter
from tabmate_probe.auto.plan import Plan
from tabmate_probe.faults import contained
from tabmate_probe.processor import add_probe

_REQUESTS = (trace.SpanKind.SERVER, trace.SpanKind.CONSUMER)
_SERVERS = ("aiohttp.web", "celery", "django", "falcon", "flask", "pyramid", "starlette", "tornado")


def set_up(plan: Plan, *, has_own_sdk: bool) -> trace.TracerProvider:
    """The provider to give to the instrumentors."""
    _equip_every_provider(plan)
    # `Resource.create` would also run whatever detectors are installed, and those of clouds call out.
    resource = Resource({"service.name": plan.service, "telemetry.sdk.language": "python"})
    ours = TracerProvider(ALWAYS_ON, resource.merge(OTELResourceDetector().detect()))
    if has_own_sdk:
        return _DeferringProvider(ours)
    trace.set_tracer_provider(ours)
    return ours


def equip(provider: Any, plan: Plan) -> None:
    with contained("add the probe to a tracer provider"):
        add_probe(provider, plan.root)
        provider.add_span_processor(_Sender(plan))


def _equip_every_provider(plan: Plan) -> None:
    initialise = TracerProvider.__init__

    @functools.wraps(initialise)
    def initialise_equipped(provider: TracerProvider, *args: Any, **kwargs: Any) -> None:
        initialise(provider, *args, **kwargs)
        equip(provider, plan)

    TracerProvider.__init__ = initialise_equipped  # type: ignore[method-assign, assignment]


class _Sender(BatchSpanProcessor):
    def __init__(self, plan: Plan) -> None:
        # The stock queue holds 2,048 spans, and one bad loop makes more.
        exporter = JsonExporter(plan.endpoint, plan.token)
        super().__init__(exporter, max_queue_size=65_536, schedule_delay_millis=200, max_export_batch_size=1024)
        self._at_once = plan.send_at_once
        self._root_calls: set[int] = set()  # that are open: connecting may run queries beneath it

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if span.parent is None and span.kind is trace.SpanKind.CLIENT:
            self._root_calls.add(span.context.span_id)

    def on_end(self, span: ReadableSpan) -> None:
        is_outside_requests = span.parent is None or span.parent.span_id in self._root_calls
        self._root_calls.discard(span.context.span_id)
        if is_outside_requests and _is_a_servers_own_query(span):
            return
        super().on_end(span)
        if self._at_once and span.kind in _REQUESTS:
            self.force_flush()


def _is_a_servers_own_query(span: ReadableSpan) -> bool:
    """Migrations, start-up and polling make hundreds outside any request, and each would be listed as a trace."""
    attributes = span.attributes or {}
    is_query = span.kind is trace.SpanKind.CLIENT and ("db.system" in attributes or "db.system.name" in attributes)
    return is_query and any(name in sys.modules for name in _SERVERS)


class _DeferringProvider(trace.TracerProvider):
    """The global provider can be set only once, so it is left to the app until the first request comes."""

    def __init__(self, ours: TracerProvider) -> None:
        self._ours = ours

    def get_tracer(self, *args: Any, **kwargs: Any) -> trace.Tracer:
        tracer_of = functools.cache(lambda provider: provider.get_tracer(*args, **kwargs))
        return _DeferringTracer(lambda kind: tracer_of(self._choose(kind)))

    def _choose(self, kind: object) -> trace.TracerProvider:
        current = trace.get_tracer_provider()
        if not isinstance(current, trace.ProxyTracerProvider):
            return current
        if kind in _REQUESTS:
            trace.set_tracer_provider(self._ours)
        return self._ours


class _DeferringTracer(trace.Tracer):
    def __init__(self, tracer_for_kind: Callable[[object], trace.Tracer]) -> None:
        self._tracer_for_kind = tracer_for_kind

    def start_span(self, *args: Any, **kwargs: Any) -> trace.Span:
        return self._tracer_for_kind(kwargs.get("kind")).start_span(*args, **kwargs)

    def start_as_current_span(self, *args: Any, **kwargs: Any) -> Any:
        return self._tracer_for_kind(kwargs.get("kind")).start_as_current_span(*args, **kwargs)
