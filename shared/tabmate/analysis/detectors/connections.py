"""Connections: waiting for one from a pool, and opening a new one for every call."""

import re
from collections.abc import Iterator
from statistics import quantiles

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.activity.failures import has_failed
from tabmate.analysis.detectors.evidence import Case, Evidence, about_calls, clusters, grouped
from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.timeline.stretches import Stretch, length, union
from tabmate.analysis.wording import duration_ns

# A pool hands out an idle connection far quicker than this.
_OPENING_TIME = 2 * MILLISECOND
_LONGEST_HANDSHAKE = 50 * MILLISECOND  # with a database on the same network, TLS and sign-in included
_HANDSHAKE_SPREAD = 2
_STEPS_TO_OPEN = 4  # the driver's, DNS, TCP and TLS
_SETS_UP = re.compile(r"(?:set|pragma|use)\b", re.IGNORECASE)
_CHURN_SHARE = 0.15  # half that of a bottleneck, since the cause is known and the fix is simple


def connection_churn(case: Case) -> Iterator[Evidence]:
    limits = case.limits
    for handler in case.trace.handlers:
        if len(handler.connections) < limits.n_plus_one_count:
            continue
        is_a_guess = _look_like_handshakes(case, handler.connections)
        opened = _opened_in_turn(handler.connections, is_a_guess)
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
        if is_a_guess:
            evidence.detail += " No span shows that they were new: that is a guess from their even times."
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
            if len(calls) >= case.limits.n_plus_one_count and "pool" not in calls[0].span.name.lower():
                detail += " No span shows one being opened, so a pool is a guess. If there is none, each was new."
            yield about_calls("pool_wait", calls, time, detail, explains=stretches)


def _opened_in_turn(connections: list[Call], are_all_new: bool) -> list[list[Call]]:
    """The new connections, each as its steps."""
    opening = [call for call in connections if not has_failed(call.node) and (are_all_new or _shows_opening(call))]
    # Many at once are a pool that is filling up, or that is being waited for.
    return [steps for steps in clusters(opening) if _is_one_connection(steps)]


def _look_like_handshakes(case: Case, connections: list[Call]) -> bool:
    """Whether, with no span to tell, there are many and each took the same short time. Waits for a pool vary."""
    if len(connections) < case.limits.long_loop_count:
        return False
    if any(_shows_opening(call) or "pool" in call.span.name.lower() for call in connections):
        return False
    quick, usual, slow = quantiles([call.duration for call in connections], n=4)
    return quick >= _OPENING_TIME and usual <= _LONGEST_HANDSHAKE and slow <= quick * _HANDSHAKE_SPREAD


def _opens(call: Call) -> bool:
    """Whether the spans show that its time went to making a new connection."""
    return call.action.opens or any(part.action.opens and part.duration * 2 > call.duration for part in call.parts)


def _shows_opening(call: Call) -> bool:
    """Whether a span shows a new connection, or the driver setting one up. A pool's checkout has the same name."""
    return any(node.action.opens or _SETS_UP.match(node.span.statement) for node in call.nodes)


def _is_one_connection(steps: list[Call]) -> bool:
    return len(steps) <= _STEPS_TO_OPEN and len({step.span.name for step in steps}) == len(steps)


def _stretches(calls: list[Call]) -> list[Stretch]:
    return union([(call.start, call.end) for call in calls])
