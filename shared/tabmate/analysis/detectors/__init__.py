"""The detectors. Each is a function from a `Case` to the `Evidence` that it finds; to add one, list it here."""

from tabmate.analysis.detectors import (
    bottlenecks,
    connections,
    errors,
    loops,
    network,
    queries,
    queues,
    regressions,
    repeats,
    retries,
)
from tabmate.analysis.detectors.evidence import Case, Detector, Evidence

# The more specific come first, since a later one sees which spans and which time are already explained.
DETECTORS: tuple[Detector, ...] = (
    retries.retries,
    errors.errors,
    connections.connection_churn,
    loops.n_plus_one,
    queues.queue_wait,
    connections.pool_wait,
    repeats.duplicate_call,
    queries.slow_query,
    repeats.serial_calls,
    network.redirect_chain,
    network.slow_response,
    bottlenecks.bottleneck,
    network.large_payload,
    network.uncompressed,
    regressions.regression,
)


def detect(case: Case) -> list[Evidence]:
    """All findings, by the time that fixing each could take off the critical path."""
    found = []
    for detector in DETECTORS:
        for evidence in list(detector(case)):
            evidence.saving = min(evidence.saving, case.trace.request.duration)
            case.explain(evidence)
            found.append(evidence)
    # That a request became slower says less than why it is slow.
    return sorted(found, key=lambda one: (one.kind == "regression", -one.saving, -one.total))
