"""`make bench`: every benchmark in turn, or only those named. `docs/benchmarks.md` explains the figures."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import table

NAMES = [
    "speed",
    "soak",
    "providers",
    "scale",
    "sidebars",
    "local_model",
    "traces",
    "compare",
    "exports",
    "growth",
    "probe",
    "page",
    "memory",
    "knowledge",
    "follow_ups",
    "voice",
]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
parser.add_argument(
    "--beside", type=Path, metavar="CHECKOUT", help="another checkout of Tabmate, with its .venv, to measure as well"
)
parser.add_argument("--suite", type=Path, metavar="CHECKOUT", help="a Django app with its .venv, whose tests to run")
parser.add_argument("--tests", metavar="ARGUMENTS", default="", help="for its Python; by default, -m pytest -q")
options = parser.parse_args()
chosen = options.names or NAMES
if unknown := [name for name in chosen if name not in NAMES]:
    parser.error(f"there is no benchmark {unknown[0]}; there are {', '.join(NAMES)}")
checkouts = {table.BESIDE_VARIABLE: options.beside, table.SUITE_VARIABLE: options.suite}
for checkout in filter(None, checkouts.values()):
    if not table.python_of(checkout).exists():
        parser.error(f"there is no {table.python_of(checkout)}")

failed = []
with tempfile.NamedTemporaryFile() as file:
    paths = {table.ROWS_VARIABLE: Path(file.name), **checkouts}
    environment = os.environ | {variable: str(path.resolve()) for variable, path in paths.items() if path}
    environment[table.TESTS_VARIABLE] = options.tests
    for name in chosen:
        print(f"\n== {name}\n", flush=True)
        # Each has a process to itself, so that one's heap is not another's pause.
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], env=environment, check=False).returncode:
            failed.append(name)
    if rows := table.read(Path(file.name)):
        print(f"\n== targets\n\n{table.render(rows)}")
sys.exit(f"These could not be run to the end: {', '.join(failed)}." if failed else 0)
