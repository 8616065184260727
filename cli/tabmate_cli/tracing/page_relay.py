"""A process on loopback that gets the page script for the app, and passes its pages' reports on with Tabmate's key.

It starts with every traced app, so it uses only the standard library, which loads in a tenth of the span relay's time.
"""

import json
import secrets
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Full, Queue
from time import monotonic, sleep
from typing import Any, NamedTuple

from tabmate_cli.tracing import companions
from tabmate_cli.tracing.gateway import ask
from tabmate_cli.tracing.page_files import ProjectFiles
from tabmate_probe.page import page_script

LONGEST_REPORT = 256 * 1024

_MOST_WAITING = 100
_REPORTS_A_SECOND = 20
_SCRIPT_FRESH_SECONDS = 5
_SCRIPT_TIMEOUT = 0.5  # the page waits for it


class PageEndpoint(NamedTuple):
    relay: str  # `/page.js` and `/page` are under it
    notice: str  # a file. The probe that deletes it tells the user why pages get no script


def start(gateway: str, token: str = "") -> PageEndpoint:
    """For the app in the current folder. It ends when this process does, or the app that takes its place."""
    from tabmate_cli.tracing.launch import service_name

    # Only the app knows the path, so nothing else on a shared machine can use the key.
    path = f"/{secrets.token_hex(8)}"
    notice = new_notice()
    order = {"path": path, "gateway": gateway, "token": token, "service": service_name(), "notice": notice}
    return PageEndpoint(companions.start(__name__, order) + path, notice)


def new_notice() -> str:
    with tempfile.NamedTemporaryFile(prefix="tabmate-notice-", delete=False) as notice:
        return notice.name


def as_the_apps(body: bytes, service: str, files: ProjectFiles) -> bytes | None:
    """The report's action alone, with the app's names. The rest counts only from the extension. It is checked later."""
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        report = json.loads(body)
        if isinstance(action := report["action"], dict):
            files.rename_in(action)
            kept = {"tabmate_page": report["tabmate_page"], "is_injected": True, "service": service[:200]}
            return json.dumps({**kept, "action": action}, separators=(",", ":"), ensure_ascii=False).encode()
    return None


class _Gateway:
    def __init__(self, address: str, token: str) -> None:
        self._address, self._token = address, token
        self._script, self._asked = page_script(), -float("inf")

    def script(self) -> bytes:
        """The gateway's knows whether the copilot may read the page."""
        if monotonic() > self._asked + _SCRIPT_FRESH_SECONDS:
            answer = ask(f"{self._address}/page.js", self._token, None, _SCRIPT_TIMEOUT)
            if answer and answer.status == 200 and "javascript" in answer.content_type and answer.body:
                self._script = answer.body
            self._asked = monotonic()
        return self._script

    def report(self, body: bytes) -> None:
        ask(f"{self._address}/_tabmate/page", self._token, body, 10)


def _serve(listener: int, app: int, path: str, gateway: str, token: str, service: str, notice: str) -> None:
    upstream, files = _Gateway(gateway, token), ProjectFiles(Path.cwd())
    waiting: Queue[bytes] = Queue(_MOST_WAITING)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            self._answer(*((200, upstream.script()) if self.path == f"{path}/page.js" else (404,)))

        def do_POST(self) -> None:
            length = int(self.headers.get("Content-Length", 0))
            if self.path != f"{path}/page" or not 0 < length <= LONGEST_REPORT:
                return self._answer(404)
            try:
                waiting.put_nowait(self.rfile.read(length))
            except Full:
                return self._answer(429)
            return self._answer(204)

        def _answer(self, status: int, body: bytes = b"") -> None:
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    def pass_on() -> None:
        while True:
            if report := as_the_apps(waiting.get(), service, files):
                upstream.report(report)
            sleep(1 / _REPORTS_A_SECOND)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
    server.socket = socket.socket(fileno=listener)
    companions.detach()
    threading.Thread(target=server.serve_forever, args=(60,), daemon=True).start()
    threading.Thread(target=pass_on, daemon=True).start()
    companions.wait_for_end(app)
    Path(notice).unlink(missing_ok=True)


if __name__ == "__main__":
    _serve(**json.load(sys.stdin))
