"""The Python apps' side of `benchmarks/probe/apps.py`."""

import sys
import time


def take_turns(get):
    """For each line `PAGE COUNT`: make those requests, and print the CPU seconds of the whole process so far."""
    for line in sys.stdin:
        page, count = line.split()
        for _ in range(int(count)):
            get(page)
        print(time.process_time(), flush=True)
