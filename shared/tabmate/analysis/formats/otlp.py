"""OTLP as protobuf and as JSON, with the spellings of Tempo and of older exporters."""

import base64
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, TypeVar

import msgspec
from google.protobuf.message import DecodeError
from msgspec import Struct
from msgspec.structs import replace
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2
from pydantic.alias_generators import to_camel

from tabmate.analysis.conventions import KNOWN_ATTRIBUTES
from tabmate.analysis.formats.documents import is_plainly_within_limits, parse_json
from tabmate.analysis.formats.fields import LATEST, Batch, add_failure, identifier, inherited, instant, kind_named, text
from tabmate.analysis.formats.wire import fields_of, with_encoded_fields
from tabmate.analysis.memo import Memo
from tabmate.analysis.report import SpanKind
from tabmate.analysis.spans import Attributes, Span, make_span
from tabmate.errors import BadInput

_KINDS: dict[object, SpanKind] = {1: "internal", 2: "server", 3: "client", 4: "producer", 5: "consumer"}
_KINDS |= {str(number): kind for number, kind in _KINDS.items()}
_FAILED = (2, "2", "STATUS_CODE_ERROR", "ERROR")
_BASE64_ID = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==", re.ASCII)
_RESOURCE_LISTS = ("resourceSpans", "resource_spans", "batches")
_USUAL_START = re.compile(rb'\s*\{\s*"resourceSpans"')
_DROPPED = "tabmate.dropped_spans"  # the probes put it on the resource
_DAMAGED = "it is damaged, or holds text that is not UTF-8"
_NO_ID = bytes(8)
_YEAR = 365 * 24 * 3600 * 10**9

T = TypeVar("T")


class Record(Struct, rename="camel", gc=False):
    pass


class Long(Record):
    """How protobuf.js writes 64 bits: two signed halves."""

    low: int
    high: int


class _Value(Record):
    string_value: Any = None
    int_value: Any = None
    bool_value: Any = None
    double_value: Any = None
    array_value: Any = None


class _Attribute(Record):
    key: str = ""
    value: _Value | str | int | float | None = None


class Named(Record):
    """A resource, a scope or an event."""

    name: str | None = None
    attributes: list[_Attribute] | None = None


class _Status(Record):
    code: int | str | None = None
    message: str | None = None


class _Link(Record):
    span_id: str | int | None = None


class _BareSpan(Record):
    trace_id: str | int
    span_id: str | int
    parent_span_id: str | int | None = None
    name: str | int | None = None
    kind: int | str | None = None
    start_time_unix_nano: int | float | Long | None = None
    end_time_unix_nano: int | float | Long | None = None
    events: list[Named] | None = None
    links: list[_Link] | None = None
    status: _Status | None = None
    dropped_attributes_count: int | None = None
    dropped_events_count: int | None = None


class _Span(_BareSpan):
    attributes: list[_Attribute] | None = None


class _UsualSpan(_BareSpan):
    attributes: msgspec.Raw = msgspec.Raw(b"null")


class _Scope(Record):
    scope: Named | None = None
    instrumentation_library: Named | None = None
    spans: list[Any] | None = None


class _Resource(Record):
    resource: Named | None = None
    scope_spans: list[_Scope] | None = None
    instrumentation_library_spans: list[_Scope] | None = None


class _UsualScope(Record):
    spans: list[_UsualSpan]
    scope: Named | None = None


class _UsualResource(Record):
    scope_spans: list[_UsualScope]
    resource: Named | None = None


class _UsualExport(Record):
    resource_spans: list[_UsualResource]


_USUAL = msgspec.json.Decoder(_UsualExport, strict=False)
_USUAL_ATTRIBUTES = msgspec.json.Decoder(list[_Attribute] | None, strict=False)


class _Origin(NamedTuple):
    """What the spans of one batch have in common."""

    service: str
    scope: str
    attributes: Attributes


