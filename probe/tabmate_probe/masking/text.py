"""Any text from a trace as one printable line, without credentials."""

import re
from functools import lru_cache

from tabmate_probe.masking.secrets import mask_secrets
from tabmate_probe.masking.statements import SQL, mask_statement

MAX_NAME = 500

# Terminal escapes, marks that reorder text, and halves of characters, which cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+")


def plain(text: str, limit: int = MAX_NAME) -> str:
    """One printable line of at most `limit` characters."""
    if not text.isprintable():
        text = _UNPRINTABLE.sub(" ", text[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"


def mask_text(text: str, limit: int = MAX_NAME) -> str:
    return plain(mask_secrets(plain(text, 4 * limit)), limit)


def mask_name(name: str) -> str:
    """Some drivers name a span after its whole statement."""
    return _mask_name(name) if len(name) <= MAX_NAME else _mask_name.__wrapped__(name)


@lru_cache(maxsize=4096)  # of short names only, since it keeps them whole
def _mask_name(name: str) -> str:
    return mask_text(mask_statement(name) if SQL.match(name) else name)
