"""Zipkin v2: a list of spans, in which a call's two halves share an id and a span may come in fragments."""

from collections.abc import Iterator
from typing import Any, Required

from pydantic import TypeAdapter, with_config
from typing_extensions import TypedDict

from tabmate.analysis.formats.fields import (
    CAMEL_CASE,
    Batch,
    Number,
    add_failure,
    identifier,
    instant,
    kind_named,
    known,
    length,
    scope_in,
    text,
)
from tabmate.analysis.spans import Span, make_span
from tabmate.errors import BadInput

_MICROSECOND = 1000
_TELLING_FIELDS = ("localEndpoint", "duration", "parentId", "annotations", "binaryAnnotations")


@with_config(CAMEL_CASE)
class _Endpoint(TypedDict, total=False):
    service_name: str | None
    ipv4: str | None
    ipv6: str | None
    port: int | None


@with_config(CAMEL_CASE)
class _Span(TypedDict, total=False):
    trace_id: Required[str]
    id: Required[str]
    parent_id: str | None
    name: str | None
    kind: str | None
    timestamp: Number | None
    duration: Number | None
    shared: bool | None
    local_endpoint: _Endpoint | None
    remote_endpoint: _Endpoint | None
    tags: dict[str, Any] | None


_SPAN = TypeAdapter(_Span)


def recognises(document: Any) -> bool:
    """An application's own JSON may well hold a `traceId` and an `id`, so those alone do not decide."""
    return any(
        isinstance(record, dict)
        and "traceId" in record
        and isinstance(record.get("id"), str)
        and any(field in record for field in _TELLING_FIELDS)
        for record in _records(document)[:100]
    )


def batches(document: Any) -> Iterator[Batch]:
    yield Batch(_records(document), _read)


def _records(document: Any) -> list[Any]:
    return document if isinstance(document, list) else [document]


def _read(record: Any) -> Span:
    raw = _SPAN.validate_python(record)
    if "binaryAnnotations" in record:
        raise BadInput("This is Zipkin's v1 format. Ask Zipkin for the trace at /api/v2 instead.")
    tags = {key: text(value) for key, value in (raw.get("tags") or {}).items()}
    local = raw.get("local_endpoint") or {}
    peer = (raw.get("remote_endpoint") or {}).get("service_name")
    if peer:
        tags.setdefault("peer.service", peer)
    service = local.get("service_name") or ""
    span = make_span(raw.get("name") or "", service, kind_named(raw.get("kind")), scope_in(tags), known(tags))
    span.trace_id = identifier(raw["trace_id"])
    span.id = identifier(raw["id"])
    span.parent_id = identifier(raw.get("parent_id"))
    span.start = instant(raw.get("timestamp"), _MICROSECOND)
    span.duration = length(raw.get("duration"), _MICROSECOND)
    if "error" in tags:
        status = tags.pop("error")
        exception = {key: value for key, value in tags.items() if key.startswith("exception.")}
        add_failure(span, "" if status.lower() == "true" else status, exception)
    span.shared = bool(raw.get("shared"))
    span.endpoint = f"{local.get('ipv4') or local.get('ipv6')}:{local.get('port')}"
    return span
