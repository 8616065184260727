"""A page's visible text, without the secrets that it shows. Names, addresses and figures stay: they are the content."""

import re

from tabmate.analysis.formats.page_report import View
from tabmate_probe.masking.addresses import mask_url
from tabmate_probe.masking.secrets import MASK, SECRET_WORDS, mask_secrets
from tabmate_probe.masking.shapes import is_opaque

# A table or a list puts a label and its value in two cells or lines, with no colon between them.
_LABELLED = re.compile(rf"((?:{SECRET_WORDS})s?(?: is | *[\t\n]\s{{0,9}}| ))(\S{{6,}})", re.IGNORECASE)
_NOT_A_WORD = re.compile(r"[\d_@#$%^&*+=]|[a-z][A-Z]")
_LONG_WORD = re.compile(r"[A-Za-z0-9+_-]{20,}")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)", re.DOTALL)
_CARD_NUMBER = re.compile(r"(?<![\w-])[2-6]\d{3}([ -]?)\d{4,6}\1\d{4,5}(?:\1\d{4})?(?![\w-])")


def mask_view(view: View) -> View:
    text = _masked(view.text)
    selection = _masked(view.selection)
    if selection.strip() in view.text and selection.strip() not in text:  # a secret, selected without its label
        selection = MASK
    # A mask may be longer than what it hides.
    return View(
        address=mask_url(view.address),
        title=_masked(view.title)[:200],
        text=text[:20_000],
        selection=selection[:4_000],
    )


def _masked(text: str) -> str:
    text = mask_secrets(_PRIVATE_KEY.sub(MASK, text))
    text = _LABELLED.sub(lambda found: found[1] + MASK if _NOT_A_WORD.search(found[2]) else found[0], text)
    text = _LONG_WORD.sub(lambda found: MASK if _is_token(found[0]) else found[0], text)
    return _CARD_NUMBER.sub(lambda found: MASK if _passes_luhn(found[0]) else found[0], text)


def _is_token(word: str) -> bool:
    """Generated, and unlike `ERR_CONNECTION_REFUSED`, `NullPointerException` or `INV-2024-000123-EU-WEST`."""
    is_name = re.fullmatch(r"(?:(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,12}|\d{1,8})(?:[_-]|$))+", word)
    return not is_name and is_opaque(word)


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return len(digits) >= 14 and sum(digits[::2] + [sum(divmod(2 * digit, 10)) for digit in digits[1::2]]) % 10 == 0
