"""Spans and queries as OTLP's JSON, with the standard library alone.

The stock exporter needs a recent protobuf, and fails in an app that has an older one, whose version must win.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tabmate_probe.auto.libraries import PRIVATE_COPY
from tabmate_probe.auto.queries import Query
from tabmate_probe.masking.messages import mask_message
from tabmate_probe.masking.spans import Masker, mask_event

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

_CLIENT = 3
_ERROR = 2


def encode(spans: Sequence[ReadableSpan | Query], resource: Mapping[str, Any], masker: Masker) -> dict[str, Any]:
    by_scope = defaultdict(list)
    for span in spans:
        if isinstance(span, Query):
            by_scope[f"tabmate.{span.database.library}"].append(_query(span, masker))
        else:
            by_scope[span.instrumentation_scope.name if span.instrumentation_scope else ""].append(_span(span, masker))
    scopes = [
        {"scope": {"name": name.replace(PRIVATE_COPY, "opentelemetry")}, "spans": encoded}
        for name, encoded in by_scope.items()
    ]
    return {
        "resourceSpans": [{"resource": {"attributes": _attributes(masker.resource(resource))}, "scopeSpans": scopes}]
    }


def _query(query: Query, masker: Masker) -> dict[str, Any]:
    attributes: dict[str, Any] = {"db.system": query.database.system}
    if query.statement:
        attributes["db.statement"] = query.statement
    if query.site:
        attributes |= query.site.attributes()
    name = next(iter(query.statement.split(None, 1)), "connect")[:32].partition("'")[0]
    name, attributes = masker.span(name, attributes | query.attributes)
    encoded = {
        "traceId": f"{query.trace_id:032x}",
        "spanId": f"{query.span_id:016x}",
        "parentSpanId": f"{query.parent_id:016x}" if query.parent_id else "",
        "name": _text(name),
        "kind": _CLIENT,
        "startTimeUnixNano": str(query.start),
        "endTimeUnixNano": str(query.end),
        "attributes": _attributes(attributes),
    }
    if query.exception:
        event = _event("exception", query.end, query.exception)
        encoded |= {"events": [event], "status": {"code": _ERROR}}
    return encoded


def _span(span: ReadableSpan, masker: Masker) -> dict[str, Any]:
    name, attributes = masker.span(str(span.name), span.attributes or {})
    description = span.status.description
    return {
        **_ids(span.context),
        "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
        "name": _text(name),
        "kind": span.kind.value + 1,  # OTLP keeps 0 for "unspecified"
        "startTimeUnixNano": str(span.start_time),
        "endTimeUnixNano": str(span.end_time),
        "attributes": _attributes(attributes),
        "droppedAttributesCount": span.dropped_attributes,
        "events": [_event(event.name, event.timestamp, event.attributes or {}) for event in span.events],
        "links": [_ids(link.context) for link in span.links],
        "status": {"code": span.status.status_code.value, "message": mask_message(description) if description else ""},
    }


def _event(name: str, time: int, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """An app may name an event by a line of its log."""
    name = name if name == "exception" or name.startswith("tabmate.") else "event"
    return {"name": name, "timeUnixNano": str(time), "attributes": _attributes(mask_event(attributes))}


def _ids(context: Any) -> dict[str, str]:
    return {"traceId": f"{context.trace_id:032x}", "spanId": f"{context.span_id:016x}"}


def _attributes(attributes: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    return [
        _repeated(key, value) if type(value) in (str, int) else _attribute(key, value)
        for key, value in (attributes or {}).items()
    ]


def _attribute(key: str, value: object) -> dict[str, Any]:
    return {"key": key, "value": _value(value)}


_repeated = lru_cache(maxsize=512, typed=True)(_attribute)  # the spans of a loop say the same things


def _value(value: object) -> dict[str, Any]:
    if isinstance(value, str):
        return {"stringValue": _text(value)}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(int(value))}
    if isinstance(value, float):
        return {"doubleValue": json.dumps(value)}  # as text, which is how OTLP's JSON can hold NaN
    if isinstance(value, list | tuple):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {"stringValue": _text(str(value))}


def _text(text: object) -> str:
    """Half of a surrogate pair, as in a badly encoded path, would make the whole batch unreadable."""
    return str(text).encode(errors="replace").decode()
