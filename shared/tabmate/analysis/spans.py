"""The one span model that every format is read into. Its times are whole nanoseconds, and its text is masked."""

import hashlib
import re
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from tabmate.analysis import call_sites
from tabmate.analysis.call_sites import CallSite, SampledFunction
from tabmate.analysis.conventions import SYNONYMS, by_meaning
from tabmate.analysis.facts import Facts, take_facts
from tabmate.analysis.memo import Memo
from tabmate.analysis.report import SpanKind
from tabmate.analysis.row_loops import RowLoop, read_row_loop
from tabmate_probe.masking.addresses import mask_span_name, mask_url, without_query
from tabmate_probe.masking.messages import mask_message
from tabmate_probe.masking.spans import REDACTED, VALUES_DIGEST, is_named_by_values
from tabmate_probe.masking.stacks import MAX_STACK, mask_stack, shorten_stack
from tabmate_probe.masking.statements import MAX_STATEMENT, mask_query, with_its_values
from tabmate_probe.masking.text import mask_name, plain

MILLISECOND = 1_000_000

Attributes = tuple[tuple[str, str], ...]  # as recorded, and only those in `conventions.KNOWN_ATTRIBUTES`
_Description = tuple[str, str, SpanKind, str, Attributes]  # the arguments of `make_span`

_STATEMENT_KEYS = SYNONYMS["statement"]
_COMPARED_NUMBER = re.compile(r"= (\d+)(?![-.\w])")
_ORIGIN = re.compile(r"\A\w+://[^/]*")
_MAX_STACK_LINES = 60
_MAX_TEST_NAME = 500


class Transfer(Struct, frozen=True, gc=False):
    """What a browser knows of a response."""

    mime_type: str
    size: int
    sent_bytes: int  # 0 when it came from a cache, or is not known
    compressed: bool
    wait: int
    receive: int
    address: str  # a digest, as is the next
    redirects_to: str
    stopped: bool = False  # on purpose, by the browser or the page


class Raised(Struct, frozen=True, gc=False):
    """An exception that a span recorded, whether or not the span was marked as failed."""

    type: str = ""
    message: str = ""
    stack: str = ""
    code: CallSite | None = None


class Span(Struct, omit_defaults=True, gc=False):
    trace_id: str = ""
    id: str = ""
    parent_id: str = ""
    name: str = ""
    service: str = ""
    kind: SpanKind = "internal"
    start: int | None = None
    duration: int | None = None
    error: str | None = None  # "" when it failed without a message
    raised: Raised | None = None
    statement: str = ""
    attributes: dict[str, str] = {}  # by meaning; spans that are alike share one, so never change it
    status: int = 0  # of HTTP
    exact: str = ""  # a digest of the query or request with its values, if the span records them all
    address: str = ""  # a digest of the address without its query, which tells apart two that are masked alike
    code: CallSite | None = None
    row_loop: RowLoop | None = None  # the probe saw an ORM make this query for one row after another
    own_time: tuple[SampledFunction, ...] = ()
    sampled: bool = False  # the probe watched it, so time that `own_time` lacks went to libraries
    scope: str = ""  # the instrumentation that recorded it
    user: str = ""
    session: str = ""
    path: str = ""  # of a request that it served, as are the next two
    client_address: str = ""
    user_agent: str = ""
    follows: bool = False  # its parent did not wait for it
    link: str = ""  # the id of the first span that it links to
    shared: bool = False  # the server's half of a call, under the same id as the client's
    endpoint: str = ""  # the process that recorded it, where halves must be told apart
    truncated: bool = False  # the tracer dropped some of its attributes or events
    transfer: Transfer | None = None
    rows: int | None = None  # that a query returned
    facts: Facts | None = None
    test: str = ""  # that made the request
    whole: int = 0  # on a root, the probe's word that its trace has this many spans, and will get no more


def make_span(name: str, service: str, kind: SpanKind, scope: str, attributes: Attributes) -> Span:
    """A span with its attributes understood and everything masked. The reader adds its ids, times and failure."""
    for position, (key, statement) in enumerate(attributes):
        if key == VALUES_DIGEST and statement != "-":
            # Likewise those that the probe has masked, which differ only in their digest.
            general = (*attributes[:position], (key, "-"), *attributes[position + 1 :])
            span = make_span(name, service, kind, scope, general)
            span.exact = span.exact and digest(span.exact + statement)
            return span
        # The statements of a loop often differ only in an id, and without it they are described once.
        if key in _STATEMENT_KEYS and "=" not in name:
            parts = _COMPARED_NUMBER.split(statement)
            if len(parts) > 1:
                general = (*attributes[:position], (key, "= 0".join(parts[::2])), *attributes[position + 1 :])
                span = replace(_DESCRIBED[name, service, kind, scope, general])
                span.exact = span.exact and digest(span.exact + " ".join(parts[1::2]))
                return span
    return replace(_DESCRIBED[name, service, kind, scope, attributes])


