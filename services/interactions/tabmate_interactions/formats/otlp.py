"""OTLP as protobuf and as JSON, with the spellings of Tempo and of older exporters."""

import base64
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, Required

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2
from pydantic import TypeAdapter, with_config
from typing_extensions import TypedDict

from tabmate.errors import BadInput
from tabmate.stores.traces.report import SpanKind
from tabmate_interactions.formats.fields import (
    CAMEL_CASE,
    Batch,
    Number,
    failure_message,
    identifier,
    instant,
    kind_named,
    length,
    text,
)
from tabmate_interactions.spans import KNOWN_ATTRIBUTES, Span, make_span

_KINDS: dict[object, SpanKind] = {2: "server", 3: "client", 4: "producer", 5: "consumer"}
_KINDS |= {str(number): kind for number, kind in _KINDS.items()}
_FAILED = (2, "2", "STATUS_CODE_ERROR", "ERROR")
_BASE64_ID = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==", re.ASCII)
_RESOURCE_LISTS = ("resourceSpans", "resource_spans", "batches")
_YEAR = 365 * 24 * 3600 * 10**9


class _Long(TypedDict):
    """How protobuf.js writes 64 bits: two signed halves."""

    low: int
    high: int


class _Attribute(TypedDict, total=False):
    key: str
    value: Any


class _Attributed(TypedDict, total=False):
    name: str | None
    attributes: list[_Attribute] | None


class _Status(TypedDict, total=False):
    code: int | str | None
    message: str | None


@with_config(CAMEL_CASE)
class _Span(_Attributed, total=False):
    trace_id: Required[str]
    span_id: Required[str]
    parent_span_id: str | None
    kind: int | str | None
    start_time_unix_nano: Number | _Long | None
    end_time_unix_nano: Number | _Long | None
    events: list[_Attributed] | None
    status: _Status | None
    dropped_attributes_count: int | None
    dropped_events_count: int | None


class _Scope(TypedDict, total=False):
    spans: list[Any] | None


@with_config(CAMEL_CASE)
class _Resource(TypedDict, total=False):
    resource: _Attributed | None
    scope_spans: list[_Scope] | None
    instrumentation_library_spans: list[_Scope] | None


_RESOURCES = TypeAdapter(list[_Resource])
_SPAN = TypeAdapter(_Span)


def recognises(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    # Other programs have "batches" too.
    batches = document.get("batches")
    is_tempo = isinstance(batches, list) and any(isinstance(batch, dict) and "resource" in batch for batch in batches)
    return is_tempo or "resourceSpans" in document or "resource_spans" in document


def batches(document: dict[str, Any]) -> Iterator[Batch]:
    for group in _RESOURCES.validate_python(next(filter(None, map(document.get, _RESOURCE_LISTS)), [])):
        resource = _json_attributes((group.get("resource") or {}).get("attributes"))
        for scope in group.get("scope_spans") or group.get("instrumentation_library_spans") or ():
            yield Batch(scope.get("spans") or (), partial(_read_json, resource))


def protobuf_batches(data: bytes) -> Iterator[Batch]:
    try:
        groups = trace_pb2.TracesData.FromString(data).resource_spans
    except DecodeError:
        raise BadInput("This is not OTLP protobuf, or it is cut off.") from None
    for group in groups:
        resource = _protobuf_attributes(group.resource.attributes)
        for scope in group.scope_spans:
            yield Batch(scope.spans, partial(_read_protobuf, resource))


def _read_json(resource: dict[str, str], record: Any) -> Span:
    span = _SPAN.validate_python(record)
    status, kind = span.get("status") or {}, span.get("kind")
    error = None
    if status.get("code") in _FAILED:
        events = [_json_attributes(event.get("attributes")) for event in span.get("events") or ()]
        error = _error(events, status.get("message") or "")
    return _span(
        (_id(span["trace_id"]), _id(span["span_id"]), _id(span.get("parent_span_id"))),
        span.get("name") or "",
        _KINDS.get(kind) or kind_named(str(kind)),
        (_nanoseconds(span.get("start_time_unix_nano")), _nanoseconds(span.get("end_time_unix_nano"))),
        error,
        _json_attributes(span.get("attributes"), KNOWN_ATTRIBUTES),
        resource,
        truncated=bool(span.get("dropped_attributes_count") or span.get("dropped_events_count")),
    )


def _read_protobuf(resource: dict[str, str], span: trace_pb2.Span) -> Span:
    error = None
    if span.status.code in _FAILED:
        error = _error([_protobuf_attributes(event.attributes) for event in span.events], span.status.message)
    return _span(
        (_id(span.trace_id.hex()), _id(span.span_id.hex()), _id(span.parent_span_id.hex())),
        span.name,
        _KINDS.get(span.kind, "internal"),
        (span.start_time_unix_nano, span.end_time_unix_nano),
        error,
        _protobuf_attributes(pair for pair in span.attributes if pair.key in KNOWN_ATTRIBUTES),
        resource,
        truncated=bool(span.dropped_attributes_count or span.dropped_events_count),
    )


def _span(
    ids: tuple[str, str, str],
    name: str,
    kind: SpanKind,
    times: tuple[float, float],
    error: str | None,
    attributes: dict[str, str],
    resource: dict[str, str],
    truncated: bool,
) -> Span:
    start, end = times
    # Protobuf cannot tell a start of 0 from none, but the end can.
    timed = start > 0 or 0 < end < _YEAR
    for key in ("enduser.id", "session.id"):
        if key in resource:
            attributes.setdefault(key, resource[key])
    span = make_span(
        trace_id=ids[0],
        span_id=ids[1],
        parent_id=ids[2],
        name=name,
        service=resource.get("service.name", ""),
        kind=kind,
        start=instant(start, 1) if timed or start < 0 else None,
        duration=length(end - start, 1) if timed and end < 2**64 else None,
        error=error,
        attributes=attributes,
    )
    span.truncated = truncated
    return span


def _error(events: list[dict[str, str]], status: str) -> str:
    """A recorded exception says more than the status, which is often a stock phrase."""
    exceptions = [event for event in events if "exception.message" in event or "exception.type" in event]
    return failure_message(exceptions[-1]) if exceptions else status


@lru_cache(maxsize=64)  # the ids of the trace and of the parent come again and again
def _id(value: str | None) -> str:
    # Hex is valid base64 too, but never padded, and ids of 8 and 16 bytes always are.
    if value and value[-1] == "=" and _BASE64_ID.fullmatch(value):
        value = base64.urlsafe_b64decode(value).hex()
    return identifier(value)


def _nanoseconds(value: float | _Long | None) -> float:
    if isinstance(value, dict):
        return (value["high"] & 0xFFFFFFFF) << 32 | value["low"] & 0xFFFFFFFF
    return int(value or 0)


def _json_attributes(pairs: list[_Attribute] | None, wanted: frozenset[str] | None = None) -> dict[str, str]:
    return {
        pair["key"]: _json_value(pair.get("value"))
        for pair in pairs or ()
        if "key" in pair and (wanted is None or pair["key"] in wanted)
    }


def _json_value(value: Any) -> str:
    """The one field of an AnyValue, whatever its type."""
    if isinstance(value, dict):
        value = next(iter(value.values()), None)
    return text(value.get("low") if isinstance(value, dict) else value)


def _protobuf_attributes(pairs: Iterable[KeyValue]) -> dict[str, str]:
    return {pair.key: text(getattr(pair.value, pair.value.WhichOneof("value") or "string_value")) for pair in pairs}
