"""Tabmate's commands as real processes."""

import sys
from contextlib import suppress

import psutil

from tabmate.runtime.ports import claimable_port
from tests.support.client import Client

TABMATE = (sys.executable, "-m", "tabmate_cli")


def up(processes, *arguments, command=TABMATE, **settings):
    """Returned once it has said that it runs, with a `client`."""
    port = claimable_port("127.0.0.1", 0)
    process = processes.start(*command, "up", "--port", str(port), *arguments, **settings)
    process.client = Client(f"http://localhost:{port}")
    processes.wait_for(process, lambda: f"Tabmate is running at {process.client.url}" in process.log.read_text())
    return process


def run(processes, *arguments, command=TABMATE, **settings):
    """The exit code of a command, and all that it printed."""
    process = processes.start(*command, *arguments, **settings)
    return process.wait(100), process.log.read_text()


def children(process, word=""):
    """The living descendants whose command holds this word."""
    found = []
    for child in living(psutil.Process(process.pid).children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            if word in " ".join(child.cmdline()):
                found.append(child)
    return found


def living(processes):
    alive = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive
