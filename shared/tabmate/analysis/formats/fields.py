"""What the readers share: how they hand over their spans, and fields that several formats spell alike."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, get_args

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from tabmate.analysis import call_sites
from tabmate.analysis.conventions import INHERITED_ATTRIBUTES, KNOWN_ATTRIBUTES, SCOPE_TAGS, by_meaning
from tabmate.analysis.masking.text import plain
from tabmate.analysis.report import SpanKind
from tabmate.analysis.spans import Attributes, Span, record_failure

LATEST = 2**63 - 1  # in nanoseconds, the year 2262

CAMEL_CASE = ConfigDict(alias_generator=to_camel, validate_by_name=True, coerce_numbers_to_str=True)

Number = int | Annotated[float, Field(allow_inf_nan=False)]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_HEX_ID = re.compile(r"[0-9a-fA-F]{16}(?:[0-9a-fA-F]{16})?")
_KINDS: dict[str, SpanKind] = {kind: kind for kind in get_args(SpanKind)}


@dataclass(slots=True)
class Batch:
    """Records and the way to read one. They are counted before any is read."""

    records: Sequence[Any]
    read: Callable[[Any], Span]
    dropped: int = 0  # spans that its sender says it has lost so far


def identifier(text: str | None) -> str:
    """Hex in lower case, anything else as it is. An id of zeros is none."""
    if not text or (len(text) >= 16 and not text.strip("0")):
        return ""
    return text.lower() if _HEX_ID.fullmatch(text) else plain(text)


def kind_named(name: str | None) -> SpanKind:
    return _KINDS.get((name or "").lower().removeprefix("span_kind_"), "internal")


def instant(value: float | None, unit: int) -> int | None:
    if value is None:
        return None
    if not 0 <= value <= LATEST // unit:
        raise ValueError("its start is not a time between 1970 and 2262, so it may be in the wrong unit")
    return round(value * unit)


def moment(date: datetime | None) -> int | None:
    """A date without a zone is in UTC."""
    if date is None:
        return None
    return instant((date.replace(tzinfo=date.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1), 1000)


def length(value: float | None, unit: int) -> int | None:
    """None for a span that ends before it starts, which unsigned fields record as an enormous number."""
    return round(value * unit) if value is not None and 0 <= value <= LATEST // unit else None


def text(value: object) -> str:
    """A tag's value. Lists and objects say nothing that the analysis uses."""
    return str(value) if isinstance(value, str | int | float) else ""


def known(tags: dict[str, str]) -> Attributes:
    return tuple([pair for pair in tags.items() if pair[0] in KNOWN_ATTRIBUTES])


def inherited(resource: dict[str, str]) -> Attributes:
    return tuple((key, resource[key]) for key in INHERITED_ATTRIBUTES if key in resource)


def scope_in(tags: dict[str, str]) -> str:
    return next(filter(None, map(tags.get, SCOPE_TAGS)), "")


def add_failure(span: Span, status: str | None, fields: dict[str, str]) -> None:
    """`fields` are those of an exception event or an error log."""
    names = ("exception.message", "error.message", "error.msg", "error.object", "message", "error")
    message = next((fields[name] for name in names if fields.get(name, "").lower() not in ("", "true")), "")
    kind = fields.get("exception.type") or fields.get("error.kind") or ""
    stack = fields.get("exception.stacktrace") or fields.get("error.stack") or fields.get("stack") or ""
    code = call_sites.from_attributes(by_meaning(known(fields))) if kind else None
    record_failure(span, status, kind, message, stack, code)
