"""Tabmate's own tracer provider. It belongs to the private copy of OpenTelemetry, so it is never the app's."""

import logging
import os
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from tabmate_probe.auto import own_telemetry, queries, test_names, threads, tracer
from tabmate_probe.auto.exporter import Encoder
from tabmate_probe.auto.facts import record_facts
from tabmate_probe.auto.libraries import OWN_HEADER, PRIVATE_COPY, serves_requests
from tabmate_probe.auto.otel import propagate, trace, tracecontext
from tabmate_probe.auto.plan import Plan
from tabmate_probe.auto.sender import Sender
from tabmate_probe.faults import contained
from tabmate_probe.masking.spans import Masker, mask_test_name, read_key
from tabmate_probe.processor import add_probe
from tabmate_probe.sites import Project

DROPPED = "tabmate.dropped_spans"  # on the resource: how many this process has lost so far

_REQUESTS = (trace.SpanKind.SERVER, trace.SpanKind.CONSUMER)
_THIS_MACHINE = re.compile(r"\w+://(?:[^/]*@)?(?:(?:[\w.-]+\.)?localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\])(?:[:/?]|$)")


def set_up(plan: Plan, project: Project, *, has_own_sdk: bool) -> None:
    log = logging.getLogger(PRIVATE_COPY)
    log.addHandler(logging.NullHandler())
    log.propagate = False

    resource = _resource(plan)
    masker = Masker(plan.attributes, read_key(plan.key_file))
    encoder = Encoder(masker)

    def body(spans: Sequence[Any], dropped: int) -> bytes:
        return encoder.encode(
            spans, {**resource, **own_telemetry.resource(), **({DROPPED: dropped} if dropped else {})}
        )

    provider = tracer.TracerProvider(own_telemetry.is_suppressed)
    sender = Sender(plan.endpoint, body)
    threads.follow()  # first, so that the probe's own hook on pools is called in the request's context
    add_probe(provider, project, tracer.Span, tracer.current_span_id)
    provider.add_span_processor(_Outbox(sender, at_once=plan.send_at_once))
    trace.set_tracer_provider(provider)
    propagate.set_global_textmap(_Propagator(OWN_HEADER if has_own_sdk else "traceparent", is_local=plan.send_at_once))
    record_facts(plan, masker.digest)
    queries.start_recording(queries.Recording(project, tracer.parent_of_query, sender.add))


def _resource(plan: Plan) -> dict[str, str]:
    """With what OpenTelemetry's variables say of the service."""
    pairs = (pair.partition("=") for pair in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "").split(","))
    given = {name.strip(): unquote(value.strip()) for name, equals, value in pairs if equals}
    service = os.environ.get("OTEL_SERVICE_NAME") or given.get("service.name") or plan.service
    return {"telemetry.sdk.language": "python", **given, "service.name": service}


class _Outbox:
    def __init__(self, sender: Sender, *, at_once: bool) -> None:
        self._sender = sender
        self._at_once = at_once

    def on_start(self, span: tracer.Span) -> None:
        """The test is named now, since a live server's thread may end the request after the test has ended."""
        if self._at_once and (span.kind in _REQUESTS or span.parent is None) and (test := test_names.current_test()):
            span.set_attribute(test_names.ATTRIBUTE, mask_test_name(test))

    def on_end(self, span: tracer.Span) -> None:
        with contained("send a span"):
            if own_telemetry.is_excluded(span) or _is_a_servers_own_query(span):
                return
            self._sender.add(span)
            if self._at_once and span.kind in _REQUESTS:
                self._sender.flush()


def _is_a_servers_own_query(span: tracer.Span) -> bool:
    """As `queries.begin` has it, for the stores that a stock instrumentor traces."""
    is_root_call = span.parent is None and span.kind is trace.SpanKind.CLIENT
    return is_root_call and "db.system" in span.attributes and serves_requests()


class _Propagator(tracecontext.TraceContextTextMapPropagator):
    """Where the app has an SDK, `traceparent` is left to it, and Tabmate's trace goes in a header of its own.

    In a test run only this machine is traced. A call to another host gets no header, which its mock might refuse.
    """

    def __init__(self, header: str, *, is_local: bool) -> None:
        self._is_local = is_local
        self._header = header

    def extract(self, carrier: Any, context: Any = None, getter: Any = propagate.textmap.default_getter) -> Any:  # type: ignore[attr-defined]
        found = getter.get(carrier, OWN_HEADER) or getter.get(carrier, "traceparent")
        return super().extract({"traceparent": found[0]} if found else {}, context)

    def inject(self, carrier: Any, context: Any = None, setter: Any = propagate.textmap.default_setter) -> None:  # type: ignore[attr-defined]
        headers: dict[str, str] = {}
        super().inject(headers, context)
        span = trace.get_current_span(context)
        url = getattr(span, "attributes", {}).get("http.url")
        if self._is_local and url and not _THIS_MACHINE.match(url):
            return
        if headers and span.get_span_context().trace_flags.sampled:
            setter.set(carrier, self._header, headers["traceparent"])
            if isinstance(span, tracer.Span):
                span.trace.is_shared = True

    @property
    def fields(self) -> set[str]:
        return {self._header}