def recognises(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    # Other programs have "batches" too.
    batches = document.get("batches")
    is_tempo = isinstance(batches, list) and any(isinstance(batch, dict) and "resource" in batch for batch in batches)
    return is_tempo or "resourceSpans" in document or "resource_spans" in document


def usual_batches(data: bytes) -> list[Batch] | None:
    """JSON as today's exporters write it, read in one quick pass. None for anything else, which `batches` may read."""
    if not _USUAL_START.match(data) or not is_plainly_within_limits(data):
        return None
    try:
        exports = _USUAL.decode_lines(data)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    found = []
    for group in (group for export in exports for group in export.resource_spans):
        found += _dropped(json_attributes(group.resource or Named()))
        for scope in group.scope_spans:
            found.append(Batch(scope.spans, partial(_read_usual, _json_origin(group.resource, scope.scope))))
    return found


def batches(document: dict[str, Any]) -> Iterator[Batch]:
    groups: Any = next(filter(None, map(document.get, _RESOURCE_LISTS)), [])
    for group in convert(in_camel_case(groups), list[_Resource]):
        yield from _dropped(json_attributes(group.resource or Named()))
        for scope in group.scope_spans or group.instrumentation_library_spans or ():
            origin = _json_origin(group.resource, scope.scope or scope.instrumentation_library)
            yield Batch(scope.spans or (), partial(_convert_and_read, origin))


def protobuf_batches(data: bytes) -> Iterator[Batch]:
    try:
        groups = _messages()["TracesData"].FromString(data).resource_spans
        resources = [_RESOURCES[group.resource] for group in groups]
    except DecodeError:
        yield from _batches_span_by_span(data)
        return
    for group, resource in zip(groups, resources, strict=True):
        yield from _dropped(resource)
        for scope in group.scope_spans:
            yield Batch(scope.spans, partial(_read_protobuf, _origin(resource, scope.scope.name)))


def _batches_span_by_span(data: bytes) -> Iterator[Batch]:
    try:
        for group in fields_of(data, 1):
            resource = _RESOURCES[b"".join(fields_of(group, 1))]
            yield from _dropped(resource)
            for scope in fields_of(group, 2):
                name = InstrumentationScope.FromString(b"".join(fields_of(scope, 1))).name
                yield Batch(fields_of(scope, 2), partial(_decode_and_read, _origin(resource, name)))
    except DecodeError:
        raise BadInput("This is not OTLP protobuf, or it is cut off.") from None


def _decode_and_read(origin: _Origin, record: bytes) -> Span:
    try:
        return _read_protobuf(origin, _messages()["Span"].FromString(record))
    except DecodeError:
        raise ValueError(_DAMAGED) from None


@cache
def _messages() -> dict[str, Any]:
    return with_encoded_fields(trace_pb2.DESCRIPTOR, {"ResourceSpans.resource", "Span.attributes"})


def _dropped(resource: dict[str, str]) -> list[Batch]:
    """A batch of its own, since the count may come with no spans."""
    count = resource.get(_DROPPED, "")[:18]
    return [Batch((), Span, int(count))] if count.isdecimal() else []


def convert(value: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        raise ValueError(": ".join(filter(None, (place.strip(".`"), problem.replace("`", ""))))) from None


def in_camel_case(value: Any) -> Any:
    if isinstance(value, list):
        return [in_camel_case(item) for item in value]
    if isinstance(value, dict):
        return {to_camel(key) if "_" in key else key: in_camel_case(item) for key, item in value.items()}
    return value


def _origin(resource: dict[str, str], scope: str) -> _Origin:
    return _Origin(resource.get("service.name", ""), scope, inherited(resource))


def _json_origin(resource: Named | None, scope: Named | None) -> _Origin:
    return _origin(json_attributes(resource) if resource else {}, (scope and scope.name) or "")


def _convert_and_read(origin: _Origin, value: Any) -> Span:
    record = convert(value, _Span)
    return _completed(_described_by_json(origin, record.name, record.kind, record.attributes), record)


def _read_usual(origin: _Origin, record: _UsualSpan) -> Span:
    return _completed(replace(_BY_JSON[origin, record.name, record.kind, bytes(record.attributes)]), record)


def _described_by_text(key: tuple[_Origin, str | int | None, str | int | None, bytes]) -> Span:
    origin, name, kind, encoded = key
    try:
        attributes = _USUAL_ATTRIBUTES.decode(encoded)
    except (ValueError, msgspec.DecodeError):  # as for a byte that is not UTF-8, which the slower reader allows
        attributes = convert({"attributes": in_camel_case(parse_json(encoded)[0])}, Named).attributes
    return _described_by_json(origin, name, kind, attributes)


def _described_by_json(
    origin: _Origin, name: str | int | None, kind: str | int | None, attributes: list[_Attribute] | None
) -> Span:
    known = tuple([(pair.key, _json_value(pair.value)) for pair in attributes or () if pair.key in KNOWN_ATTRIBUTES])
    span_kind = _KINDS.get(kind) or kind_named(str(kind))
    return make_span(str(name or ""), origin.service, span_kind, origin.scope, origin.attributes + known)


def _completed(span: Span, record: _BareSpan) -> Span:
    span.trace_id = _repeated_id(record.trace_id)
    span.id = read_id(record.span_id)
    span.parent_id = _repeated_id(record.parent_span_id)
    _set_times(span, nanoseconds(record.start_time_unix_nano), nanoseconds(record.end_time_unix_nano))
    if record.dropped_attributes_count or record.dropped_events_count:
        span.truncated = True
    if record.links:
        span.link = read_id(record.links[0].span_id)
    status = record.status
    failure = (status.message or "") if status and status.code in _FAILED else None
    if failure is not None or record.events:
        add_failure(span, failure, _exception(map(json_attributes, record.events or ())))
    return span


def _described_by_protobuf(key: tuple[_Origin, str, int, tuple[bytes, ...]]) -> Span:
    origin, name, kind, encoded = key
    known = tuple(filter(None, map(_KNOWN_PAIRS.__getitem__, encoded)))
    return make_span(name, origin.service, _KINDS.get(kind, "internal"), origin.scope, origin.attributes + known)


def _known_pair(encoded: bytes) -> tuple[str, str] | None:
    try:
        pair = KeyValue.FromString(encoded)
    except DecodeError:
        raise ValueError(_DAMAGED) from None
    return (pair.key, pair.value.string_value or _protobuf_value(pair.value)) if pair.key in KNOWN_ATTRIBUTES else None


def _size_of(origin: _Origin) -> int:
    return len(origin.service) + len(origin.scope) + sum([len(value) for _, value in origin.attributes])


# Attributes stay encoded until they are seen for the first time. The spans of a loop, and those of the next request
# to the same route, then cost one look-up each.
_BY_JSON = Memo(_described_by_text, lambda key: _size_of(key[0]) + len(f"{key[1]}{key[2]}") + len(key[3]))
_BY_PROTOBUF = Memo(_described_by_protobuf, lambda key: _size_of(key[0]) + len(key[1]) + sum(map(len, key[3])))
_KNOWN_PAIRS = Memo(_known_pair, len)
_RESOURCES: Memo[bytes, dict[str, str]] = Memo(
    lambda one: protobuf_attributes(Resource.FromString(one).attributes), len
)


def _read_protobuf(origin: _Origin, record: Any) -> Span:
    span = replace(_BY_PROTOBUF[origin, record.name, record.kind, tuple(record.attributes[:])])
    span.trace_id = _repeated_binary_id(record.trace_id)
    span.id = _binary_id(record.span_id)
    span.parent_id = _repeated_binary_id(record.parent_span_id)
    _set_times(span, record.start_time_unix_nano, record.end_time_unix_nano)
    if record.dropped_attributes_count or record.dropped_events_count:
        span.truncated = True
    if record.links:
        span.link = _binary_id(record.links[0].span_id)
    failure = record.status.message if record.status.code in _FAILED else None
    if failure is not None or record.events:
        add_failure(span, failure, _exception(protobuf_attributes(event.attributes) for event in record.events))
    return span


def _set_times(span: Span, start: int, end: int) -> None:
    # Protobuf cannot tell a start of 0 from none, but the end can.
    if start or 0 < end < _YEAR:
        span.start = start if 0 <= start <= LATEST else instant(start, 1)
        span.duration = end - start if start <= end <= LATEST else None


def _exception(events: Iterable[dict[str, str]]) -> dict[str, str]:
    exceptions = [event for event in events if "exception.message" in event or "exception.type" in event]
    return exceptions[-1] if exceptions else {}


def read_id(value: str | int | None) -> str:
    if type(value) is str and len(value) == 16 and value.isalnum() and value.islower():  # as nearly all are
        return value
    value = str(value or "")
    # Hex is valid base64 too, but never padded, and ids of 8 and 16 bytes always are.
    if value[-1:] == "=" and _BASE64_ID.fullmatch(value):
        value = base64.urlsafe_b64decode(value).hex()
    return identifier(value)


def _binary_id(value: bytes) -> str:
    return value.hex() if len(value) == len(_NO_ID) and value != _NO_ID else read_id(value.hex())


# The ids of the trace and of the parent come again and again.
_repeated_id = lru_cache(maxsize=256)(read_id)
_repeated_binary_id = lru_cache(maxsize=256)(_binary_id)


def nanoseconds(value: float | Long | None) -> int:
    if type(value) is int:
        return value
    if isinstance(value, Long):
        return (value.high & 0xFFFFFFFF) << 32 | value.low & 0xFFFFFFFF
    if value and not abs(value) < 2**64:
        raise ValueError("its times are not between 1970 and 2262")
    return int(value or 0)


def json_attributes(holder: Named) -> dict[str, str]:
    return {pair.key: _json_value(pair.value) for pair in holder.attributes or ()}


def _json_value(value: _Value | str | float | None) -> str:
    if not isinstance(value, _Value):
        return text(value)
    if type(value.string_value) is str:
        return value.string_value
    if isinstance(value.int_value, dict):
        return text(value.int_value.get("low"))
    if isinstance(value.array_value, dict):  # a header is a list of one text
        items = value.array_value.get("values")
        first = items[0] if isinstance(items, list) and items else None
        return text(first.get("stringValue")) if isinstance(first, dict) else ""
    return text(value.int_value) or text(value.bool_value) or text(value.double_value) or text(value.string_value)


def protobuf_attributes(pairs: Iterable[KeyValue]) -> dict[str, str]:
    return {pair.key: _protobuf_value(pair.value) for pair in pairs}


def _protobuf_value(value: AnyValue) -> str:
    field = value.WhichOneof("value") or "string_value"
    if field == "array_value":
        return next((item.string_value for item in value.array_value.values), "")
    return text(getattr(value, field))
