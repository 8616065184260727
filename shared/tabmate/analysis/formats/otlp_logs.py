"""The exceptions in an OTLP export of logs. Nothing of any other record is kept, nor any record's body."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from google.protobuf.message import DecodeError
from msgspec import Struct
from msgspec.structs import replace
from opentelemetry.proto.logs.v1 import logs_pb2

from tabmate.analysis.formats import otlp
from tabmate.analysis.formats.documents import parse_json, unpack
from tabmate.analysis.formats.wire import fields_of
from tabmate.analysis.spans import Raised, Span, describe, record_failure
from tabmate.errors import BadInput

_SEVERITIES = dict(logs_pb2.SeverityNumber.items())
_EXCEPTION = ("exception.type", "exception.message", "exception.stacktrace")


class Logged(Struct, frozen=True, gc=False):
    """An exception, masked, and the span in which it was logged."""

    trace_id: str
    span_id: str
    severity: int
    time: int
    raised: Raised


class _Log(otlp.Named):
    trace_id: str | None = None
    span_id: str | None = None
    severity_number: int | str | None = None
    time_unix_nano: int | float | otlp.Long | None = None
    observed_time_unix_nano: int | float | otlp.Long | None = None


class _Scope(otlp.Record):
    log_records: list[Any] | None = None


class _Resource(otlp.Record):
    scope_logs: list[_Scope] | None = None


class _Export(otlp.Record):
    resource_logs: list[_Resource] | None


def read_exceptions(data: bytes, *, protobuf: bool) -> list[Logged]:
    """Those that name a span. A record that cannot be read is passed over."""
    data = unpack(data)
    try:
        return list(filter(None, _from_protobuf(data) if protobuf else _from_json(data)))
    except (DecodeError, ValueError, RecursionError):
        raise BadInput("This is not an OTLP export of logs, or it is cut off.") from None


def with_exceptions(spans: list[Span], logged: Iterable[Logged]) -> list[Span]:
    """A span that recorded no exception itself gets the gravest that was logged in it, and of those the last."""
    in_order = sorted(logged, key=lambda one: (one.severity, one.time))
    by_span = {(one.trace_id, one.span_id): one.raised for one in in_order}
    return [_joined(span, by_span.get((span.trace_id, span.id))) for span in spans] if by_span else spans


def _joined(span: Span, raised: Raised | None) -> Span:
    if raised is None or span.raised:
        return span
    return replace(span, raised=raised, error=None if span.error is None else describe(raised))


def _from_protobuf(data: bytes) -> Iterator[Logged | None]:
    for group in fields_of(data, 1):
        for scope in fields_of(group, 2):
            for encoded in fields_of(scope, 2):
                if b"exception." in encoded:
                    with suppress(DecodeError):
                        log = logs_pb2.LogRecord.FromString(encoded)
                        time = log.time_unix_nano or log.observed_time_unix_nano
                        fields = otlp.protobuf_attributes(log.attributes)
                        yield _logged(log.trace_id.hex(), log.span_id.hex(), log.severity_number, time, fields)


def _from_json(data: bytes) -> Iterator[Logged | None]:
    exports = [otlp.convert(otlp.in_camel_case(value), _Export) for value in parse_json(data) if value != {}]
    scopes = (scope for one in exports for group in one.resource_logs or () for scope in group.scope_logs or ())
    for record in (record for scope in scopes for record in scope.log_records or ()):
        with suppress(ValueError):
            log = otlp.convert(record, _Log)
            severity = int(_SEVERITIES.get(str(log.severity_number), log.severity_number or 0))
            time = otlp.nanoseconds(log.time_unix_nano) or otlp.nanoseconds(log.observed_time_unix_nano)
            yield _logged(log.trace_id, log.span_id, severity, time, otlp.json_attributes(log))


def _logged(
    trace_id: str | None, span_id: str | None, severity: int, time: int, fields: dict[str, str]
) -> Logged | None:
    trace_id, span_id = otlp.read_id(trace_id), otlp.read_id(span_id)
    # The conventions keep the levels below INFO for exceptions that are no fault.
    if not trace_id or not span_id or 0 < severity < logs_pb2.SEVERITY_NUMBER_INFO:
        return None
    # A record's `code.*` is the line that logged it, so only the stack says which line raised.
    kind, message, stack = (fields.get(name, "") for name in _EXCEPTION)
    holder = Span()
    record_failure(holder, None, kind, message, stack)
    return Logged(trace_id, span_id, severity, time, holder.raised) if holder.raised else None
