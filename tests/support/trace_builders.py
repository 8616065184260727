"""Span trees written by hand, and each format's way of saving them."""

import itertools
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from tabmate.analysis.examining import analyze

EPOCH = 1_760_000_000  # seconds
TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
KINDS = ["internal", "server", "client", "producer", "consumer"]


@dataclass
class Sketch:
    """Times are milliseconds since the trace began."""

    name: str
    start: float
    ms: float
    children: tuple = ()
    service: str = "shop"
    kind: str = "internal"
    error: str | None = None
    tags: dict = field(default_factory=dict)
    id: str = ""
    parent: str = ""
    link: str = ""

    def at(self, unit):
        return EPOCH * 1000 * unit + round(self.start * unit)


def span(name, start, ms, *children, **more):
    return Sketch(name, start, ms, children, **more)


def request(ms, *children, name="GET /orders", start=0, **more):
    return span(name, start, ms, *children, kind="server", **more)


def query(statement, start, ms, **more):
    return span("SELECT", start, ms, kind="client", tags={"db.statement": statement}, **more)


def fetch(url, start, ms, *children, method="GET", **more):
    return span(method, start, ms, *children, kind="client", tags={"http.method": method, "http.url": url}, **more)


def loop(count, ms=10, start=5):
    return [query(f"SELECT * FROM items WHERE order_id = {n}", start + n * ms, ms) for n in range(count)]


def flatten(*roots):
    """Parents first, each with an id."""
    flat, pending, numbers = [], list(reversed(roots)), itertools.count(1)
    while pending:
        sketch = pending.pop()
        sketch.id = sketch.id or f"{0xABC000000000 + next(numbers):016x}"
        for child in sketch.children:
            child.parent = sketch.id
        flat.append(sketch)
        pending += reversed(sketch.children)
    return flat


def otlp(sketches, trace_id=TRACE_ID):
    def pairs(tags):
        return [{"key": key, "value": {"stringValue": str(value)}} for key, value in tags.items()]

    def record(s):
        return {
            "traceId": trace_id,
            "spanId": s.id,
            "parentSpanId": s.parent,
            "name": s.name,
            "kind": KINDS.index(s.kind) + 1,
            "startTimeUnixNano": str(s.at(10**6)),
            "endTimeUnixNano": str(s.at(10**6) + round(s.ms * 10**6)),
            "attributes": pairs(s.tags),
            **({"links": [{"traceId": trace_id, "spanId": s.link}]} if s.link else {}),
            "status": {} if s.error is None else {"code": 2, "message": s.error},
        }

    return {
        "resourceSpans": [
            {
                "resource": {"attributes": pairs({"service.name": service})},
                "scopeSpans": [{"spans": [*map(record, own)]}],
            }
            for service, own in itertools.groupby(sketches, lambda s: s.service)
        ]
    }


def protobuf(sketches, trace_id=TRACE_ID):
    data = trace_pb2.TracesData()
    for service, own in itertools.groupby(sketches, lambda s: s.service):
        group = data.resource_spans.add()
        group.resource.attributes.add(key="service.name").value.string_value = service
        spans = group.scope_spans.add().spans
        for s in own:
            record = spans.add(
                trace_id=bytes.fromhex(trace_id),
                span_id=bytes.fromhex(s.id),
                parent_span_id=bytes.fromhex(s.parent),
                name=s.name,
                kind=KINDS.index(s.kind) + 1,
                start_time_unix_nano=s.at(10**6),
                end_time_unix_nano=s.at(10**6) + round(s.ms * 10**6),
                status=None if s.error is None else trace_pb2.Status(code=2, message=s.error),
            )
            if s.link:
                record.links.add(span_id=bytes.fromhex(s.link))
            for key, value in s.tags.items():
                record.attributes.add(key=key).value.string_value = str(value)
    return data.SerializeToString()


def logs(*records, trace_id=TRACE_ID):
    """Each record is a span's id, a severity and attributes."""
    own = [
        {
            "traceId": trace_id,
            "spanId": span_id,
            "severityNumber": severity,
            "body": {"stringValue": "PRIVATE body"},
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in tags.items()],
        }
        for span_id, severity, tags in records
    ]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": own}]}]}


def logs_protobuf(*records, trace_id=TRACE_ID):
    data = logs_pb2.LogsData()
    own = data.resource_logs.add().scope_logs.add().log_records
    for span_id, severity, tags in records:
        record = own.add(trace_id=bytes.fromhex(trace_id), span_id=bytes.fromhex(span_id), severity_number=severity)
        record.body.string_value = "PRIVATE body"
        for key, value in tags.items():
            record.attributes.add(key=key).value.string_value = value
    return data.SerializeToString()


def jaeger(sketches, trace_id=TRACE_ID):
    def record(s):
        failure = {} if s.error is None else {"error": True, "otel.status_description": s.error}
        return {
            "traceID": trace_id,
            "spanID": s.id,
            "references": [{"refType": "CHILD_OF", "traceID": trace_id, "spanID": s.parent}] if s.parent else [],
            "operationName": s.name,
            "startTime": s.at(1000),
            "duration": round(s.ms * 1000),
            "processID": s.service,
            "tags": [{"key": key, "value": value} for key, value in {"span.kind": s.kind, **s.tags, **failure}.items()],
        }

    processes = {s.service: {"serviceName": s.service} for s in sketches}
    return {"data": [{"traceID": trace_id, "spans": [*map(record, sketches)], "processes": processes}]}


def zipkin(sketches, trace_id=TRACE_ID):
    return [
        {
            "traceId": trace_id,
            "id": s.id,
            "parentId": s.parent or None,
            "name": s.name,
            "kind": None if s.kind == "internal" else s.kind.upper(),
            "timestamp": s.at(1000),
            "duration": round(s.ms * 1000),
            "localEndpoint": {"serviceName": s.service},
            "tags": s.tags | ({} if s.error is None else {"error": s.error}),
        }
        for s in sketches
    ]


def entry(url, start, ms, *, status=200, mime="application/json", size=100, headers=None, page="page_1", **response):
    return {
        "pageref": page,
        "startedDateTime": (datetime.fromtimestamp(EPOCH, UTC) + timedelta(milliseconds=start)).isoformat(),
        "time": ms,
        "request": {"method": "GET", "url": url},
        "response": {
            "status": status,
            "headers": [{"name": name, "value": value} for name, value in (headers or {}).items()],
            "content": {"size": size, "mimeType": mime},
            "bodySize": size,
            **response,
        },
        "timings": {"blocked": -1, "dns": -1, "connect": -1, "send": 0, "wait": ms * 0.75, "receive": ms * 0.25},
    }


def har(*entries):
    return {"log": {"version": "1.2", "creator": {"name": "test"}, "entries": list(entries)}}


def encode(document):
    return document if isinstance(document, bytes) else json.dumps(document).encode()


def report_on(document, thresholds=None):
    return analyze(encode(document), thresholds)


def analysed(*roots, thresholds=None):
    [trace] = report_on(otlp(flatten(*roots)), thresholds).traces
    return trace


def kinds(trace):
    return [finding.kind for finding in trace.findings]
