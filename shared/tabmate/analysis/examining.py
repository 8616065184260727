"""The whole analysis: bytes in, report out. It needs no Redis and no model."""

import gc
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from tabmate.analysis.detectors import detect
from tabmate.analysis.detectors.evidence import Case, Evidence
from tabmate.analysis.detectors.regressions import timing_of
from tabmate.analysis.formats import read
from tabmate.analysis.report import Format, Report, Timing, TraceReport
from tabmate.analysis.reporting import report
from tabmate.analysis.spans import Span
from tabmate.analysis.thresholds import Thresholds
from tabmate.analysis.trace import Trace, key_of

_RUNS_COMPARED = 20
_SMALL_TRACE = 20  # spans


@dataclass(frozen=True, slots=True)
class Examined:
    trace: Trace
    run: Timing
    found: list[Evidence]


@dataclass(frozen=True)
class Reports:
    """A file's reports, longest trace first. Each is built when it is asked for."""

    format: Format
    count: int
    traces: Iterator[TraceReport]


class _Unreported(NamedTuple):
    duration: int
    trace: Trace | list[Span]
    earlier: Sequence[Timing]


def analyze(data: bytes, thresholds: Thresholds | None = None) -> Report:
    """The report on a file in any of the formats, longest trace first. Raises `BadInput` or `TooLarge`."""
    with collector_paused():
        reports = analyze_lazily(data, thresholds or Thresholds())
        return Report(format=reports.format, traces=list(reports.traces))


def analyze_lazily(data: bytes, thresholds: Thresholds) -> Reports:
    """Like `analyze`, for a caller that needs only the first few reports, or one at a time."""
    recording = read(data)
    earlier: dict[str, deque[Timing]] = defaultdict(lambda: deque(maxlen=_RUNS_COMPARED))
    pending = []
    for spans in sorted(by_trace(recording.spans).values(), key=_beginning):
        trace = Trace(spans)
        timing = timing_of(trace)
        could_regress = timing.request_ms >= thresholds.regression_ms
        before = tuple(earlier[timing.route]) if could_regress else ()
        earlier[timing.route].appendleft(timing)
        # A small trace is mostly overhead, and quick to measure again.
        is_kept = len(spans) > _SMALL_TRACE
        pending.append(_Unreported(trace.recorded_duration, trace if is_kept else spans, before))
        if not is_kept:
            trace.release()
    pending.sort(key=lambda one: -one.duration)
    return Reports(recording.format, len(pending), (_report_on(one, thresholds) for one in pending))


def _beginning(spans: list[Span]) -> tuple[int, str]:
    return min([span.start for span in spans if span.start is not None], default=0), spans[0].trace_id


def _report_on(unreported: _Unreported, thresholds: Thresholds) -> TraceReport:
    trace = unreported.trace if isinstance(unreported.trace, Trace) else Trace(unreported.trace)
    finished = report(trace, detect(Case(trace, thresholds, unreported.earlier)))
    trace.release()
    return finished


def examine(spans: Iterable[Span], thresholds: Thresholds, history: Sequence[Timing] = ()) -> list[Examined]:
    """Each trace with its findings, oldest first. It is compared with `history`, newest first, and those before it."""
    return list(examine_lazily(spans, thresholds, history))


def examine_lazily(spans: Iterable[Span], thresholds: Thresholds, history: Sequence[Timing]) -> Iterator[Examined]:
    """Like `examine`, and quicker for a caller that is done with each trace before it asks for the next."""
    traces = sorted(by_trace(spans).values(), key=_beginning)
    present = set(map(key_of, traces))
    earlier: dict[str, deque[Timing]] = defaultdict(lambda: deque(maxlen=_RUNS_COMPARED))
    for run in reversed(history):
        if run.key not in present:
            earlier[run.route].appendleft(run)

    for trace in map(Trace, traces):
        run = timing_of(trace)
        yield Examined(trace, run, detect(Case(trace, thresholds, earlier[run.route])))
        earlier[run.route].appendleft(run)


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
