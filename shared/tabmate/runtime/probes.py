"""What a worker serves on `METRICS_PORT`: `/healthz`, `/readyz`, and at any other path its metrics.

The server has threads of its own, so it can still say so when the event loop is stuck.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import orjson
import structlog
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from tabmate.errors import Unavailable

log = structlog.get_logger()

_PATIENCE_SECONDS = 3

Check = Callable[[], Awaitable[None]]
"""Raises Unavailable with what is wrong."""


class Probes:
    """Made on the worker's event loop, and asked from other threads."""

    def __init__(self) -> None:
        self.check_ready: Check = _still_starting
        self._loop = asyncio.get_running_loop()

    def why_not_alive(self) -> str | None:
        """Redis is not asked: no restart of a worker brings it back."""
        return self._fault(lambda: asyncio.sleep(0))

    def why_not_ready(self) -> str | None:
        return self._fault(self.check_ready)

    def _fault(self, check: Check) -> str | None:
        async def run() -> None:
            await check()

        try:
            asyncio.run_coroutine_threadsafe(run(), self._loop).result(_PATIENCE_SECONDS)
        except Unavailable as error:
            return error.message
        except TimeoutError:
            return "This worker's event loop is stuck."
        return None


async def _still_starting() -> None:
    raise Unavailable("This worker is starting.")


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True


@contextmanager
def serving(port: int, probes: Probes) -> Iterator[None]:
    """On every address, for a scraper in another container. Nothing that it sends holds a user's name or text."""
    questions = {"/healthz": probes.why_not_alive, "/readyz": probes.why_not_ready}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            ask = questions.get(self.path.partition("?")[0])
            if not ask:
                self._reply(200, CONTENT_TYPE_PLAIN_0_0_4, generate_latest())
            elif fault := ask():
                self._reply(503, "application/json", orjson.dumps({"detail": fault}))
            else:
                self._reply(200, "application/json", orjson.dumps({"status": "ok"}))

        def _reply(self, status: int, content_type: str, body: bytes) -> None:
            with suppress(ConnectionError):  # the caller has given up
                self.send_response(status)
                self.send_header("Content-Type", content_type)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """A line for each probe would drown the log."""

    try:
        server = _Server(("", port), Handler)
    except OSError as error:
        # Copies on one host share their settings, and a worker is worth more than its metrics.
        log.warning(f"This worker serves no metrics or probes: METRICS_PORT {port} cannot be used ({error.strerror}).")
        yield
        return
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
