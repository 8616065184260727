"""Running a command under tracing, with a private OTLP receiver on loopback."""

import secrets
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tabmate.analysis.check.requests import within_requests
from tabmate.analysis.formats import read_export
from tabmate.analysis.spans import Span
from tabmate.errors import SetupError, TabmateError
from tabmate_cli.tracing.launch import traced_environment

_PROTOBUF = "application/x-protobuf"
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Recording:
    program: str
    exit_code: int
    was_interrupted: bool
    spans: list[Span]

    def requests(self) -> list[Span]:
        """The spans of each request. Raises `SetupError` if the run cannot be judged."""
        if code := self.exit_code:
            ending = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
            raise SetupError(f"{self.program} {ending}, so nothing was judged. Make it pass first.")
        if not self.spans:
            raise SetupError("No spans came, so nothing was judged. The command must make requests of a traced app.")
        requests = within_requests(self.spans)
        if not requests:
            raise SetupError(
                "Spans came, but none of a request. The command must make requests, as a test client does."
            )
        return requests


def record(command: list[str], *, output: int | None = None, variables: Mapping[str, str] = {}) -> Recording:
    """Run the command, with what it prints going to `output`. Every failure to do so is a `SetupError`."""
    exports: list[tuple[bytes, bool]] = []
    try:
        with _receiving(exports) as endpoint:
            environment = traced_environment(command, endpoint, at_once=True) | dict(variables)
            code, was_interrupted = _run(command, environment, output)
        # They are read only now, so that the command's requests do not wait for it.
        spans = [span for body, is_protobuf in exports for span in read_export(body, protobuf=is_protobuf)]
    except TabmateError as error:
        raise SetupError(error.message) from None
    return Recording(command[0], code, was_interrupted, spans)


def _run(command: list[str], environment: dict[str, str], output: int | None) -> tuple[int, bool]:
    try:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    except OSError as error:
        raise SetupError(f"{command[0]} cannot be run: {error.strerror}. Check its first line.") from None
    received = []

    def pass_on(number: int, _frame: object) -> None:
        received.append(number)
        # A terminal sends Ctrl-C to the command too, and a second one would cut its clean-up short.
        if number != signal.SIGINT or not sys.stderr.isatty():
            process.send_signal(number)

    handlers = {number: signal.signal(number, pass_on) for number in _STOPS}
    try:
        return process.wait(), bool(received)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def _receiving(exports: list[tuple[bytes, bool]]) -> Iterator[str]:
    async def receive(request: Request) -> Response:
        is_protobuf = request.headers.get("content-type", "").startswith(_PROTOBUF)
        exports.append((await request.body(), is_protobuf))
        return Response(b"", media_type=_PROTOBUF) if is_protobuf else Response(b"{}", media_type="application/json")

    # Only the command knows the path, so nothing else on a shared machine can sway the verdict.
    path = f"/{secrets.token_hex(8)}/v1/traces"
    app = Starlette(routes=[Route(path, receive, methods=["POST"])])
    config = uvicorn.Config(app, log_config=None, log_level="critical", lifespan="off", timeout_graceful_shutdown=5)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}{path}"
        finally:
            server.should_exit = True
            thread.join()
