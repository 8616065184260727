"""A span as it may leave the app: only the attributes that Tabmate reads, and keyed digests in place of values."""

import hmac
import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from tabmate_probe.masking.addresses import mask_span_name, mask_url, without_query
from tabmate_probe.masking.messages import mask_message
from tabmate_probe.masking.stacks import mask_stack
from tabmate_probe.masking.statements import MAX_STATEMENT, mask_query, with_its_values

# Each under its present name in the OpenTelemetry conventions, then under older and library-specific ones.
STATEMENT = ("db.query.text", "db.statement", "sql.query", "cassandra.query")
SYSTEM = ("db.system.name", "db.system", "db.type")
URL = ("url.full", "http.url", "http.target", "url.path", "http.path", "http.uri")
ROUTE = ("http.route", "url.template")

VALUES_DIGEST = "tabmate.digest.values"  # of the statement with its literals, or of the address with its query
ADDRESS_DIGEST = "tabmate.digest.address"  # of the address without its query
REDACTED = re.compile(r"=(?:redacted|\*+|\?)(?:&|\Z)|\?\*\Z", re.IGNORECASE)

Attributes = Mapping[str, Any]


def keyed_digest(key: bytes, text: str) -> str:
    """Equal for equal texts. Without the key, no guess at the text can be tested against it."""
    return hmac.digest(key, text.encode(errors="replace"), "sha256")[:8].hex()


def mask_span(name: str, attributes: Attributes, wanted: Collection[str], key: bytes) -> tuple[str, dict[str, Any]]:
    """The name and the attributes. Of these only the `wanted` and the probe's own are kept."""
    kept = {one: value for one, value in attributes.items() if one in wanted or one.startswith("tabmate.")}
    statement, url, route = _first(kept, STATEMENT), _first(kept, URL), _first(kept, ROUTE)
    masked_name = _mask_span_name(name, url, route)
    if route:
        _replace(kept, ROUTE, _mask_span_name(route, "", ""))
    if url:
        query = attributes.get("url.query")
        whole = f"{url}?{query}" if query and "?" not in url else url
        # The mark tells the analysis that two addresses which look the same may not be.
        _replace(kept, URL, mask_url(url, route) + "?*" * ("?" in url))
        kept[ADDRESS_DIGEST] = keyed_digest(key, without_query(url))
        if not REDACTED.search(url):
            kept[VALUES_DIGEST] = keyed_digest(key, whole)
    if statement:
        masked, digest = _mask_statement(statement[: 4 * MAX_STATEMENT + 1], _first(kept, SYSTEM).lower(), key)
        _replace(kept, STATEMENT, masked)
        kept.pop(VALUES_DIGEST, None)
        if digest:
            kept[VALUES_DIGEST] = digest
        if is_named_by_values(name, statement, masked):
            masked_name = masked
    if "code.stacktrace" in kept:
        kept["code.stacktrace"] = mask_stack(str(kept["code.stacktrace"]))
    return masked_name, kept


def mask_event(attributes: Attributes, wanted: Collection[str]) -> dict[str, Any]:
    """The attributes of an event. An exception keeps its type, its frames, and the names in its message."""
    kept = {
        one: value
        for one, value in attributes.items()
        if one.startswith(("tabmate.", "exception.type")) or (one in wanted and one.startswith("code."))
    }
    if "exception.message" in attributes:
        kind = str(attributes.get("exception.type", ""))
        kept["exception.message"] = mask_message(str(attributes["exception.message"]), kind)
    if "exception.stacktrace" in attributes:
        kept["exception.stacktrace"] = mask_stack(str(attributes["exception.stacktrace"]))
    return kept


def is_named_by_values(name: str, statement: str, masked: str) -> bool:
    """Whether the span's name is the start of its statement, with a literal in it."""
    return " " in name and statement.startswith(name) and not masked.startswith(name)


_mask_span_name = lru_cache(maxsize=512)(mask_span_name)


@lru_cache(maxsize=512)
def _mask_statement(statement: str, system: str, key: bytes) -> tuple[str, str]:
    text = with_its_values(statement)
    return mask_query(statement, system), text and keyed_digest(key, text)


def _first(attributes: Attributes, names: tuple[str, ...]) -> str:
    return next((str(attributes[name]) for name in names if attributes.get(name)), "")


def _replace(attributes: dict[str, Any], names: tuple[str, ...], value: str) -> None:
    """Give the value to the first of these attributes that is there, and drop the others."""
    present = [name for name in names if attributes.pop(name, None)]
    attributes[present[0]] = value
