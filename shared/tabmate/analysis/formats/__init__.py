"""Reading a trace file of any format into spans. Nothing after this knows the format."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import ValidationError

from tabmate.analysis.formats import console, har, jaeger, otlp, zipkin
from tabmate.analysis.formats.documents import parse_json, peek, unpack
from tabmate.analysis.formats.fields import Batch
from tabmate.analysis.limits import MAX_SPANS
from tabmate.analysis.masking.text import plain
from tabmate.analysis.report import Format
from tabmate.analysis.spans import Span
from tabmate.errors import BadInput, TooLarge, describe


class _Reader(Protocol):
    def recognises(self, document: Any) -> bool: ...
    def batches(self, document: Any) -> Iterator[Batch]: ...


_READERS: dict[Format, _Reader] = {"otlp": otlp, "jaeger": jaeger, "zipkin": zipkin, "har": har, "console": console}
_TITLES: dict[Format, str] = {
    "otlp": "OTLP",
    "jaeger": "Jaeger",
    "zipkin": "Zipkin",
    "har": "HAR",
    "console": "Console",
}
# What applications, Jaeger's two APIs and Tempo wrap their traces in.
_ENVELOPES = ("traces", "data", "result", "trace")
# A message begins with the byte of a newline, and soon holds control bytes, which JSON never does.
_PROTOBUF = re.compile(rb"\n[^\x00-\x08\x0e-\x1f]{0,4096}[\x00-\x08\x0e-\x1f]")
# Either holds about 10,000 spans.
_SMALL_JSON, _SMALL_PROTOBUF = 4 * 2**20, 2**20


class NoSpans(BadInput):
    """Nothing at all, or a trace file with nothing in it."""


class NotATrace(BadInput):
    """Sound JSON of some other kind."""

    def __init__(self, value: Any) -> None:
        super().__init__("This is JSON, but not a trace in OTLP, Jaeger, Zipkin v2 or HAR format.")
        self.value = value


@dataclass(frozen=True)
class Recording:
    format: Format
    spans: list[Span]
    dropped: int = 0  # the most spans that one sender said it had lost
    unread: int = 0  # spans of an export that could not be read, or that belong to no trace
    why_unread: str = ""  # of the first

    def apart_from_others(self, name: str) -> "Recording":
        """For a file that is read with others: every HAR file calls its first page `page_1`."""
        for span in self.spans if self.format == "har" else ():
            span.trace_id = f"{name} {span.trace_id}"
        return self


def is_small(data: bytes) -> bool:
    """Whether reading it, or refusing it, takes well under a second."""
    if len(data) > _SMALL_JSON:
        return False
    start = peek(data, _SMALL_JSON + 1)
    return len(start) <= (_SMALL_PROTOBUF if _PROTOBUF.match(start) else _SMALL_JSON)


@contextmanager
def _refusing_depth() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise BadInput("The JSON is nested too deeply.") from None


@_refusing_depth()
def read(data: bytes) -> Recording:
    data = unpack(data)
    if _PROTOBUF.match(data):
        return _read_batches([("otlp", batch) for batch in otlp.protobuf_batches(data)])
    usual = _usual_otlp(data)
    if usual:
        return _read_batches(usual)
    values = parse_json(data)
    documents = [document for value in values for document in _documents(value)]
    if not values:
        raise NoSpans("This is empty.")
    if not documents and not all(map(_is_empty, values)):
        raise NotATrace(values[0] if len(values) == 1 else values)
    return _read_batches(list(_batches(documents)))


@_refusing_depth()
def export_as_recording(data: bytes, *, protobuf: bool) -> Recording:
    """Unlike a file, an export cannot be mended and sent again, so its good spans are kept and the rest counted."""
    data = unpack(data)
    batches: list[tuple[Format, Batch]]
    if protobuf:
        batches = [("otlp", batch) for batch in otlp.protobuf_batches(data)]
    else:
        batches = _usual_otlp(data) or _any_otlp(data)
    has_spans = any(batch.records for _, batch in batches)
    return _read_batches(batches, is_export=True) if has_spans else Recording("otlp", [], _dropped(batches))


def _dropped(batches: list[tuple[Format, Batch]]) -> int:
    return max((batch.dropped for _, batch in batches), default=0)


def _usual_otlp(data: bytes) -> list[tuple[Format, Batch]]:
    return [("otlp", batch) for batch in otlp.usual_batches(data) or ()]


def _any_otlp(data: bytes) -> list[tuple[Format, Batch]]:
    values = parse_json(data)
    if not all(value == {} or otlp.recognises(value) for value in values):
        raise BadInput("This is not an OTLP trace export: it has no resourceSpans.")
    return list(_batches(("otlp", value) for value in values))


def _documents(value: Any) -> Iterator[tuple[Format, Any]]:
    if not value or not isinstance(value, dict | list):
        return
    for name, reader in _READERS.items():
        if reader.recognises(value):
            yield name, value
            return
    for inner in value if isinstance(value, list) else map(value.get, _ENVELOPES):
        yield from _documents(inner)


def _is_empty(value: Any) -> bool:
    """Such as `null`, `[]`, or the `{"data": [], "total": 0, …}` of a search that found nothing."""
    if isinstance(value, dict) and value:
        wrapped = [value[key] for key in _ENVELOPES if key in value]
        return (
            bool(wrapped) and not any(wrapped) and value.keys() <= {*_ENVELOPES, "total", "limit", "offset", "errors"}
        )
    return value in (None, [], {})


def _batches(documents: Iterable[tuple[Format, Any]]) -> Iterator[tuple[Format, Batch]]:
    for name, document in documents:
        try:
            yield from ((name, batch) for batch in _READERS[name].batches(document))
        except ValueError as error:
            raise BadInput(f"This {_TITLES[name]} trace cannot be read: {_problem(error)}") from None


def _read_batches(batches: list[tuple[Format, Batch]], is_export: bool = False) -> Recording:
    count = sum(len(batch.records) for _, batch in batches)
    if not count:
        raise NoSpans("This holds no spans.")
    if count > MAX_SPANS:
        raise TooLarge(f"This holds {count:,} spans, and the limit is {MAX_SPANS:,}.")
    first_format, dropped = batches[0][0], _dropped(batches)
    spans: list[Span] = []
    why_unread = ""
    batches.reverse()
    while batches:  # each is let go once it is read, which halves the memory of a large file
        name, batch = batches.pop()
        for record in batch.records:
            try:
                span = batch.read(record)
                if is_export and not span.trace_id:
                    raise ValueError("its trace id is empty or all zeros")
                spans.append(span)
            except ValueError as error:
                why_unread = why_unread or f"{_TITLES[name]} span {len(spans) + 1:,} cannot be read: {_problem(error)}"
                if not is_export:
                    raise BadInput(why_unread) from None
    return Recording(first_format, spans, dropped, count - len(spans), why_unread)


def _problem(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return plain(f"{error}.")
    first = error.errors()[0]
    # Pydantic ends the place with the member of a union that it tried first.
    place = [part for part in first["loc"] if part != "int"]
    return plain(describe([{**first, "loc": place}]))
