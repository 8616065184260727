"""Public recordings of two demo systems, each with one service slowed: the Nezha data set (Yu et al., FSE 2023)."""

import json
import random
from pathlib import Path

from tabmate.analysis.examining import by_trace
from tabmate.analysis.trace import Trace
from tabmate_cli.compare.recordings import read_recording

FOLDER = Path(__file__).parents[3] / "shared" / "samples" / "delays"


def cases():
    """Each has `before`, `after`, `fault`, and the `service` that the data set's authors slowed."""
    return json.loads((FOLDER / "cases.json").read_text())


def quiet_recordings():
    return sorted({case["before"] for case in cases()})


def traces_in(name):
    """Oldest first."""
    traces = map(Trace, by_trace(read_recording(FOLDER / name)).values())
    return sorted(traces, key=lambda trace: trace.recorded_start)


def halves(traces, shuffles):
    """Split in time, in turns and at random, each way round."""
    middle, shuffler = len(traces) // 2, random.Random(1)
    orders = [traces, traces[::2] + traces[1::2], *(shuffler.sample(traces, len(traces)) for _ in range(shuffles))]
    for order in orders:
        yield order[:middle], order[middle:]
        yield order[middle:], order[:middle]
