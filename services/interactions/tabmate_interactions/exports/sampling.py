"""Which traces of a flood are stored. All are analysed and counted, but most would be pushed out of the lists within
seconds, and building and storing a trace's report costs more than its analysis."""

import time
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from tabmate.stores.traces.entries import TraceEntry
from tabmate.stores.traces.store import TRACES_PER_SCOPE, TRACES_PER_SESSION
from tabmate_interactions.exports.gathering import ClaimedTraces

_BUSY_TRACES = 50  # waiting at once, which takes over 30 a second
_BURST_SPANS = 25_000
_SAMPLE_SECONDS = 30
_OF_EACH_KIND = 3


@dataclass
class StorageQuota:
    """What one recipient has had stored lately: its first traces, and then a few of each kind."""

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


class Sampler:
    def __init__(self) -> None:
        self._quotas: dict[Hashable, StorageQuota] = defaultdict(StorageQuota)
        self._sampling_since = time.monotonic()
        self._spans_in_a_row = 0

    def is_flood(self, claim: ClaimedTraces) -> bool:
        """For each claim in turn. A short burst is no flood, and the end of a long one stays in the lists."""
        if len(claim.traces) + claim.others < _BUSY_TRACES:
            self._spans_in_a_row = 0
        self._spans_in_a_row += sum(trace.span_count for trace in claim.traces)
        others_needed = _BUSY_TRACES if self._spans_in_a_row > _BURST_SPANS else TRACES_PER_SCOPE
        return claim.others >= others_needed

    def quota_of(self, recipient: Hashable) -> StorageQuota:
        """Each begins afresh now and then, so a problem's examples stay recent."""
        if time.monotonic() - self._sampling_since > _SAMPLE_SECONDS:
            self._quotas.clear()
            self._sampling_since = time.monotonic()
        return self._quotas[recipient]


def _kind(trace: TraceEntry) -> Hashable:
    """A request that took twice as long is of another kind."""
    return trace.service, trace.route, trace.status, tuple(trace.problems), int(trace.request_ms).bit_length()
