"""`make bench`: every benchmark in turn, or only those named. `docs/benchmarks.md` explains the figures."""

import argparse
import subprocess
import sys

NAMES = [
    "speed",
    "providers",
    "scale",
    "traces",
    "compare",
    "exports",
    "probe",
    "memory",
    "knowledge",
    "follow_ups",
    "voice",
]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
chosen = parser.parse_args().names or NAMES
if unknown := [name for name in chosen if name not in NAMES]:
    parser.error(f"there is no benchmark {unknown[0]}; there are {', '.join(NAMES)}")

failed = []
for name in chosen:
    print(f"\n== {name}\n", flush=True)
    # Each has a process to itself, so that one's heap is not another's pause.
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"These could not be run to the end: {', '.join(failed)}." if failed else 0)
