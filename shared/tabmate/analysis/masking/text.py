"""Masked addresses as they are compared, and JSON without its secrets."""

import re
from typing import Any

from tabmate_probe.masking.addresses import mask_url
from tabmate_probe.masking.messages import mask_message
from tabmate_probe.masking.secrets import MASK, SECRET_WORDS
from tabmate_probe.masking.text import mask_text, plain

__all__ = ["mask_json", "plain", "shape_of_url"]

_SECRET_FIELD = re.compile(
    rf"{SECRET_WORDS}|(?:\b|_)(?:pass|auth|key|sid|session|pin|otp|cvv|cvc|ssn|iban|card)(?:\b|_)", re.IGNORECASE
)
_ID_IN_PATH = re.compile(r"(?<=/)(?!v\d+(?:/|\Z))[^/]*(?:\d|(?<!=)\*\*\*)[^/]*")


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
            return _mask_string(value) if isinstance(value, str) else value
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


def _mask_string(text: str) -> str:
    """A word alone is a fact that the page chose to tell, such as an order's number, unless it is an address."""
    if " " in text:
        return mask_message(text)
    address, mark, query = text.partition("?")
    return mask_text(mask_url(address) + mark + query if address.startswith("/") or "://" in address else text)


def _is_secret(field: object) -> bool:
    return isinstance(field, str) and bool(_SECRET_FIELD.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", field[:200])))
