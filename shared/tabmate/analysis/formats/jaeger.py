"""One trace as Jaeger's query API and its UI's export write it."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Required

from pydantic import ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

from tabmate.analysis.formats.fields import (
    Batch,
    Number,
    add_failure,
    identifier,
    inherited,
    instant,
    kind_named,
    known,
    length,
    scope_in,
    text,
)
from tabmate.analysis.spans import Span, make_span

_MICROSECOND = 1000


class _Tag(TypedDict, total=False):
    key: Required[str]
    value: Any


class _Log(TypedDict, total=False):
    fields: list[_Tag] | None


class _Process(TypedDict, total=False):
    serviceName: str | None
    tags: list[_Tag] | None


class _Reference(TypedDict, total=False):
    refType: str | None
    traceID: str | None
    spanID: str | None


@with_config(ConfigDict(coerce_numbers_to_str=True))
class _Span(TypedDict, total=False):
    traceID: str | None
    spanID: Required[str]
    parentSpanID: str | None
    references: list[_Reference] | None
    operationName: str | None
    startTime: Number | None
    duration: Number | None
    processID: str | None
    process: _Process | None
    tags: list[_Tag] | None
    logs: list[_Log] | None


class _Trace(TypedDict, total=False):
    traceID: str | None
    spans: list[Any] | None
    processes: dict[str, _Process] | None


_TRACE = TypeAdapter(_Trace)
_SPAN = TypeAdapter(_Span)


def recognises(document: Any) -> bool:
    if not isinstance(document, dict) or "spans" not in document:
        return False
    spans = document["spans"]
    first = spans[0] if isinstance(spans, list) and spans else None
    return "processes" in document or (isinstance(first, dict) and "spanID" in first)


def batches(document: dict[str, Any]) -> Iterator[Batch]:
    trace = _TRACE.validate_python(document)
    yield Batch(trace.get("spans") or (), partial(_read, trace))


def _read(trace: _Trace, record: Any) -> Span:
    raw = _SPAN.validate_python(record)
    tags = _tags(raw.get("tags"))
    trace_id = identifier(raw.get("traceID") or trace.get("traceID"))
    process = raw.get("process") or (trace.get("processes") or {}).get(raw.get("processID") or "") or {}
    parent = _parent(raw, trace_id)
    service = process.get("serviceName") or ""
    kind = kind_named(tags.get("span.kind"))
    span = make_span(
        raw.get("operationName") or "",
        service,
        kind,
        scope_in(tags),
        inherited(_tags(process.get("tags"))) + known(tags),
    )
    span.trace_id = trace_id
    span.id = identifier(raw["spanID"])
    span.parent_id = identifier(parent.get("spanID"))
    span.start = instant(raw.get("startTime"), _MICROSECOND)
    span.duration = length(raw.get("duration"), _MICROSECOND)
    _add_failure(span, raw, tags)
    span.follows = parent.get("refType") == "FOLLOWS_FROM"
    links = (reference for reference in raw.get("references") or () if reference is not parent)
    span.link = next((identifier(reference.get("spanID")) for reference in links), "")
    return span


def _parent(raw: _Span, trace_id: str) -> _Reference:
    """A reference to another trace is a link, not a parent."""
    own = trace_id.lstrip("0")
    references = [
        reference
        for reference in raw.get("references") or ()
        if identifier(reference.get("traceID") or trace_id).lstrip("0") == own
    ]
    for reference in references:
        if reference.get("refType") != "FOLLOWS_FROM":
            return reference
    if references:
        return references[0]
    parent = raw.get("parentSpanID")
    return {"spanID": "" if parent == "0" else parent}


def _add_failure(span: Span, raw: _Span, tags: dict[str, str]) -> None:
    logs = [_tags(log.get("fields")) for log in raw.get("logs") or ()]
    exceptions = [log for log in logs if log.get("event") == "exception"]
    if tags.get("error", "").lower() == "true" or tags.get("otel.status_code", "").upper() == "ERROR":
        errors = [log for log in logs if "error" in (log.get("event"), log.get("level")) or "error" in log]
        add_failure(span, tags.get("otel.status_description", ""), (exceptions or errors or [tags])[-1])
    elif exceptions:
        add_failure(span, None, exceptions[-1])


def _tags(tags: list[_Tag] | None) -> dict[str, str]:
    return {tag["key"]: text(tag.get("value")) for tag in tags or ()}
