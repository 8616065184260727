"""Which of the app's functions take the time that no span covers.

A thread looks at the stack of each open span that has no open child. What it has seen is kept up to date on the span,
since a span that has ended takes no more attributes.
"""

import json
import sys
import threading
from collections import defaultdict
from time import monotonic

from tabmate_probe.activities import Activity, open_activities
from tabmate_probe.faults import contained
from tabmate_probe.sites import Site
from tabmate_probe.ticker import Ticker

# A JSON list of {file, line, function, ms}, longest first. The line is the function's busiest.
# An empty one says that the time went to libraries alone.
ATTRIBUTE = "tabmate.own_time"

_INTERVAL = 0.025  # each tick takes the interpreter's lock from the app, which costs far more than the look itself
_IDLE_TICKS = 40  # starting the thread for each request would cost more than letting it tick on for a second
_LEAST_SECONDS = 0.04  # a single sample says nothing
_FUNCTIONS = 5
_SPANS_A_TICK = 25
_LONGEST_SECONDS = 120


class Sampler:
    def __init__(self) -> None:
        self._ticker = Ticker(_INTERVAL, self._tick, self._has_work)
        self._previous = 0.0
        self._idle_ticks = 0

    def wake(self) -> None:
        if not _threads_are_greenlets():
            self._idle_ticks = 0
            self._ticker.wake()

    def _has_work(self) -> bool:
        return bool(open_activities) or self._idle_ticks < _IDLE_TICKS

    def _tick(self) -> None:
        now = monotonic()
        self._idle_ticks = 0 if open_activities else self._idle_ticks + 1
        with contained("sample the stacks"):
            _sample(self._previous, now)
        self._previous = now


def _sample(previous: float, now: float) -> None:
    """A sample stands for all the time since the one before, which a busy interpreter stretches."""
    uncovered = [activity for activity in open_activities.copy().values() if not activity.children]
    # Streams and sockets stay open for long, and an app may have thousands.
    uncovered = [activity for activity in uncovered[-_SPANS_A_TICK:] if now - activity.started < _LONGEST_SECONDS]
    if not uncovered:
        return
    threads = sys._current_frames()
    del threads[threading.get_ident()]  # this frame would hold itself, and with it all the others
    for activity in uncovered:
        site = activity.current_site(threads)
        if site:
            seconds = max(0, now - max(previous, activity.started))
            activity.samples[site] = activity.samples.get(site, 0) + seconds
        if now - activity.started >= _LEAST_SECONDS:
            _publish(activity)


def _publish(activity: Activity) -> None:
    is_enough = sum(activity.samples.values()) >= _LEAST_SECONDS
    text = json.dumps(by_function(activity.samples) if is_enough else [], separators=(",", ":"))
    if activity.span.is_recording():
        activity.span.set_attribute(ATTRIBUTE, text)


def by_function(samples: dict[Site, float]) -> list[dict[str, object]]:
    lines: dict[tuple[str, str], list[Site]] = defaultdict(list)
    for site in samples:
        lines[site.file, site.function].append(site)
    totals = {max(sites, key=samples.__getitem__): sum(map(samples.__getitem__, sites)) for sites in lines.values()}
    longest = sorted(totals, key=totals.__getitem__, reverse=True)[:_FUNCTIONS]
    return [{**site._asdict(), "ms": round(totals[site] * 1000)} for site in longest]


def _threads_are_greenlets() -> bool:
    """Under gevent a thread's stack is that of whichever request runs now, and the wrong line would be blamed."""
    monkey = sys.modules.get("gevent.monkey")
    return bool(monkey and monkey.is_module_patched("threading"))
