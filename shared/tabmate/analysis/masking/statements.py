"""Masked statements, as they are compared and as they are quoted."""

import re
from functools import lru_cache

from tabmate_probe.masking.statements import PLACEHOLDER

_LIST = re.compile(r"\(\s*\?(?:::\w+)?(?:\s*,\s*\?(?:::\w+)?)*+\s*\)")
_MORE_ROWS = re.compile(r"(\([^()]{1,200}\))(?:, ?\1)+")


@lru_cache(maxsize=4096)
def shape_of_statement(masked: str) -> str:
    """The same for any style of placeholder, and for lists and rows of any number."""
    lists_folded = _LIST.sub("(?)", PLACEHOLDER.sub("?", masked))
    return _MORE_ROWS.sub(r"\1", lists_folded).rstrip("; ")