def _describe(description: _Description) -> Span:
    name, service, kind, scope, attributes = description
    known = by_meaning(attributes)
    span = Span(service=mask_name(service) or "unknown", kind=kind, scope=mask_name(scope))
    span.name = _MASKED_NAMES[name, without_query(known.get("url", "")), known.get("route", "")]
    statement = known.pop("statement", "")
    values = known.pop("values_digest", "")
    if known:
        _add_attributes(span, known, values)
    if statement:
        _add_statement(span, name, statement, known, values)
    return span


def _size_of(description: _Description) -> int:
    name, service, _, scope, attributes = description
    return len(name) + len(service) + len(scope) + sum([len(value) for _, value in attributes])


_DESCRIBED = Memo(_describe, _size_of)
_MASKED_NAMES = Memo[tuple[str, str, str], str](lambda key: mask_span_name(*key), lambda key: sum(map(len, key)))


def _add_attributes(span: Span, known: dict[str, str], values: str) -> None:
    span.user = plain(known.pop("user", ""))
    span.session = plain(known.pop("session", ""))
    span.test = plain(known.pop("test", ""), _MAX_TEST_NAME)
    client_address = known.pop("client_address", "")
    user_agent = known.pop("user_agent", "")
    call_stack = known.pop("call_stack", "")
    span.facts = take_facts(known, is_a_call=span.kind in ("client", "producer"))
    span.rows = _count(known.pop("rows", ""))
    span.whole = _count(known.pop("whole", "")) or 0
    url, route = known.pop("url", ""), known.get("route", "")
    address = known.pop("address_digest", "")
    if "row_loop" in known:
        span.row_loop = read_row_loop(known.pop("row_loop"))
    if "own_time" in known:
        functions = call_sites.from_samples(known.pop("own_time"))
        span.own_time, span.sampled = functions or (), functions is not None
    span.attributes = {meaning: mask_name(value) for meaning, value in known.items()}

    status = known.get("status", "")
    if len(status) == 3 and status.isascii() and status.isdecimal():
        span.status = int(status)
    if "file" in known or "function" in known:
        span.code = call_sites.from_attributes(known)
    if call_stack and not span.code:
        span.code = call_sites.from_stack(call_stack[:MAX_STACK])
    if route:
        span.attributes["route"] = _MASKED_NAMES[route, "", ""]
    if url:
        span.attributes["url"] = mask_url(url, route)
        span.address = digest(address or without_query(url))
        # Other methods have a body, and a bare path has lost its query: two that look the same may not be.
        if known.get("method", "").upper() in ("GET", "HEAD") and "://" in url and (values or not REDACTED.search(url)):
            span.exact = digest(known["method"] + (values or url))
    if span.kind == "server":
        span.path = without_origin(span.attributes["url"]) if url else ""
        span.client_address = plain(client_address)
        span.user_agent = plain(user_agent)


def _count(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 10 else None


def _add_statement(span: Span, name: str, statement: str, known: dict[str, str], values: str) -> None:
    masked = mask_query(statement, known.get("system", "").lower())
    was_cut = len(masked) >= MAX_STATEMENT - 1  # by the masking, which may also drop a last space
    span.statement = plain(f"{masked}…" if was_cut else masked, MAX_STATEMENT)
    if is_named_by_values(name, statement, masked):
        span.name = plain(span.statement)

    text = values or with_its_values(statement)
    span.exact = digest(f"{known.get('peer')} {known.get('database')} {known.get('collection')} {text}") if text else ""
    if not span.code and ("/*" in statement or statement.startswith("--")):
        span.code = call_sites.from_comment(statement[:1000] + statement[1000:][-1000:])


def record_failure(
    span: Span, status: str | None, kind: str = "", message: str = "", stack: str = "", code: CallSite | None = None
) -> None:
    """`status` is the span's own message, or None if it is not marked as failed. The rest are of its exception."""
    if kind.isdecimal():  # Node gives an error's code in place of its name
        kind = ""
    if kind or message or stack:
        # An exception without a type is a stand-in, which some drivers record to keep values out.
        best = message if message and (kind or not status) else status or ""
        short_kind = kind.rpartition(".")[2]
        best = best.removeprefix(f"{kind}:").removeprefix(f"{short_kind}:").strip()
        masked_stack, deepest_frame = _read_stack(shorten_stack(stack))
        span.raised = Raised(mask_name(kind), mask_message(best, kind), masked_stack, code or deepest_frame)
    if status is not None:
        span.error = describe(span.raised) if span.raised else mask_message(status)


def describe(raised: Raised) -> str:
    return ": ".join(filter(None, (raised.type, raised.message)))


@lru_cache(maxsize=128)  # each span on an exception's way up records it again, and so does the next request
def _read_stack(stack: str) -> tuple[str, CallSite | None]:
    lines = mask_stack(stack).split("\n")
    if len(lines) > _MAX_STACK_LINES:
        half = _MAX_STACK_LINES // 2
        lines[half:-half] = [f"  … {len(lines) - _MAX_STACK_LINES:,} more lines"]
    return "\n".join(lines), call_sites.from_stack(stack)


def without_origin(url: str) -> str:
    return _ORIGIN.sub("", url) or "/"


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
