"""The ways in which an app is run: untraced, under each checkout's Tabmate, and under the other tools."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

from uv import find_uv_bin

from benchmarks.table import Row, pythons, record
from tabmate.runtime.downloads import build_once

APPS = Path(__file__).parent / "apps"
UNTRACED, SENTRY, ZEAL = "untraced", "sentry-sdk", "django-zeal"
_RIVALS = ["sentry-sdk==3.1.0", "django-zeal==2.3.0", "urllib3", "certifi"]


class Setup(NamedTuple):
    prefix: list[str]  # of the app's command
    environment: dict[str, str]


class Sink(ThreadingHTTPServer):
    """Takes every export, as the gateway or Sentry would. Its own CPU time is not counted."""

    received = 0  # bytes

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.server_port}"


class _Accepting(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Sink

    def do_POST(self) -> None:
        self.server.received += len(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        while "Transfer-Encoding" in self.headers:
            size = int(self.rfile.readline(), 16)
            self.server.received += len(self.rfile.read(size + 2))
            if not size:
                break
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def sink() -> Iterator[Sink]:
    with Sink(("127.0.0.1", 0), _Accepting) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def python() -> str:
    """That of an environment without Tabmate or OpenTelemetry's SDK."""

    def install(folder: Path) -> None:
        subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", sys.executable, folder], check=True)
        packages = ["django==5.2.*", "fastapi", "sqlalchemy==2.1.*"]
        subprocess.run([find_uv_bin(), "pip", "install", "--quiet", "--python", folder, *packages], check=True)

    return str(build_once("benchmarks/python", install) / "bin/python")


def untraced() -> Setup:
    """With bytecode, as after any first run. It is kept in the cache, so that no checkout is written to."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return Setup([], environment | {"PYTHONPYCACHEPREFIX": str(build_once("benchmarks/bytecode", lambda _: None))})


def tabmate(*arguments: str) -> dict[str, Setup]:
    return {
        name: Setup([python, "-P", "-m", "tabmate_cli", *arguments, "--"], untraced().environment)
        for name, python in pythons().items()
    }


def rival(name: str, to: Sink) -> Setup:
    def install(folder: Path) -> None:
        command = [find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable, "--target", folder]
        subprocess.run([*command, "--no-deps", *_RIVALS], check=True)

    packages = build_once("benchmarks/rivals/site-packages", install)
    path = os.pathsep.join([str(APPS / "rivals"), str(packages)])
    variables = {"PYTHONPATH": path, "BENCH_RIVAL": name, "BENCH_DSN": f"http://key@{to.address}/1"}
    return Setup([], untraced().environment | variables)


def record_with_rivals(measure: str, figures: Mapping[str, float], form: str = "{:.2f}", **target: Any) -> None:
    """`figures` are by setup. Each other tool gets a row beneath Tabmate's."""
    rivals = [Row(f"The same under {name}", figures[name], form=form) for name in (SENTRY, ZEAL) if name in figures]
    record(Row(measure, figures["today"], figures.get("beside"), form=form, **target), *rivals)
