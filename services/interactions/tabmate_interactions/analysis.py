"""The whole analysis: bytes in, report out. It needs no Redis and no model."""

import gc
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tabmate.agent_folder.thresholds import Thresholds
from tabmate.stores.traces.report import Format, Report
from tabmate.stores.traces.store import Run
from tabmate_interactions.detectors import detect
from tabmate_interactions.detectors.evidence import Case, Evidence
from tabmate_interactions.detectors.regressions import run_of
from tabmate_interactions.formats import read
from tabmate_interactions.reporting import report
from tabmate_interactions.spans import Span
from tabmate_interactions.trace import Trace

_RUNS_COMPARED = 20


@dataclass(frozen=True, slots=True)
class Examined:
    trace: Trace
    run: Run
    found: list[Evidence]


def analyze(data: bytes, thresholds: Thresholds | None = None) -> Report:
    """The report on a file in any of the formats, longest trace first. Raises `BadInput` or `TooLarge`."""
    with collector_paused():
        file_format, examined = examine_file(data, thresholds)
        return Report(format=file_format, traces=[report(one.trace, one.found) for one in examined])


def examine_file(data: bytes, thresholds: Thresholds | None = None) -> tuple[Format, list[Examined]]:
    """Like `analyze`, for a caller that needs the report of only a few traces, or of one at a time."""
    recording = read(data)
    examined = examine(recording.spans, thresholds or Thresholds())
    examined.sort(key=lambda one: -one.trace.recorded_duration)
    return recording.format, examined


def examine(spans: Iterable[Span], thresholds: Thresholds, history: Sequence[Run] = ()) -> list[Examined]:
    """Each trace with its findings, oldest first. It is compared with `history`, newest first, and those before it."""
    traces = sorted(map(Trace, by_trace(spans).values()), key=lambda trace: (trace.recorded_start, trace.id))
    present = {trace.key for trace in traces}
    earlier: dict[str, deque[Run]] = defaultdict(lambda: deque(maxlen=_RUNS_COMPARED))
    for run in reversed(history):
        if run.key not in present:
            earlier[run.route].appendleft(run)

    examined = []
    for trace in traces:
        run = run_of(trace)
        examined.append(Examined(trace, run, detect(Case(trace, thresholds, earlier[run.route]))))
        earlier[run.route].appendleft(run)
    return examined


def by_trace(spans: Iterable[Span]) -> dict[str, list[Span]]:
    traces: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        traces[span.trace_id].append(span)
    return traces


@contextmanager
def collector_paused() -> Iterator[None]:
    """A large trace is millions of objects that all stay alive, and looking for garbage among them doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
