"""From bytes to JSON values, within the limits, and with a message that names the cause when that fails."""

import gzip
import io
import json
import re
import zlib
from array import array
from itertools import accumulate
from typing import Any

from tabmate.analysis.limits import MAX_BYTES, MAX_DEPTH, TOO_MANY_BYTES
from tabmate.errors import BadInput, TooLarge
from tabmate.text import decode

# An empty list takes three bytes to write and twenty times that in memory. No trace within the limits has this many.
_MAX_CONTAINERS = 6_000_000

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_NOT_A_BRACKET = _NOT_STRUCTURE + b'"'
_ONE_KIND_OF_BRACKET = bytes.maketrans(b"{}", b"[]")
_USUAL_DEPTH = 20
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_SPACE = re.compile(r"[\s\ufeff]*")


def unpack(data: bytes) -> bytes:
    """The data itself, gunzipped if need be."""
    data = peek(data, MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise TooLarge(TOO_MANY_BYTES)
    return data


def peek(data: bytes, size: int) -> bytes:
    """The first bytes of the data, gunzipped if need be."""
    if not data.startswith(b"\x1f\x8b"):
        return data[:size]
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(size)
    except (OSError, EOFError, zlib.error):
        raise BadInput("The gzip data is cut off or damaged.") from None


def parse_json(data: bytes) -> list[Any]:
    """One value, or several in a row, as in JSON Lines."""
    text = decode(data, "replace")  # one bad byte in an attribute does not spoil a trace
    unclosed = _check_nesting(text.encode("ascii", "ignore"))
    decoder = json.JSONDecoder(strict=False)
    values: list[Any] = []
    position = _skip_space(text, 0)
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise BadInput(_diagnose(error, unclosed)) from None
        except ValueError:
            raise BadInput("The JSON holds a number too long to read.") from None
        position = _skip_space(text, end)
        if not isinstance(value, dict | list) and (values or position < len(text)):
            raise BadInput("This is neither JSON nor OTLP protobuf.")
        values.append(value)
    return values


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def is_plainly_within_limits(data: bytes) -> bool:
    """A quick look, which counts the brackets inside strings too. Where it says no, `parse_json` decides."""
    brackets = data.translate(_ONE_KIND_OF_BRACKET, _NOT_A_BRACKET)
    if len(brackets) > 2 * _MAX_CONTAINERS:
        return False
    for _ in range(_USUAL_DEPTH):
        brackets = brackets.replace(b"[]", b"")  # takes off the innermost level
    return brackets.count(b"[") < MAX_DEPTH - _USUAL_DEPTH


def _check_nesting(data: bytes) -> bool:
    """Refuse what is too deep or too much before the parser spends on it. Says whether a bracket is left open."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = data.translate(None, _NOT_STRUCTURE)
    brackets = re.sub(rb'"[^"]*"?', b"", marks.replace(b'""', b""))
    if len(brackets) > 2 * _MAX_CONTAINERS:
        raise TooLarge(f"The JSON holds more than {_MAX_CONTAINERS:,} lists and objects.")
    steps = array("b", brackets.translate(_STEPS))
    if max(accumulate(steps), default=0) > MAX_DEPTH:
        raise BadInput(f"The JSON is nested more than {MAX_DEPTH} deep.")
    return 2 * steps.count(1) > len(steps)


def _diagnose(error: json.JSONDecodeError, unclosed: bool) -> str:
    first = error.doc[_skip_space(error.doc, 0)]
    if first == "<":
        return "This is HTML or XML, not a trace. Save the JSON itself, not the page that shows it."
    if first in "`/#":
        return "This begins with a comment or a Markdown fence, which JSON does not have. Take that out."
    if first not in "[{":
        return "This is neither JSON nor OTLP protobuf."
    at_the_end = len(error.doc.rstrip()) - error.pos < 8 or error.msg.startswith("Unterminated string")
    if unclosed and at_the_end:
        return f"The JSON is cut off: it ends in line {error.lineno:,} with brackets still open."
    return f"The JSON is broken in line {error.lineno:,}, column {error.colno:,}: {error.msg.lower()}."
