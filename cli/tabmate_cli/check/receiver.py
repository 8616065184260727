"""Running a command under tracing, with a private OTLP receiver on loopback."""

import secrets
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from tabmate.analysis.check.losses import losses, lost_requests
from tabmate.analysis.check.requests import within_requests
from tabmate.analysis.formats import export_as_recording
from tabmate.analysis.formats.otlp_logs import read_exceptions, with_exceptions
from tabmate.analysis.formats.page_report import PageReport
from tabmate.analysis.spans import Span
from tabmate.analysis.wording import counted
from tabmate.errors import BadInput, SetupError, TabmateError
from tabmate_cli.check.pages import Pages
from tabmate_cli.tracing.launch import traced_environment
from tabmate_cli.tracing.page_relay import PageEndpoint, new_notice

_PROTOBUF = "application/x-protobuf"
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Recording:
    program: str
    exit_code: int
    was_interrupted: bool
    spans: list[Span]  # those of its requests
    losses: list[str]  # a sentence for each way in which spans were lost
    had_spans: bool
    pages: list[tuple[PageReport, str]]  # each action in a browser, with its test

    def faults(self) -> list[str]:
        """Each reason why this run cannot show that all is well."""
        return self.failure() + self.losses

    def failure(self) -> list[str]:
        if code := self.exit_code:
            ending = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
            return [f"{self.program} {ending}, so the run is incomplete. Make it pass first."]
        if self.was_interrupted:
            return [f"{self.program} was stopped, so the run is incomplete."]
        if self.spans or self.losses or self.pages:
            return []
        if self.had_spans:
            return ["Spans came, but none of a request. The command must make requests, as a test client does."]
        return ["No spans came, so nothing was judged. The command must make requests of a traced app."]


class _Export(NamedTuple):
    body: bytes | None  # None unless all of it came
    is_protobuf: bool
    signal: str


def record(
    command: list[str], *, output: int | None = None, variables: Mapping[str, str] = {}, sees_pages: bool = False
) -> Recording:
    """Run the command, with what it prints going to `output`."""
    exports: list[_Export] = []
    pages = Pages()
    with _receiving(exports, pages) as (endpoint, page_endpoint):
        environment = traced_environment(command, endpoint, at_once=True, pages=page_endpoint if sees_pages else None)
        code, was_interrupted = _run(command, environment | dict(variables), output)
    # They are read only now, so that the command's requests do not wait for it.
    spans, lost = _read(exports)
    for span in spans:
        span.test = span.test or pages.tests.get(span.trace_id, "")
    requests = within_requests(spans)
    actions, lost_actions = pages.read()
    lost += [*lost_requests(spans, requests), *lost_actions]
    return Recording(command[0], code, was_interrupted, requests, lost, bool(spans), actions)


def _read(exports: list[_Export]) -> tuple[list[Span], list[str]]:
    """The spans, and what is known to be missing from them."""
    recordings, logged, reasons = [], [], []
    for body, is_protobuf, sent in exports:
        try:
            if body is None:
                raise BadInput("It was cut off.")
            if sent == "logs":
                logged += read_exceptions(body, protobuf=is_protobuf)
            else:
                recordings.append(export_as_recording(body, protobuf=is_protobuf))
        except TabmateError as error:
            reasons.append(error.message)
    spans = with_exceptions([span for recording in recordings for span in recording.spans], logged)
    unread = [f"{counted(len(reasons), 'export')} of spans could not be read. {reasons[0]}"] if reasons else []
    if partial := [one for one in recordings if one.unread]:
        unread.append(f"{counted(sum(one.unread for one in partial), 'span')} went unread. {partial[0].why_unread}")
    return spans, [*unread, *losses(spans, max((one.dropped for one in recordings), default=0))]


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
def _receiving(exports: list[_Export], pages: Pages) -> Iterator[tuple[str, PageEndpoint]]:
    async def receive(request: Request) -> Response:
        is_protobuf = request.headers.get("content-type", "").startswith(_PROTOBUF)
        sent = request.url.path.rpartition("/")[2]
        kept = [] if sent == "metrics" else exports
        position = len(kept)
        kept.append(_Export(None, is_protobuf, sent))
        with suppress(ClientDisconnect):
            kept[position] = _Export(await request.body(), is_protobuf, sent)
        return Response(b"", media_type=_PROTOBUF) if is_protobuf else Response(b"{}", media_type="application/json")

    # Only the command knows the path, so nothing else on a shared machine can sway the verdict.
    path = f"/{secrets.token_hex(8)}"
    routes = [Route(f"{path}/v1/{sent}", receive, methods=["POST"]) for sent in ("traces", "logs", "metrics")]
    app = Starlette(routes=routes + pages.routes(path))
    config = uvicorn.Config(app, log_config=None, log_level="critical", lifespan="off", timeout_graceful_shutdown=5)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        address, notice = f"http://127.0.0.1:{listener.getsockname()[1]}{path}", new_notice()
        try:
            yield f"{address}/v1/traces", PageEndpoint(address, notice)
        finally:
            Path(notice).unlink(missing_ok=True)
            server.should_exit = True
            thread.join()
