"""The script and its reports, which are passed to the command's relay. The app sees neither."""

import functools
import logging
import re
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from tabmate_probe import native
from tabmate_probe.auto.pages.headers import Headers
from tabmate_probe.auto.pages.policy import REPORTS, SCRIPT
from tabmate_probe.auto.pages.visit import COOKIE, Pages

PATHS = {SCRIPT: "GET", REPORTS: "POST"}
LONGEST_REPORT = 256 * 1024

_TIMEOUT = 3
_HANDED_OVER = re.compile(rf"\b({COOKIE}\d\d?)=(00-[0-9a-f]{{32}}-[0-9a-f]{{16}}-01)")
_ACCESS_LOGS = ("django.server", "gunicorn.access", "uvicorn.access", "werkzeug")
_LOGGED = re.compile(rf"(?:GET {SCRIPT}|POST {REPORTS}) HTTP/")


class Reply(NamedTuple):
    status: int
    headers: Headers
    body: bytes = b""


def refusal(method: str, path: str, request: Mapping[str, str]) -> Reply | None:
    """Before the body is read."""
    _quieten_logs()
    if method != PATHS[path]:
        return _reply(405, [("Allow", PATHS[path])])
    if not _is_same_origin(request):
        return _reply(403)
    if method == "POST" and not re.fullmatch("[0-9]{1,18}", request.get("content-length", "")):
        return _reply(411)
    return _reply(413) if method == "POST" and int(request["content-length"]) > LONGEST_REPORT else None


def answer(pages: Pages, path: str, request: Mapping[str, str], body: bytes) -> Reply:
    """Waits for the relay."""
    pages.have_script = True
    headers = []
    for name, traceparent in dict(_HANDED_OVER.findall(request.get("cookie", ""))).items():
        headers.append(("Server-Timing", f'traceparent;desc="{traceparent}"'))
        headers.append(("Set-Cookie", f"{name}=; Path={path}; Max-Age=0"))
    if path == SCRIPT:  # an empty one, if the relay is gone, leaves the page without an error
        script = _ask(f"{pages.relay}/page.js", "GET", b"")
        return _reply(200, [*headers, ("Content-Type", "text/javascript; charset=utf-8")], script)
    if b'"action"' in body:  # the rest of a report is for the extension
        _ask(f"{pages.relay}/page", "POST", body)
    return _reply(204, headers)


def _is_same_origin(request: Mapping[str, str]) -> bool:
    if "sec-fetch-site" in request:
        return request["sec-fetch-site"] in ("same-origin", "none")
    return "origin" not in request or request["origin"].partition("://")[2] == request.get("host")


def _reply(status: int, headers: Headers | None = None, body: bytes = b"") -> Reply:
    length = [] if status == 204 else [("Content-Length", str(len(body)))]
    fixed = [("Cache-Control", "no-store"), ("Cross-Origin-Resource-Policy", "same-origin")]
    return Reply(status, [*(headers or []), *length, *fixed], body)


def _ask(address: str, method: str, body: bytes) -> bytes:
    """The answer's body, or nothing. On a bare socket, as `sender.post` is."""
    url = urlsplit(address)
    with suppress(OSError), closing(native.socket()) as connection:
        connection.settimeout(_TIMEOUT)
        connection.connect((url.hostname, url.port))
        connection.sendall(f"{method} {url.path} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
        head, _, answered = b"".join(iter(lambda: connection.recv(65_536), b"")).partition(b"\r\n\r\n")
        return answered if head[9:12] == b"200" else b""
    return b""


@functools.cache
def _quieten_logs() -> None:
    def is_the_apps(record: logging.LogRecord) -> bool:
        with suppress(Exception):  # a line that cannot be formatted is for the handler to report
            return not _LOGGED.search(record.getMessage())
        return True

    for name in _ACCESS_LOGS:
        logging.getLogger(name).addFilter(is_the_apps)
