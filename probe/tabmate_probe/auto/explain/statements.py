"""Which statements are safe to put behind `EXPLAIN`."""

import re
from collections.abc import Mapping

_VERB = re.compile(r"(?:[\s(]|/\*[^*!]*\*/|--[^\n]*\n)*(select|with|update|delete)\b", re.IGNORECASE)
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`""")
# With one of these, databases and their settings disagree on where a string ends.
_UNCLEAR_QUOTING = re.compile(r"[\\$#\[]|--|/\*")


def can_be_explained(statement: str, parameters: object) -> bool:
    verb = _VERB.match(statement)
    if not verb or not is_single(statement) or not isinstance(parameters, tuple | list | Mapping | None):
        return False
    first = next(iter(parameters), None) if isinstance(parameters, tuple | list) else None
    is_a_batch = verb[1].lower() in ("update", "delete") and isinstance(first, tuple | list | Mapping)
    return not is_a_batch


def is_single(statement: str) -> bool:
    """`EXPLAIN a; b` would run `b`."""
    statement = statement.rstrip("; \t\r\n")
    return ";" not in statement or not (_UNCLEAR_QUOTING.search(statement) or ";" in _QUOTED.sub("", statement))
