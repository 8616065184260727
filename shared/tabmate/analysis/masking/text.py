"""Names, addresses, messages and JSON without their secrets."""

import re
from functools import lru_cache
from typing import Any

from tabmate.analysis.masking.secrets import MASK, SECRET_WORDS, mask_secrets
from tabmate.analysis.masking.statements import mask_statement

MAX_NAME = 500
MAX_MESSAGE = 300

# Terminal escapes, marks that reorder text, and halves of characters, which cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+")

_SECRET_FIELD = re.compile(
    rf"{SECRET_WORDS}|(?:\b|_)(?:pass|auth|key|sid|session|pin|otp|cvv|cvc|ssn|iban|card)(?:\b|_)", re.IGNORECASE
)

_SQL = re.compile(
    r"\b(?:select\b.{1,2000}?\bfrom|insert\s+into|update\s+\S+\s+set|delete\s+from)\b", re.IGNORECASE | re.DOTALL
)
_DATABASE_COMPLAINT = re.compile(
    r"sql|duplicate (?:entry|key)|constraint|invalid input|for column|psycopg", re.IGNORECASE
)
_DATABASE_VALUES = re.compile(
    r"""'[^']*'|(?<==)\([^)]*\)?|(?<=: )"[^"]*"|(?<=row contains ).*|(?<=dup key: ).*|(?<=\[parameters: ).*"""
)
# Redis and its clients quote a command's arguments, which for AUTH and HELLO are the password.
_COMMAND_ARGUMENTS = re.compile(
    r"(with args beginning with:|\b(?:AUTH|HELLO)\b(?=[`'\"]?,? +(?:b?[`'\"]|\d|(?!failed|called|command|option)\S))"
    r"|HELLO option|Command # \d+ \(\w+).*"
)

_ID_IN_PATH = re.compile(r"(?<=/)(?:(?!v\d+(?:/|\Z))[^/]*\d[^/]*|\*\*\*)")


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
    return mask_text(mask_statement(name) if _SQL.match(name) else name)


def mask_message(message: str, limit: int = MAX_MESSAGE) -> str:
    """Databases quote the statement and the offending values in their errors."""
    message = " ".join(message[: 4 * limit].split())
    message = _COMMAND_ARGUMENTS.sub(rf"\1 {MASK}", message)
    sql = _SQL.search(message)
    if sql:
        message = message[: sql.start()] + mask_statement(message[sql.start() :])
    if sql or _DATABASE_COMPLAINT.search(message):
        message = _DATABASE_VALUES.sub("?", message)
    return mask_text(message, limit)


def mask_url(url: str) -> str:
    """The address alone: no credentials, query or fragment, and none of what a `data:` address holds."""
    if url.startswith("data:"):
        return plain(re.split("[;,]", url[:100])[0])
    return _mask_address(url.partition("?")[0].partition("#")[0][: 4 * MAX_NAME + 1])


_mask_address = lru_cache(maxsize=4096)(mask_text)


def shape_of_url(masked: str) -> str:
    """`/orders/17` and `/orders/18` are both `/orders/{id}`."""
    scheme, separator, rest = masked.rpartition("://")
    return scheme + separator + _ID_IN_PATH.sub("{id}", rest)


def mask_json(value: Any, budget: int) -> Any:
    """Any JSON without its secrets, cut short after about `budget` values."""
    left = budget

    def mask(value: Any) -> Any:
        nonlocal left
        left -= 1
        if isinstance(value, list):
            return [mask(item) for item in value[:budget] if left > 0]
        if not isinstance(value, dict):
            return mask_message(value) if isinstance(value, str) else value
        # Headers, cookies and form fields often come as pairs: {"name": "Authorization", "value": "…"}.
        names_a_secret = any(_is_secret(value.get(label)) for label in ("name", "key"))
        masked = {}
        for key, item in value.items():
            if left <= 0:
                break
            hidden = _is_secret(key) or (names_a_secret and key == "value")
            masked[mask_text(key)] = mask(MASK if hidden else item)
        return masked

    return mask(value)


def _is_secret(field: object) -> bool:
    return isinstance(field, str) and bool(_SECRET_FIELD.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", field[:200])))
