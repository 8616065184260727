"""Spans and queries as OTLP's JSON, with the standard library alone.

The stock exporter needs a recent protobuf, and fails in an app that has an older one, whose version must win.
It is put together from pieces of text, since spans say the same few things again and again.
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
from tabmate_probe.masking.statements import MAX_STATEMENT
from tabmate_probe.sites import Site

if TYPE_CHECKING:
    from tabmate_probe.auto.tracer import Span, Trace

WHOLE = "tabmate.whole"  # on a request that nothing can be added to: the number of spans in its trace

_SERVER, _CLIENT = 2, 3
_ERROR = 2
_CACHED = 1024
_REPEATED = frozenset((str, int))


class Encoder:
    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._statement = lru_cache(maxsize=_CACHED)(self._encode_statement)
        self._facts = lru_cache(maxsize=_CACHED)(self._encode_facts)

    def encode(self, spans: Sequence[Span | Query], resource: Mapping[str, Any]) -> bytes:
        by_scope = defaultdict(list)
        parent, head = None, ""
        for span in spans:
            if not isinstance(span, Query):
                by_scope[span.scope.replace(PRIVATE_COPY, "opentelemetry")].append(self._span(span))
                continue
            if span.parent != parent:
                parent, head = span.parent, _head(*span.parent)
            library, system = span.database
            scope, said = self._statement(span.statement[: MAX_STATEMENT + 1], span.site, library, system)
            facts = self._facts(*span.attributes.items()) if span.attributes else ""
            by_scope[scope].append(
                f'{head},"spanId":"{span.span_id:016x}","startTimeUnixNano":"{span.start}","endTimeUnixNano":'
                f'"{span.end}",{said}{facts}]{_failure(span.end, span.exception) if span.exception else ""}}}'
            )
        scopes = ",".join(
            f'{{"scope":{{"name":{_text(name)}}},"spans":[{",".join(encoded)}]}}' for name, encoded in by_scope.items()
        )
        attributes = _attributes(self._masker.resource(resource))
        return f'{{"resourceSpans":[{{"resource":{{"attributes":[{attributes}]}},"scopeSpans":[{scopes}]}}]}}'.encode()

    def _encode_statement(self, statement: str, site: Site | None, library: str, system: str) -> tuple[str, str]:
        """The scope, and what each run of a statement from one line says. The list of attributes is left open."""
        attributes: dict[str, Any] = {"db.system": system}
        if statement:
            attributes["db.statement"] = statement
        if site:
            attributes |= site.attributes()
        name = next(iter(statement.split(None, 1)), "connect")[:32].partition("'")[0]
        name, attributes = self._masker.span(name, attributes)
        return f"tabmate.{library}", f'"name":{_text(name)},"kind":{_CLIENT},"attributes":[{_attributes(attributes)}'

    def _encode_facts(self, *facts: tuple[str, str]) -> str:
        encoded = _attributes(self._masker.wanted(dict(facts)))
        return encoded and f",{encoded}"

    def _span(self, span: Span) -> str:
        name, attributes = self._masker.span(str(span.name), span.attributes.copy())
        kind = span.kind.value + 1  # OTLP keeps 0 for "unspecified"
        if kind == _SERVER and span.parent is None and span.trace.is_whole_with(span):
            attributes[WHOLE] = span.number
        encoded = (
            f'{_head(span.trace, span.parent.span_id if span.parent else 0)},"spanId":"{span.span_id:016x}",'
            f'"startTimeUnixNano":"{int(span.start_time)}","endTimeUnixNano":"{int(span.end_time or 0)}",'
            f'"name":{_text(name)},"kind":{kind},"attributes":[{_attributes(attributes)}]'
        )
        encoded += f',"events":[{",".join(_event(*event) for event in span.events) if span.events else ""}]'
        if span.links:
            links = [{"traceId": f"{link.trace_id:032x}", "spanId": f"{link.span_id:016x}"} for link in span.links]
            encoded += f',"links":{json.dumps(links)}'
        message = _text(mask_message(span.status.description)) if span.status.description else '""'
        return f'{encoded},"status":{{"code":{span.status.status_code.value},"message":{message}}}}}'


def _head(trace: Trace, parent_id: int) -> str:
    return f'{{"traceId":"{trace.id:032x}","parentSpanId":"{format(parent_id, "016x") if parent_id else ""}"'


def _failure(time: int, exception: Mapping[str, Any]) -> str:
    return f',"events":[{_event("exception", time, exception)}],"status":{{"code":{_ERROR}}}'


def _event(name: str, time: int, attributes: Mapping[str, Any]) -> str:
    """An app may name an event by a line of its log."""
    name = name if name == "exception" or str(name).startswith("tabmate.") else "event"
    return f'{{"name":{_text(name)},"timeUnixNano":"{int(time)}","attributes":[{_attributes(mask_event(attributes))}]}}'


def _attributes(attributes: Mapping[str, Any]) -> str:
    return ",".join(
        [(_repeated if type(value) in _REPEATED else _attribute)(key, value) for key, value in attributes.items()]
    )


def _attribute(key: str, value: object) -> str:
    return f'{{"key":{_text(key)},"value":{_value(value)}}}'


_repeated = lru_cache(maxsize=_CACHED // 2, typed=True)(_attribute)


def _value(value: object) -> str:
    if isinstance(value, bool):
        return f'{{"boolValue":{json.dumps(value)}}}'
    if isinstance(value, int):
        return f'{{"intValue":"{int(value)}"}}'
    if isinstance(value, float):
        return f'{{"doubleValue":"{json.dumps(value)}"}}'  # as text, which is how OTLP's JSON can hold NaN
    if isinstance(value, list | tuple):
        return f'{{"arrayValue":{{"values":[{",".join(map(_value, value))}]}}}}'
    return f'{{"stringValue":{_text(value)}}}'


def _text(text: object) -> str:
    """Half of a surrogate pair, as in a badly encoded path, would make the whole batch unreadable."""
    return json.encoder.encode_basestring_ascii(str(text).encode(errors="replace").decode())
