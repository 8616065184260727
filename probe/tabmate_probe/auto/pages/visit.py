"""One request of a real browser's, and what is added to its response. It knows neither WSGI nor ASGI."""

import itertools
import re
import string
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tabmate_probe import native
from tabmate_probe.activities import current_activity, open_activities
from tabmate_probe.auto.pages.document import MARK, Document, may_be_document, revalidated
from tabmate_probe.auto.pages.headers import Headers, value_of
from tabmate_probe.auto.pages.policy import REPORTS, SCRIPT
from tabmate_probe.faults import contained

CLAIMS = "tabmate.page.claims"  # on a request's span: a page with the script will say that this trace is its own
COOKIE = "tabmate-redirect-"

_REDIRECTS = (301, 302, 303, 307, 308)
_COOKIE_NAMES = 32  # few, since a browser that has too many cookies drops the app's
_ROUTE_SAFE = f" {string.punctuation}"
_KEPT_BY_PROXIES = re.compile(r"public|s-maxage|max-age=0*[1-9]")
_NOT_KEPT = re.compile(r"private|no-store|no-cache")

current_visit: ContextVar["Visit | None"] = ContextVar("tabmate_visit", default=None)


class Pages:
    """What a process knows of the app's pages."""

    def __init__(self, relay: str, notice: str) -> None:
        self.relay = relay
        self.have_script = False  # the last one did
        self.redirects = itertools.count(native.random_bits(8))
        self._notice = Path(notice)

    def tell_once(self, obstacle: str) -> None:
        """The process that deletes the file says it, so neither a second worker nor a reload says it again."""
        with suppress(OSError):
            self._notice.unlink()
            print(f"tabmate: Pages are sent without the page script, as {obstacle}.", file=sys.stderr, flush=True)


class Visit:
    """`request` has the headers, by their names in lower case."""

    def __init__(self, pages: Pages, method: str, scheme: str, request: Mapping[str, str]) -> None:
        self._pages, self._request = pages, request
        self._origin = f"{scheme}://{request.get('host', '')}"
        # Only localhost and HTTPS are sent `Sec-Fetch-Dest`, and only there can a page read `Server-Timing`.
        self._is_secure = "sec-fetch-dest" in request
        destination = request.get("sec-fetch-dest", "document")
        self.is_navigation = destination in ("document", "iframe", "frame") and method in ("GET", "POST")
        self._method = method
        self._document: Document | None = None
        self._span: Any = None
        self._is_settled = False
        self._is_shared = False  # a proxy may keep the response, and so give its trace id to others
        self._end_span: Callable[[], None] | None = None

    def conditions(self) -> dict[str, str]:
        """The request's headers to replace, or if empty to drop, so that only a copy with the tag counts as fresh."""
        if not self.is_navigation or self._method != "GET":
            return {}
        etags = self._request.get("if-none-match", "")
        return {"if-none-match": etags.replace(MARK, "") if MARK in etags else "", "if-modified-since": ""}

    def respond(self, status: int, headers: Headers) -> Headers | None:
        """The headers to send. If None, `feed` gives them later."""
        with contained("add to a page's response"):
            self._span = self._span or _request_span()
            headers = [*headers, *self._timing(status, headers)]
            if self.is_navigation and may_be_document(status, headers):
                may_gzip = "gzip" in self._request.get("accept-encoding", "")
                self._document = Document(headers, self._origin, may_gzip=may_gzip)
                return None
            if self.is_navigation and status == 304 and MARK in self._request.get("if-none-match", ""):
                self._pages.have_script = True
                self.settle(is_claimed=True)
                return revalidated(headers)
        is_for_a_page = status in _REDIRECTS if self.is_navigation else self._is_same_origin()
        self._document = None
        caching = value_of(headers, "cache-control").lower()
        self._is_shared = bool(_KEPT_BY_PROXIES.search(caching) and not _NOT_KEPT.search(caching))
        self.settle(is_claimed=is_for_a_page and self._pages.have_script)
        return headers

    def feed(self, piece: bytes, *, is_last: bool) -> tuple[Headers | None, bytes]:
        """The headers, the first time that they are known, and what can be sent of the body."""
        document = self._document
        if document is None:
            return None, piece
        had_headers = document.headers is not None
        piece = document.feed(piece, is_last=is_last)
        if document.is_tagged is not None and not self._is_settled:
            if document.obstacle:
                self._pages.tell_once(document.obstacle)
            if document.is_tagged or document.obstacle:
                self._pages.have_script = document.is_tagged
            self.settle(is_claimed=document.is_tagged)
        return None if had_headers else document.headers, piece

    def holds(self, span: Any, end: Callable[[], None]) -> bool:
        """A framework ends its span before the response is sent. That is put off until the span can be marked."""
        if self._is_settled or span.kind.name != "SERVER" or self._span not in (None, span):
            return False
        self._span, self._end_span = span, self._end_span or end
        return True

    def settle(self, *, is_claimed: bool = False) -> None:
        if not self._is_settled:
            self._is_settled = True
            with contained("end a page's request"):
                if is_claimed and self._is_secure and self._span and self._span.is_recording():
                    self._span.set_attribute(CLAIMS, "shared" if self._is_shared else "true")
                if self._end_span:
                    self._end_span()

    def _is_same_origin(self) -> bool:
        return self._request.get("sec-fetch-site") == "same-origin"

    def _timing(self, status: int, headers: Headers) -> Headers:
        if not self._span:
            return []
        ids = self._span.get_span_context()
        traceparent = f"00-{ids.trace_id:032x}-{ids.span_id:016x}-01"
        timing = f'traceparent;desc="{traceparent}"'
        if route := self._span.attributes.get("http.route"):
            escaped = re.sub(r'["\\]', r"\\\g<0>", quote(str(route)[:500], _ROUTE_SAFE, errors="replace"))
            timing += f', tabmate-route;desc="{escaped}"'
        added = [("Server-Timing", timing)]
        allowed = value_of(headers, "access-control-allow-origin")
        if "origin" in self._request and allowed in ("*", self._request["origin"]):
            added += [("Timing-Allow-Origin", allowed), ("Access-Control-Expose-Headers", "Server-Timing")]
        if status in _REDIRECTS and (self.is_navigation or self._is_same_origin()):
            # A page never sees a redirect's headers. The script's next request brings this, and the app never gets it.
            name = f"{COOKIE}{next(self._pages.redirects) % _COOKIE_NAMES}"
            path = SCRIPT if self.is_navigation else REPORTS  # the page that is being left reads no more replies
            added.append(("Set-Cookie", f"{name}={traceparent}; Path={path}; Max-Age=30; HttpOnly; SameSite=Lax"))
        return added


def hold_span(span: Any, end: Callable[[], None]) -> bool:
    visit = current_visit.get()
    return bool(visit and visit.holds(span, end))


def _request_span() -> Any:
    activity = current_activity()
    while activity and activity.span.kind.name != "SERVER":
        parent = activity.span.parent
        activity = open_activities.get(parent.span_id) if parent else None
    return activity and activity.span
