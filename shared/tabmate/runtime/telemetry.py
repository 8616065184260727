"""Tabmate's own OpenTelemetry traces, from the gateway to the model call. They hold no user's text."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from dotenv import dotenv_values
from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from tabmate.errors import SetupError

_TRACER = trace.get_tracer("tabmate")
_PROPAGATOR = TraceContextTextMapPropagator()


def configure_tracing(service: str) -> None:
    """Export spans if the standard variables name an endpoint. Otherwise a span costs next to nothing."""
    for name, value in dotenv_values(".env", encoding="utf-8-sig").items():
        if name.startswith("OTEL_") and value:  # the SDK reads only the environment
            os.environ.setdefault(name, value)
    if not _otlp("ENDPOINT") or os.getenv("OTEL_TRACES_EXPORTER") == "none":
        return
    if _otlp("PROTOCOL") == "grpc":
        raise SetupError("OTEL_EXPORTER_OTLP_PROTOCOL: Tabmate exports with http/protobuf, as a rule to port 4318.")

    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = f"{os.getenv('OTEL_SERVICE_NAME') or 'tabmate'}-{service}"
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def is_tracing() -> bool:
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


def current_traceparent() -> str | None:
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier)
    return carrier.get("traceparent")


@contextmanager
def span(
    name: str, attributes: Mapping[str, str | int], kind: SpanKind = SpanKind.INTERNAL, traceparent: str | None = None
) -> Iterator[Span]:
    parent = _PROPAGATOR.extract({"traceparent": traceparent}) if traceparent else None
    # An exception's own words may quote a question or a key, so only its type is recorded.
    with _TRACER.start_as_current_span(
        name, parent, kind, attributes, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except Exception as error:
            current.set_status(StatusCode.ERROR, type(error).__name__)
            raise


def _otlp(name: str) -> str | None:
    return os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}")
