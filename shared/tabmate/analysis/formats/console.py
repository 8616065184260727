"""What the console exporter of OpenTelemetry's Python SDK prints: one JSON object for each span, end to end."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Required

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from tabmate.analysis.formats.fields import Batch, add_failure, identifier, kind_named, known, moment, text
from tabmate.analysis.spans import Span, make_span


class _Context(TypedDict):
    trace_id: str
    span_id: str


class _Status(TypedDict, total=False):
    status_code: str | None
    description: str | None


class _Attributed(TypedDict, total=False):
    name: str | None
    attributes: dict[str, Any] | None


class _Span(_Attributed, total=False):
    context: Required[_Context]
    parent_id: str | None
    kind: str | None
    start_time: datetime | None
    end_time: datetime | None
    status: _Status | None
    events: list[_Attributed] | None
    resource: _Attributed | None


_SPAN = TypeAdapter(_Span)


def recognises(document: Any) -> bool:
    if not isinstance(document, dict) or "start_time" not in document:
        return False
    context = document.get("context")
    return isinstance(context, dict) and "span_id" in context and "trace_id" in context


def batches(document: dict[str, Any]) -> Iterator[Batch]:
    yield Batch([document], _read)


def _read(record: Any) -> Span:
    raw = _SPAN.validate_python(record)
    service = _attributes(raw.get("resource") or {}).get("service.name", "")
    kind = kind_named((raw.get("kind") or "").removeprefix("SpanKind."))
    span = make_span(raw.get("name") or "", service, kind, "", known(_attributes(raw)))
    span.trace_id = _id(raw["context"]["trace_id"])
    span.id = _id(raw["context"]["span_id"])
    span.parent_id = _id(raw.get("parent_id"))
    span.start = moment(raw.get("start_time"))
    end = moment(raw.get("end_time"))
    if span.start is not None and end is not None and end >= span.start:
        span.duration = end - span.start

    status = raw.get("status") or {}
    failure = (status.get("description") or "") if status.get("status_code") == "ERROR" else None
    exceptions = [_attributes(event) for event in raw.get("events") or () if event.get("name") == "exception"]
    add_failure(span, failure, exceptions[-1] if exceptions else {})
    return span


def _id(value: str | None) -> str:
    return identifier((value or "").removeprefix("0x"))


def _attributes(holder: _Attributed) -> dict[str, str]:
    return {key: text(value) for key, value in (holder.get("attributes") or {}).items()}
