"""The spans of one trace as bytes. What like spans have in common, such as a loop's statement, is written once."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from tabmate.analysis.spans import Span

_Row = tuple[int, str, str, int | None, int | None, str]  # its pattern's position, and the fields that this lacks
_ENCODER = msgspec.msgpack.Encoder()
_DECODER = msgspec.msgpack.Decoder(tuple[list[Span], list[_Row]])


def encode(spans: Iterable[Span]) -> bytes:
    patterns: list[Span] = []
    positions: dict[tuple[str, str, str], int] = {}
    rows: list[_Row] = []
    for span in spans:
        pattern = replace(span)
        pattern.id = pattern.parent_id = pattern.exact = ""
        pattern.start = pattern.duration = None
        key = span.name, span.statement, span.address
        position = positions.get(key)
        if position is None or patterns[position] != pattern:
            position = positions[key] = len(patterns)
            patterns.append(pattern)
        rows.append((position, span.id, span.parent_id, span.start, span.duration, span.exact))
    return _ENCODER.encode((patterns, rows))


def decode(table: bytes) -> list[Span]:
    patterns, rows = _DECODER.decode(table)
    spans = []
    for row in rows:
        span = replace(patterns[row[0]])
        _, span.id, span.parent_id, span.start, span.duration, span.exact = row
        spans.append(span)
    return spans
