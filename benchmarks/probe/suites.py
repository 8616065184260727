"""Test suites under `tabmate check`. A run counts the CPU time of every process, from the command's start."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks import table
from benchmarks.probe import setups
from benchmarks.probe.setups import APPS, SENTRY, UNTRACED, ZEAL, Setup, record_with_rivals


class Usage(NamedTuple):
    seconds: float
    memory: int  # the peak of its largest process


def suite() -> None:
    """The one that `--suite` names."""
    checkout = table.suite()
    if checkout is None:
        print("No real suite was measured: give --suite.")
        return
    command = [str(table.python_of(checkout)), *shlex.split(table.suite_arguments())]
    with setups.sink() as sink:
        ways = {UNTRACED: setups.untraced(), **setups.tabmate("check")}
        ways |= {name: setups.rival(name, sink) for name in (SENTRY, ZEAL)}
        for way in ways.values():  # a first run installs
            _run([command[0], "-c", "import django.test"], way, checkout, must_pass=False)
        runs: dict[str, list[float]] = {name: [] for name in ways}
        for name in ["today", *(name for name in ways if name != "today"), "today", UNTRACED]:  # the first compiles
            runs[name].append(_run(command, ways[name], checkout).seconds)
            print(f"{name:14}{runs[name][-1]:8.1f} s", flush=True)
    ratios = {name: min(seconds) / min(runs[UNTRACED]) for name, seconds in runs.items()}
    record_with_rivals("CPU of a real Django suite under `check`, against untraced", ratios, at_most=1.15)


def tests() -> None:
    """Suites of 100 tests and of 1,000, each of which asks for one page."""
    command = [setups.python(), "django_shop.py"]
    check = setups.tabmate("check")["today"]
    _run(command, check, APPS, "/orders/3 1")
    runs = [
        [_run(command, way, APPS, f"/orders/3 {count}") for way in (check, setups.untraced())] for count in (100, 1000)
    ]
    few, many = (checked.seconds - untraced.seconds for checked, untraced in runs)
    table.record(
        table.Row("What `check` adds to any run, however short", few - (many - few) / 9, form="{:.2f} s"),
        table.Row("Ten times the tests in a suite: times the added CPU", many / few, at_most=10),
        table.Row(
            "Ten times the tests in a suite: times the memory", runs[1][0].memory / runs[0][0].memory, at_most=10
        ),
    )


def _run(command: list[str], way: Setup, folder: Path, text: str = "", *, must_pass: bool = True) -> Usage:
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [*way.prefix, *command],
            cwd=folder,
            env=way.environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
        )
        assert process.stdin
        with process.stdin:
            process.stdin.write(text.encode())
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        # `check` exits with 1 if it finds a problem, and with 2 if the command failed.
        if must_pass and process.returncode not in ((0, 1) if way.prefix else (0,)):
            output.seek(0)
            sys.exit(f"{shlex.join(process.args)} failed:\n{output.read()[-3000:].decode(errors='replace')}")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
