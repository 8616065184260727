import json

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from tabmate.analysis.conventions import PROBE_ATTRIBUTES
from tabmate.analysis.formats import export_as_recording
from tabmate_probe.auto.exporter import encode
from tabmate_probe.masking.spans import Masker

MASKER = Masker(PROBE_ATTRIBUTES, b"key")

values = st.text() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.lists(st.text(), max_size=2)


def recorded(name, kind=SpanKind.CLIENT, value=""):
    exporter = InMemorySpanExporter()
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("library")
    with tracer.start_as_current_span("GET /", kind=SpanKind.SERVER, attributes={"http.status_code": 500}):
        span = tracer.start_span(name, kind=kind, attributes={"db.statement": name, "own": value})
        span.record_exception(KeyError("price"))
        span.set_status(StatusCode.ERROR, name)
        span.end()
    return exporter.get_finished_spans()


def as_read(spans):
    export = json.dumps(encode(spans, spans[0].resource.attributes, MASKER)).encode()
    return export_as_recording(export, protobuf=False).spans


def without_digest(span):
    return replace(span, exact="")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text(min_size=1), st.sampled_from(SpanKind), values)
def test_spans_read_the_same_as_from_the_stock_exporter(name, kind, value):
    spans = recorded(name, kind, value)
    stock = export_as_recording(encode_spans(spans).SerializeToString(), protobuf=True).spans
    assert list(map(without_digest, as_read(spans))) == list(map(without_digest, stock))


def test_half_a_character_does_not_cost_the_batch():
    assert [span.name for span in as_read(recorded("caf\udce9"))] == ["caf ", "GET /"]
