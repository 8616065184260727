"""OTLP/HTTP in JSON, with the standard library alone.

The stock exporter needs a recent protobuf, and fails in an app that has an older one, whose version must win.
"""

import http.client
import json
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

_TIMEOUT = 10
_TRY_AGAIN = (429, 502, 503, 504)
_MAX_UNSENT_BYTES = 64 * 2**20


class JsonExporter(SpanExporter):
    """What cannot be sent now goes with a later batch, or at exit.

    A failure is silent: the command has said, once, if Tabmate is not there.
    """

    def __init__(self, endpoint: str, token: str) -> None:
        self._url = urlsplit(endpoint)
        # Taken now, since a test that records or forbids HTTP replaces these classes.
        self._connect = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._unsent: deque[bytes] = deque()

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        self._unsent.append(json.dumps(encode(spans), separators=(",", ":"), check_circular=False).encode())
        self._send_all()
        excess = sum(map(len, self._unsent)) - _MAX_UNSENT_BYTES
        while excess > 0:
            excess -= len(self._unsent.popleft())
        return SpanExportResult.FAILURE if self._unsent else SpanExportResult.SUCCESS

    def shutdown(self) -> None:
        self._send_all()

    def _send_all(self) -> None:
        """Newest first, so that a batch that always fails holds up none that come after it."""
        while self._unsent and self._is_answered(self._unsent[-1]):
            self._unsent.pop()

    def _is_answered(self, body: bytes) -> bool:
        try:
            with closing(self._connect(self._url.netloc, timeout=_TIMEOUT)) as connection:
                connection.request("POST", self._url.path, body, self._headers)
                with connection.getresponse() as response:
                    return response.status not in _TRY_AGAIN
        except Exception:  # a test that forbids sockets raises an error of its own
            return False


def encode(spans: Sequence[ReadableSpan]) -> dict[str, Any]:
    """The spans are of one provider, and so of one resource."""
    by_scope = defaultdict(list)
    for span in spans:
        scope = span.instrumentation_scope
        by_scope[scope.name if scope else ""].append(_span(span))
    scopes = [{"scope": {"name": name}, "spans": encoded} for name, encoded in by_scope.items()]
    resource = {"attributes": _attributes(spans[0].resource.attributes)}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": scopes}]}


def _span(span: ReadableSpan) -> dict[str, Any]:
    return {
        **_ids(span.context),
        "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
        "name": _text(span.name),
        "kind": span.kind.value + 1,  # OTLP keeps 0 for "unspecified"
        "startTimeUnixNano": str(span.start_time),
        "endTimeUnixNano": str(span.end_time),
        "attributes": _attributes(span.attributes),
        "droppedAttributesCount": span.dropped_attributes,
        "events": [
            {"name": event.name, "timeUnixNano": str(event.timestamp), "attributes": _attributes(event.attributes)}
            for event in span.events
        ],
        "links": [_ids(link.context) for link in span.links],
        "status": {"code": span.status.status_code.value, "message": _text(span.status.description or "")},
    }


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
