"""Test suites under `tabmate check`. A run counts the CPU time of every process, from the command's start."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks import table
from benchmarks.probe import setups
from benchmarks.probe.setups import APPS, SENTRY, UNTRACED, ZEAL, Setup, record_with_rivals


class Usage(NamedTuple):
    seconds: float
    memory: int  # the peak of its largest process


def suite() -> None:
    """The one that `--suite` names. Its copies run at once, since a machine's speed drifts by more than the target."""
    checkout = table.suite()
    if checkout is None:
        print("No real suite was measured: give --suite.")
        return
    command = [str(table.python_of(checkout)), *shlex.split(table.suite_arguments())]
    with setups.sink() as sink:
        ways = {UNTRACED: setups.untraced(), **setups.tabmate("check")}
        ways |= {name: setups.rival(name, sink) for name in (SENTRY, ZEAL)}
        for way in ways.values():  # a first run installs, and compiles the tool
            _run([command[0], "-c", "import django.test"], way, checkout, must_pass=False)
        with ThreadPoolExecutor(len(ways)) as pool:
            runs = {name: pool.submit(_run_in_a_copy, command, way, checkout) for name, way in ways.items()}
    seconds = {name: run.result().seconds for name, run in runs.items()}
    print(", ".join(f"{name} {one:.1f} s" for name, one in seconds.items()), flush=True)
    ratios = {name: one / seconds[UNTRACED] for name, one in seconds.items()}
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


def _run_in_a_copy(command: list[str], way: Setup, checkout: Path) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        left_out = shutil.ignore_patterns(".git", ".venv", "node_modules")
        shutil.copytree(checkout, folder, symlinks=True, ignore=left_out, dirs_exist_ok=True)
        try:
            return _run(command, way, Path(folder))
        finally:
            shutil.rmtree(way.environment["PYTHONPYCACHEPREFIX"] + folder, ignore_errors=True)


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
