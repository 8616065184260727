"""A span as it may leave the app: only the attributes that Tabmate reads, and keyed digests in place of values."""

import hmac
import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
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

_CACHED = 512
_CALLER_TAG = re.compile(r"\b(?:file|function|func_name|controller|action)='[^']*'")

Attributes = Mapping[str, Any]


def read_key(file: str) -> bytes:
    """The key that the command made. A process that cannot read it can still compare its own values."""
    try:
        return Path(file).read_bytes()
    except OSError:
        return os.urandom(32)


class Masker:
    """Of a span's attributes it keeps the `wanted` and the probe's own, whose names begin with `tabmate.`."""

    def __init__(self, wanted: Iterable[str], key: bytes) -> None:
        self._wanted = frozenset(wanted)
        self._keyed = hmac.new(key, digestmod="sha256")
        self._name = lru_cache(maxsize=_CACHED)(mask_span_name)
        self._address = lru_cache(maxsize=_CACHED)(self._mask_address)
        self._statement = lru_cache(maxsize=_CACHED)(self._mask_statement)

    def span(self, name: str, attributes: Attributes) -> tuple[str, dict[str, Any]]:
        kept = self.wanted(attributes)
        statement, url, route = _first(kept, STATEMENT), _first(kept, URL), _first(kept, ROUTE)
        masked_name = self._name(name[:MAX_STATEMENT], url, route)
        values = ""
        if route:
            _replace(kept, ROUTE, self._name(route))
        if url:
            query = str(attributes.get("url.query") or "")
            masked_url, kept[ADDRESS_DIGEST], values = self._address(url, route, query)
            _replace(kept, URL, masked_url)
        if statement:
            masked, values = self._statement(statement[: MAX_STATEMENT + 1], _first(kept, SYSTEM).lower())
            _replace(kept, STATEMENT, masked + _caller_in(statement))
            if is_named_by_values(name, statement, masked):
                masked_name = masked
        if values:
            kept[VALUES_DIGEST] = values
        if "code.stacktrace" in kept:
            kept["code.stacktrace"] = mask_stack(str(kept["code.stacktrace"]))
        return masked_name, kept

    def digest(self, text: str) -> str:
        """Equal for equal texts. Without the key, no guess at the text can be tested against it."""
        keyed = self._keyed.copy()  # several times quicker than to start from the key
        keyed.update(text.encode(errors="replace"))
        return keyed.hexdigest()[:16]

    def resource(self, attributes: Attributes) -> dict[str, Any]:
        """An app's own detectors add its command line, its host and its cloud account."""
        return self.wanted(attributes) | {key: value for key, value in attributes.items() if key == "service.name"}

    def wanted(self, attributes: Attributes) -> dict[str, Any]:
        return {key: value for key, value in attributes.items() if key in self._wanted or key.startswith("tabmate.")}

    def _mask_address(self, url: str, route: str, query: str) -> tuple[str, str, str]:
        """The address masked, its digest, and that of its values."""
        whole = f"{url}?{query}" if query and "?" not in url else url
        # The mark tells the analysis that two addresses which look the same may not be.
        masked = mask_url(url, route) + ("?*" if "?" in url else "")
        return masked, self.digest(without_query(url)), "" if REDACTED.search(url) else self.digest(whole)

    def _mask_statement(self, statement: str, system: str) -> tuple[str, str]:
        text = with_its_values(statement)
        return mask_query(statement, system), text and self.digest(text)


def mask_event(attributes: Attributes) -> dict[str, Any]:
    """Of an event only an exception is kept: its type, its place, its frames, and the names in its message."""
    kept = {key: value for key, value in attributes.items() if key.startswith(("tabmate.", "code.", "exception.type"))}
    if "exception.message" in attributes:
        kind = str(attributes.get("exception.type", ""))
        kept["exception.message"] = mask_message(str(attributes["exception.message"]), kind)
    if "exception.stacktrace" in attributes:
        kept["exception.stacktrace"] = mask_stack(str(attributes["exception.stacktrace"]))
    return kept


def mask_test_name(name: str) -> str:
    """pytest names a test by its parameters, as in `test_login[ann@example.com]`."""
    test, bracket, parameters = name.partition("[")
    return f"{test}[{mask_message(parameters.removesuffix(']'))}]" if bracket else test


def is_named_by_values(name: str, statement: str, masked: str) -> bool:
    """Whether the span's name is the start of its statement, with a literal in it."""
    return " " in name and statement.startswith(name) and not masked.startswith(name)


def _caller_in(statement: str) -> str:
    """Of a closing comment, as sqlcommenter writes it, only the tags that name the calling code."""
    _, opening, comment = statement.rpartition("/*")
    tags = _CALLER_TAG.findall(comment) if opening and comment.rstrip("; ").endswith("*/") else ()
    return f" /*{','.join(tags)}*/" if tags else ""


def _first(attributes: Attributes, names: tuple[str, ...]) -> str:
    for name in names:
        if attributes.get(name):
            return str(attributes[name])
    return ""


def _replace(attributes: dict[str, Any], names: tuple[str, ...], value: str) -> None:
    """Give the value to the first of these attributes that is there, and drop the others."""
    present = [name for name in names if attributes.pop(name, None)]
    attributes[present[0]] = value
