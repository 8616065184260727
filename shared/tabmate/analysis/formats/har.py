"""A browser's HAR file. A page is a trace, and its entries are siblings. Bodies, cookies and headers are left out."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Required
from urllib.parse import urljoin

from pydantic import Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from tabmate.analysis.formats import har_intent
from tabmate.analysis.formats.fields import CAMEL_CASE, Batch, Number, known, length, moment, text
from tabmate.analysis.spans import MILLISECOND, Span, Transfer, digest, make_span, record_failure
from tabmate_probe.masking.addresses import mask_url, without_query
from tabmate_probe.masking.text import mask_text, plain

NO_PAGE = "no-page"

_PHASES = ("blocked", "dns", "connect", "send", "wait", "receive")  # `ssl` lies inside `connect`
_HOST = re.compile(r"(?<=://)[^/]*")
# One address serves every GraphQL operation, and the request names which.
_GRAPHQL_OPERATION = re.compile(
    r"""operationName(?:"\s*:\s*"|=)(\w{1,80})|"query"\s*:\s*"(?:\s|\\n)*(?:query|mutation) (\w{1,80})"""
)


class _Header(TypedDict, total=False):
    name: Any
    value: Any


@with_config(CAMEL_CASE)
class _Content(TypedDict, total=False):
    size: Number | None
    mime_type: str | None


class _Request(TypedDict, total=False):
    method: str | None
    url: Required[str]
    headers: Any
    postData: Any


@with_config(CAMEL_CASE)
class _Response(TypedDict, total=False):
    status: int | None
    status_text: str | None
    headers: list[_Header] | None
    content: _Content | None
    body_size: Number | None
    redirect_url: Annotated[str | None, Field(alias="redirectURL")]
    transfer_size: Annotated[Number | None, Field(alias="_transferSize")]
    error: Annotated[Any, Field(alias="_error")]
    failure_text: Annotated[Any, Field(alias="_failureText")]  # Playwright's


@with_config(CAMEL_CASE)
class _Entry(TypedDict, total=False):
    pageref: str | None
    started_date_time: datetime | None
    time: Number | None
    request: Required[_Request]
    response: _Response | None
    timings: dict[str, Any] | None


_ENTRIES = TypeAdapter(list[Any])
_ENTRY = TypeAdapter(_Entry)


def recognises(document: Any) -> bool:
    log = document.get("log") if isinstance(document, dict) else None
    if not isinstance(log, dict) or "entries" not in log:
        return False
    entries = log["entries"]
    first = entries[0] if isinstance(entries, list) and entries else None
    return "creator" in log or not entries or (isinstance(first, dict) and "request" in first)


def batches(document: dict[str, Any]) -> Iterator[Batch]:
    records = list(enumerate(_ENTRIES.validate_python(document["log"]["entries"] or [])))
    yield Batch(records, partial(_read, _last_answered(records)))


def _last_answered(records: list[tuple[int, Any]]) -> dict[str, tuple[int, str]]:
    """By address without its query, the position and the whole address of the last request that had an answer."""
    answered = {}
    for position, entry in records:
        match entry:
            case {"request": {"url": str(url)}, "response": {"status": int(status)}} if status > 0:
                answered[without_query(url)] = position, url
    return answered


def _read(answered: dict[str, tuple[int, str]], record: tuple[int, Any]) -> Span:
    entry = _ENTRY.validate_python(record[1])
    method, url = entry["request"].get("method") or "GET", entry["request"]["url"]
    response = entry.get("response") or {}
    status = response.get("status") or 0
    phases = {phase: _phase((entry.get("timings") or {}).get(phase)) for phase in _PHASES}
    duration = length(entry.get("time"), MILLISECOND)
    address = mask_url(url)
    host = _HOST.search(address)
    attributes = {
        "http.request.method": method,
        "url.full": url,
        "http.response.status_code": str(status),
        "graphql.operation.name": _graphql_operation(entry["request"]),
    }
    span = make_span(f"{method} {address}", host[0] if host else "browser", "client", "", known(attributes))
    page = entry.get("pageref") or NO_PAGE
    span.trace_id = digest(page) if "/" in page else plain(page)  # some tools name a page by its address
    span.id = f"entries[{record[0]}]"
    span.start = moment(entry.get("started_date_time"))
    span.duration = sum(phases.values()) if duration is None else duration
    asked = _headers(entry["request"].get("headers"))
    span.follows = har_intent.is_prefetch(asked)
    reason = text(response.get("error")) or text(response.get("failure_text")) or response.get("status_text") or ""
    if status > 0:
        stopped = span.follows and status == 503  # how a server declines a prefetch
    elif reason:
        stopped = har_intent.was_stopped(reason, span.duration / MILLISECOND)
    else:
        later, other_url = answered.get(without_query(url), (-1, url))
        was_replaced = later > record[0] and other_url != url  # as when a search box has another letter
        is_blocked = har_intent.looks_blocked(asked, connected=bool(phases["dns"] or phases["connect"]))
        stopped = was_replaced or is_blocked or bool(response.get("headers"))
    span.transfer = _transfer(url, status, response, phases, stopped)
    record_failure(span, _error(status, response, reason))
    return span


def _graphql_operation(request: _Request) -> str:
    posted = request.get("postData")
    body = text(posted.get("text")) if isinstance(posted, dict) else ""
    named = _GRAPHQL_OPERATION.search(f"{request['url']} {body[:10_000]}")
    return (named[1] or named[2]) if named else ""


def _phase(value: Any) -> int:
    """-1 means that the phase does not apply."""
    return (length(value, MILLISECOND) or 0) if isinstance(value, int | float) else 0


def _error(status: int, response: _Response, reason: str) -> str | None:
    if status <= 0:
        return reason or "No response: blocked, cancelled or unreachable"
    return f"HTTP {status} {response.get('status_text') or ''}" if status >= 400 else None


def _headers(headers: Any) -> dict[str, str]:
    pairs = [header for header in headers if isinstance(header, dict)] if isinstance(headers, list) else []
    return {text(pair.get("name")).lower(): text(pair.get("value")) for pair in pairs}


def _transfer(url: str, status: int, response: _Response, phases: dict[str, int], stopped: bool) -> Transfer:
    headers = _headers(response.get("headers"))
    content = response.get("content") or {}
    target = (response.get("redirect_url") or headers.get("location")) if 300 <= status < 400 else None
    sent = response.get("transfer_size")
    if sent is None or sent < 0:
        sent = response.get("body_size")
    # Internet Explorer drops Content-Encoding and reports the unpacked size, but keeps the length that was sent.
    declared = re.sub(r"[,. ]", "", headers.get("content-length", ""))[:15]
    if sent and declared.isascii() and declared.isdecimal() and int(declared):
        sent = min(sent, int(declared))
    return Transfer(
        mime_type=mask_text(content.get("mime_type") or headers.get("content-type", "")).partition(";")[0].lower(),
        size=length(content.get("size"), 1) or 0,
        sent_bytes=0 if status == 304 else length(sent, 1) or 0,
        compressed=headers.get("content-encoding", "").lower() not in ("", "identity"),
        wait=phases["wait"],
        receive=phases["receive"],
        address=digest(url.partition("#")[0]),
        redirects_to=digest(_resolve(url, target).partition("#")[0]) if target else "",
        stopped=stopped,
    )


def _resolve(url: str, target: str) -> str:
    try:
        return urljoin(url, target)
    except ValueError:  # a server may send anything as its Location
        return target
