"""The one span model that every format is read into. Its times are whole nanoseconds, and its text is masked."""

import hashlib
from dataclasses import dataclass, field

from tabmate.stores.traces.report import SpanKind
from tabmate_interactions.privacy import mask_message, mask_name, mask_text, mask_url, plain
from tabmate_interactions.statements import MAX_STATEMENT, has_placeholders, mask_statement

MILLISECOND = 1_000_000

# Each meaning under its present name in the OpenTelemetry conventions, then under older ones.
_SYNONYMS = {
    "statement": ("db.query.text", "db.statement", "sql.query", "cassandra.query"),
    "system": ("db.system.name", "db.system", "db.type"),
    "method": ("http.request.method", "http.method"),
    "url": ("url.full", "http.url", "http.target", "url.path", "http.path", "http.uri"),
    "route": ("http.route", "url.template"),
    "status": ("http.response.status_code", "http.status_code"),
    "peer": ("peer.service", "server.address", "net.peer.name"),
    "database": ("db.namespace", "db.name"),
    "function": ("code.function.name", "code.function"),
    "file": ("code.file.path", "code.filepath"),
    "line": ("code.line.number", "code.lineno"),
    "destination": ("messaging.destination.name", "messaging.destination"),
    "user": ("enduser.id",),
    "session": ("session.id",),
}
_MEANINGS = {key: (meaning, rank) for meaning, keys in _SYNONYMS.items() for rank, key in enumerate(keys)}

# Only these are read. Headers, bodies, bound parameters and an application's own fields never leave the reader.
KNOWN_ATTRIBUTES = frozenset(_MEANINGS)


@dataclass(slots=True, frozen=True)
class Transfer:
    """What a browser knows of a response."""

    mime_type: str
    size: int
    sent_bytes: int  # 0 when it came from a cache, or is not known
    compressed: bool
    wait: int
    receive: int
    address: str  # a digest, as is the next
    redirects_to: str


@dataclass(slots=True)
class Span:
    trace_id: str
    id: str
    parent_id: str
    name: str
    service: str
    kind: SpanKind
    start: int | None
    duration: int | None
    error: str | None = None  # "" when it failed without a message
    statement: str = ""
    attributes: dict[str, str] = field(default_factory=dict)  # by meaning
    exact: str = ""  # a digest of the query or request with its values, if the span records them all
    user: str = ""
    session: str = ""
    follows: bool = False  # its parent did not wait for it
    shared: bool = False  # the server's half of a call, under the same id as the client's
    endpoint: str = ""  # the process that recorded it, where halves must be told apart
    truncated: bool = False  # the tracer dropped some of its attributes or events
    transfer: Transfer | None = None

    @property
    def status(self) -> int:
        """The HTTP status, or 0."""
        status = self.attributes.get("status", "")
        return int(status) if status.isdecimal() else 0


def make_span(
    *,
    trace_id: str,
    span_id: str,
    parent_id: str,
    name: str,
    service: str,
    kind: SpanKind,
    start: int | None,
    duration: int | None,
    error: str | None,
    attributes: dict[str, str],
) -> Span:
    """A span from what a reader found, with its attributes understood and everything masked."""
    known: dict[str, str] = {}
    for key, value in attributes.items():
        if value and key in _MEANINGS:
            meaning, rank = _MEANINGS[key]
            if not rank or not any(map(attributes.get, _SYNONYMS[meaning][:rank])):
                known[meaning] = value

    span = Span(trace_id, span_id, parent_id, mask_name(name), mask_name(service) or "unknown", kind, start, duration)
    if error is not None:
        span.error = mask_message(error)
    if not known:
        return span

    if "user" in known or "session" in known:
        span.user, span.session = plain(known.pop("user", "")), plain(known.pop("session", ""))
    statement, url = known.pop("statement", ""), known.pop("url", "")
    span.attributes = {meaning: mask_name(value) for meaning, value in known.items()}
    if url:
        span.attributes["url"] = mask_url(url)
        # Other methods have a body, and a bare path has lost its query: two that look the same may not be.
        if known.get("method", "").upper() in ("GET", "HEAD") and "://" in url:
            span.exact = digest(known["method"] + url)
    if statement:
        masked = mask_statement(statement, known.get("system", "").lower())
        span.statement = plain(masked, MAX_STATEMENT) if "://" not in masked else mask_text(masked, MAX_STATEMENT)
        span.exact = "" if has_placeholders(statement) else digest(statement)
        if statement.startswith(name) and " " in name and not masked.startswith(name):
            span.name = plain(span.statement)
    return span


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
