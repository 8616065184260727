"""Connections: waiting for one from a pool, and opening a new one for every call."""

from collections.abc import Iterator

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.activity.failures import has_failed
from tabmate.analysis.detectors.evidence import Case, Evidence, about_calls, clusters, grouped
from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.timeline.stretches import Stretch, length, union
from tabmate.analysis.wording import duration_ns

# A pool hands out an idle connection far quicker than this.
_OPENING_TIME = 2 * MILLISECOND
_STEPS_TO_OPEN = 4  # the driver's, DNS, TCP and TLS
_CHURN_SHARE = 0.15
_LEAST_OPENED = 0.75


def connection_churn(case: Case) -> Iterator[Evidence]:
    limits = case.limits
    for handler in case.trace.handlers:
        if len(handler.connections) < limits.n_plus_one_count:
            continue
        opened = _opened_in_turn(handler.connections)
        if len(opened) < limits.n_plus_one_count:
            continue
        stretches = case.unexplained(_stretches([step for steps in opened for step in steps]))
        time = length(stretches)
        is_one_long_wait = max(steps[0].duration for steps in opened) * 2 > time
        is_many = len(opened) >= limits.long_loop_count and _opens(opened[0][0])
        is_enough = is_many or time >= limits.n_plus_one_ms * MILLISECOND
        if is_one_long_wait or not is_enough or case.trace.share(time) < _CHURN_SHARE:
            continue
        evidence = about_calls(
            "connection_churn",
            [step for steps in opened for step in steps],
            time - time // len(opened),
            f"Opened {len(opened)} connections, one after another: {duration_ns(time)} in all{case.of_request(time)}.",
            explains=stretches,
        )
        evidence.count, evidence.total = len(opened), time
        yield evidence


def pool_wait(case: Case) -> Iterator[Evidence]:
    waits = [
        call
        for handler in case.trace.handlers
        for call in handler.connections
        if call.duration >= _OPENING_TIME and call.node not in case.explained and not _opens(call)
    ]
    for calls in grouped(waits, lambda call: (call.span.service, call.action.shape)).values():
        stretches = case.unexplained(_stretches([call for call in calls if call.on_path]))
        time = length(stretches)
        if case.is_large_share(time, case.limits.bottleneck_share):
            times = f" {len(calls)} times" if len(calls) > 1 else ""
            detail = f"Waited{times} for a connection: {duration_ns(time)}{case.of_request(time)}."
            yield about_calls("pool_wait", calls, time, detail, explains=stretches)


def _opened_in_turn(connections: list[Call]) -> list[list[Call]]:
    """The new connections, each as its steps."""
    opening = [call for call in connections if not has_failed(call.node) and _is_opening(call)]
    # Where many took no time there is a pool, and the others were only slow.
    if not any(map(_shows_opening, opening)) and len(opening) < len(connections) * _LEAST_OPENED:
        return []
    # Many at once are a pool that is filling up, or that is being waited for.
    return [steps for steps in clusters(opening) if _is_one_connection(steps)]


def _opens(call: Call) -> bool:
    """Whether the spans show that its time went to making a new connection."""
    return call.action.opens or any(part.action.opens and part.duration * 2 > call.duration for part in call.parts)


def _shows_opening(call: Call) -> bool:
    return any(node.action.opens for node in call.nodes)


def _is_opening(call: Call) -> bool:
    return _shows_opening(call) or (call.duration >= _OPENING_TIME and "pool" not in call.span.name.lower())


def _is_one_connection(steps: list[Call]) -> bool:
    return len(steps) <= _STEPS_TO_OPEN and len({step.span.name for step in steps}) == len(steps)


def _stretches(calls: list[Call]) -> list[Stretch]:
    return union([(call.start, call.end) for call in calls])
