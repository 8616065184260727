"""Copies of one app take short turns, so that a change in the machine's load falls on all alike.

Each counts the CPU time of all its threads and processes. `tabmate trace` becomes the app, so its own is in it.
"""

import functools
import http.client
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import psutil

from benchmarks.probe.setups import APPS, Setup

_SECONDS_TO_SEND = 0.7  # each tool has sent what it holds by then


class App:
    """One that makes requests of itself, as `apps/turns.py` says."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin
        assert process.stdout
        self.process, self._input, self._output = psutil.Process(process.pid), process.stdin, process.stdout
        self._python = process.args[0]

    def request(self, page: str, count: int) -> float:
        """Returns the CPU seconds that it has taken so far."""
        print(page, count, file=self._input, flush=True)
        return float(self._output.readline())

    def cpu(self) -> float:
        """With that of the processes which the command has run, and of the relays which it has left running."""
        times = self.process.cpu_times()
        relays = sum(relay.cpu_times().user + relay.cpu_times().system for relay in self._relays)
        return self.request("/", 0) + times.children_user + times.children_system + relays

    @functools.cached_property
    def _relays(self) -> list[psutil.Process]:
        """They have left their parent, so they are known by their command and folder."""
        self.request("/", 0)  # by then they have started
        return [
            process
            for process in psutil.process_iter(["cmdline", "cwd", "create_time"])
            if (command := process.info["cmdline"] or [""])[0] == self._python
            and command[-1].startswith("tabmate_cli.tracing.")
            and process.info["cwd"] == str(APPS.resolve())
            and process.info["create_time"] >= self.process.create_time()
        ]


class Server(App):
    """One that prints its port, and gives its CPU time at `/cpu`."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        super().__init__(process)
        self._port = int(self._output.readline())

    def request(self, page: str, count: int) -> float:
        connection = http.client.HTTPConnection("127.0.0.1", self._port)
        for path in [page] * count + ["/cpu"]:
            connection.request("GET", path)
            response = connection.getresponse()
            body = response.read()
            assert response.status == 200
        connection.close()
        return float(body)


class Costs(NamedTuple):
    """CPU seconds, by setup."""

    start: dict[str, float]  # until the first request has been answered and sent
    each: dict[str, dict[str, float]]  # for one request, by page
    whole: dict[str, float]  # of the process, from the command's start


@contextmanager
def running(kind: type[App], command: list[str], setups: Mapping[str, Setup]) -> Iterator[dict[str, App]]:
    with ExitStack() as stack:
        apps = {}
        for name, (prefix, environment) in setups.items():
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = subprocess.Popen([*prefix, *command], cwd=APPS, env=environment, **pipes)
            apps[name] = kind(stack.enter_context(process))
        yield apps


def measure(apps: Mapping[str, App], pages: Mapping[str, int], rounds: int, *, warm_up: int = 1) -> Costs:
    """`pages` has the requests of one turn."""
    start = _play(apps, next(iter(pages)), 1, 1)
    each = {}
    for page, count in pages.items():
        before = _play(apps, page, count, warm_up)
        after = _play(apps, page, count, rounds)
        each[page] = {name: (after[name] - before[name]) / count / rounds for name in apps}
    return Costs(start, each, after)


def _play(apps: Mapping[str, App], page: str, count: int, rounds: int) -> dict[str, float]:
    for _ in range(rounds):
        for app in apps.values():
            app.request(page, count)
    time.sleep(_SECONDS_TO_SEND)
    return {name: app.cpu() for name, app in apps.items()}
