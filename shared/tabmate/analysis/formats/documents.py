"""From bytes to JSON values, within the limits, and with a message that names the cause when that fails."""

import gzip
import io
import json
import re
import zlib
from typing import Any

from tabmate.analysis.limits import MAX_BYTES, TOO_MANY_BYTES
from tabmate.errors import BadInput, TooLarge
from tabmate.text import decode, json_mistake

# An empty list takes three bytes to write and twenty times that in memory. No trace within the limits has this many.
_MAX_CONTAINERS = 6_000_000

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
    if not is_plainly_within_limits(data):
        raise TooLarge(f"The JSON holds more than {_MAX_CONTAINERS:,} brackets, which open lists and objects.")
    text = decode(data, "replace")  # one bad byte in an attribute does not spoil a trace
    decoder = json.JSONDecoder(strict=False)
    values: list[Any] = []
    position = _skip_space(text, 0)
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            if error.pos == position and not values:
                raise BadInput(f"This is neither JSON nor OTLP protobuf: it begins with {text[position]!r}.") from None
            raise BadInput(f"The JSON is cut off or broken in {json_mistake(error)}.") from None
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
    """Whether a parser may spend memory on it. Brackets inside strings count too."""
    return data.count(b"[") + data.count(b"{") <= _MAX_CONTAINERS
