import importlib
import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import opentelemetry.trace
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import tabmate_probe
from tabmate.analysis.conventions import PROBE_ATTRIBUTES
from tabmate.analysis.formats import export_as_recording
from tabmate_cli.tracing.private_copy import make_python_private
from tabmate_probe.auto.exporter import WHOLE, Encoder
from tabmate_probe.masking.spans import Masker
from tests.cli.tracing.environments import needs_node

ENCODER = Encoder(Masker(PROBE_ATTRIBUTES, b"key"))
RESOURCE = {"service.name": "unknown_service"}

values = st.text() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.lists(st.text(), max_size=2)


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """The probe's tracer, on a private copy of the API."""
    packages = tmp_path_factory.mktemp("private")
    others = shutil.ignore_patterns("__pycache__", "sdk", "exporter", "instrumentation", "proto", "semconv", "*metrics")
    shutil.copytree(Path(opentelemetry.trace.__file__).parents[1], packages / "opentelemetry", ignore=others)
    make_python_private(packages)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(packages)
        return importlib.import_module("tabmate_probe.auto.tracer")


def tracing(private):
    """A tracer, and the spans that it has ended."""
    ended = []
    provider = private.TracerProvider(lambda: False)
    provider.add_span_processor(SimpleNamespace(on_start=lambda _: None, on_end=ended.append))
    return provider.get_tracer("library"), ended


def make_request(api, tracer, name, kind="CLIENT", value=""):
    with tracer.start_as_current_span("GET /", kind=api.SpanKind.SERVER, attributes={"http.status_code": 500}):
        attributes = {"db.statement": name, "own": value, "tabmate.own": value}
        span = tracer.start_span(name, kind=api.SpanKind[kind], attributes=attributes)
        span.record_exception(KeyError("price"))
        span.set_status(api.StatusCode.ERROR, name)
        span.set_status(api.StatusCode.UNSET)
        span.end()
        span.update_name("too late")


def as_read(export, protobuf=False):
    """Without what differs from run to run."""
    spans = export_as_recording(export, protobuf=protobuf).spans
    assert spans[0].parent_id == spans[1].id
    return [replace(span, trace_id="", id="", parent_id="", start=0, duration=0, exact="", whole=0) for span in spans]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text(min_size=1), st.sampled_from([kind.name for kind in opentelemetry.trace.SpanKind]), values)
def test_spans_read_the_same_as_from_the_stock_sdk_and_exporter(private, name, kind, value):
    stock = InMemorySpanExporter()
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(stock))
    make_request(opentelemetry.trace, provider.get_tracer("library"), name, kind, value)
    tracer, ended = tracing(private)
    make_request(private.trace, tracer, name, kind, value)

    spans = stock.get_finished_spans()
    expected = as_read(encode_spans(spans).SerializeToString(), protobuf=True)
    assert as_read(ENCODER.encode(ended, spans[0].resource.attributes)) == expected


def test_half_a_character_does_not_cost_the_batch(private):
    tracer, ended = tracing(private)
    make_request(private.trace, tracer, "caf\udce9")
    assert [span.name for span in as_read(ENCODER.encode(ended, RESOURCE))] == ["caf ", "GET /"]


def test_a_request_is_not_whole_if_a_span_of_its_outlasts_it(private):
    tracer, _ = tracing(private)

    def is_marked(root):
        [group] = json.loads(ENCODER.encode([root], RESOURCE))["resourceSpans"]
        return WHOLE in [one["key"] for one in group["scopeSpans"][0]["spans"][0]["attributes"]]

    with tracer.start_as_current_span("GET /", kind=private.trace.SpanKind.SERVER) as root:
        tracer.start_span("render").end()
    assert is_marked(root)

    late = tracer.start_span("mail", private.trace.set_span_in_context(root))
    assert not is_marked(root)
    late.end()
    assert not is_marked(root)


@needs_node
def test_nor_is_one_in_node_whose_work_goes_on_after_the_response():
    script = """
const { Exporter } = require("./node/exporter.cjs");
const api = { SpanKind: { SERVER: 1, CLIENT: 2, PRODUCER: 3 }, trace: { getSpan: (span) => span } };
const exporter = new Exporter({ attributes: [], key_file: "" }, () => api, { resource: {} });
const root = {
  kind: 1, attributes: {}, events: [], links: [], status: {}, startTime: [1, 0], endTime: [2, 0],
  spanContext: () => ({}), instrumentationScope: {}, resource: {},
};
function query() {
  const span = { kind: 2, parentSpanContext: {}, attributes: { "db.system": "postgresql" } };
  exporter.onStart(span, root);
  exporter.onEnd(span);
}
const report = () => console.log(exporter.encode([root], {}).includes("tabmate.whole"));
exporter.onStart(root);
query();
exporter.onEnd(root);
report();
query();
report();
"""
    said = subprocess.check_output(["node", "-e", script], cwd=Path(tabmate_probe.__file__).parent, text=True)
    assert said.split() == ["true", "false"]
