"""Which traces of a flood are stored. All are analysed and counted, but most would be pushed out of the lists within
a second, and building and storing a trace's report costs more than its analysis."""

import time
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from tabmate.stores.traces.entries import TraceEntry
from tabmate.stores.traces.store import TRACES_PER_SESSION

_WINDOW_SECONDS = 10
_OF_EACH_KIND = 3


@dataclass
class Sample:
    """What one recipient has had stored lately. A tester's traces all fit, and so do those that are like no others."""

    kinds: Counter[Hashable] = field(default_factory=Counter)
    size: int = 0

    def take(self, trace: TraceEntry) -> bool:
        """Add the trace, if there is room for it."""
        kind = _kind(trace)
        if self.size >= TRACES_PER_SESSION and self.kinds[kind] >= _OF_EACH_KIND:
            return False
        self.kinds[kind] += 1
        self.size += 1
        return True


class Samples:
    """Each begins afresh every few seconds, so a problem's examples stay recent."""

    def __init__(self) -> None:
        self._samples: dict[Hashable, Sample] = defaultdict(Sample)
        self._began = time.monotonic()

    def of(self, recipient: Hashable) -> Sample:
        if time.monotonic() - self._began > _WINDOW_SECONDS:
            self._samples.clear()
            self._began = time.monotonic()
        return self._samples[recipient]


def _kind(trace: TraceEntry) -> Hashable:
    """A request that took twice as long is of another kind."""
    return trace.service, trace.route, trace.status, tuple(trace.problems), int(trace.request_ms).bit_length()
