"""From the bytes of a file or a request to text."""

from json import JSONDecodeError
from typing import Literal

import webencodings  # type: ignore[import-untyped]

NOT_TEXT = "is not UTF-8 text, so save it again as UTF-8"


def decode(data: bytes, errors: Literal["strict", "replace"] = "strict") -> str:
    """UTF-8, or the UTF-16 that a byte order mark announces. No other encoding is guessed."""
    text: str = webencodings.decode(data, "utf-8", errors)[0]
    return text


def json_mistake(error: JSONDecodeError) -> str:
    """The parser's own message, with the place and the character that stands there."""
    found = repr(error.doc[error.pos]) if error.pos < len(error.doc) else "the end"
    return f"line {error.lineno:,}, column {error.colno:,}: {error.msg.removesuffix(' at')} (at {found})"


def well_formed(text: str) -> str:
    """Without half of a surrogate pair, which a file's name or a JSON escape can hold, and UTF-8 cannot."""
    return text.encode(errors="replace").decode()
