"""Running a command under tracing, with a private OTLP receiver on loopback."""

import secrets
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tabmate.analysis.formats import read_export
from tabmate.analysis.spans import Span
from tabmate.errors import SetupError
from tabmate_cli.tracing.launch import traced_environment

_PROTOBUF = "application/x-protobuf"


def record(command: list[str], *, keep_stdout_free: bool) -> list[Span]:
    """The spans that the command sent. Raises `SetupError` if it failed."""
    exports: list[tuple[bytes, bool]] = []
    with _receiving(exports) as endpoint:
        environment = traced_environment(command, endpoint, at_once=True)
        code = _run(command, environment, sys.stderr.fileno() if keep_stdout_free else None)
    if code:
        ending = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
        raise SetupError(f"{command[0]} {ending}, so nothing was judged. Make it pass first.")
    # They are read only now, so that the command's requests do not wait for it.
    return [span for body, is_protobuf in exports for span in read_export(body, protobuf=is_protobuf)]


def _run(command: list[str], environment: dict[str, str], stdout: int | None) -> int:
    try:
        process = subprocess.Popen(command, env=environment, stdout=stdout)
    except OSError as error:
        raise SetupError(f"{command[0]} cannot be run: {error.strerror}. Check its first line.") from None
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: process.send_signal(received))
    # A terminal sends Ctrl-C to the command too, and a second one would cut its clean-up short.
    signal.signal(signal.SIGINT, lambda received, _: None if sys.stderr.isatty() else process.send_signal(received))
    try:
        return process.wait()
    finally:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)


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
