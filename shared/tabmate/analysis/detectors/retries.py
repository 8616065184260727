"""A call that failed and was made again, until the tries and the pauses between them held the request up."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import attrgetter

from tabmate.analysis.activity.calls import Call, Handler
from tabmate.analysis.activity.failures import has_failed, is_declined, is_progress, is_refusal, message_of
from tabmate.analysis.detectors.evidence import Case, Evidence, about_calls, code_of, grouped, total
from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.timeline.stretches import Stretch, union, without
from tabmate.analysis.timeline.timing import runs_before
from tabmate.analysis.wording import duration_ns

_CALLS_SEARCHED = 50


def retries(case: Case) -> Iterator[Evidence]:
    """The same call, made again after each failure.

    GET /rates  ██✗  ██✗    ██✗        ██
    """
    if not case.trace.failed:
        return
    chains: list[list[Call]] = []
    for handler in case.trace.handlers:
        for calls in (handler.calls, _own_connections(handler), *(call.parts for call in handler.calls if call.parts)):
            chains += [chain for chain in _chains(calls) if not _is_ignored(chain, handler)]

    for alike in grouped(chains, lambda chain: (chain[0].span.service, chain[0].action.shape)).values():
        lost = sum(map(_time_lost, alike))
        if _held_the_request_up(case, alike, lost):
            yield _evidence(case, alike, lost)


def is_failed_try(call: Call) -> bool:
    """Whether it failed in a way that another try might not."""
    return has_failed(call.node) and not is_refusal(call.node)


def _time_lost(chain: list[Call]) -> int:
    last = chain[-1]
    return (last.end if is_failed_try(last) else last.start) - chain[0].start


def _held_the_request_up(case: Case, chains: list[list[Call]], lost: int) -> bool:
    if not any(call.on_path for chain in chains for call in chain):
        return False
    if any(len(chain) > 2 for chain in chains):
        return case.is_large_share(lost, case.limits.bottleneck_share)
    return case.is_a_bottleneck(lost)  # one retry that worked is what retries are for


def _evidence(case: Case, chains: list[list[Call]], lost: int) -> Evidence:
    tries = [call for chain in chains for call in chain]
    failures = [call for call in tries if is_failed_try(call)]
    gave_up = is_failed_try(tries[-1])
    pauses = max(lost - total(failures), 0)
    detail = (
        f"Failed {len(failures)} of {len(tries)} tries, which took {duration_ns(lost)}"
        f"{case.of_request(lost)}, {duration_ns(pauses)} of it in pauses."
    )
    if gave_up:
        detail += " It never succeeded."
    message = message_of(failures[-1].nodes)
    if message:
        detail += f" The last failure: {message}."

    is_fatal = gave_up and has_failed(case.trace.request)
    saving = case.trace.request.duration if is_fatal else lost
    evidence = about_calls("retries", tries, saving, detail, _advice(failures[-1]), list(map(_extent, chains)))
    evidence.code = evidence.code or code_of(tries[-1].nodes)
    evidence.unhandled = gave_up and _failed_with(case, tries[-1])
    return evidence


def _failed_with(case: Case, last_try: Call) -> bool:
    """Whether the task or the request that made the call ended as a failure."""
    entry = last_try.node.entry
    top = entry if entry and entry.span.kind == "consumer" else case.trace.request
    ended_badly = top.span.status >= 500 or (top.span.error is not None and not is_refusal(top))
    return ended_badly and not is_declined([*last_try.nodes, top])


def _extent(chain: list[Call]) -> Stretch:
    """From the first try to the one that worked or, if none did, to the end of one more pause, twice the last."""
    previous, last = chain[-2:]
    if not is_failed_try(last):
        return chain[0].start, last.start
    return chain[0].start, last.end + 2 * max(last.start - previous.end, 0)


def _own_connections(handler: Handler) -> list[Call]:
    """The connections that were not made during a failing call, whose own failure theirs would be."""
    failing = union([(call.start, call.end + 2 * MILLISECOND) for call in handler.calls if has_failed(call.node)])
    return [one for one in handler.connections if without([(one.start, one.end)], failing)]


def _is_ignored(chain: list[Call], handler: Handler) -> bool:
    """Whether the app went on with its work between the failures, as in a loop, and so was not trying again."""
    if not is_failed_try(chain[-1]) or (handler.node and has_failed(handler.node)):
        return False
    first = bisect_left(handler.calls, chain[0].start, key=attrgetter("start"))
    last = bisect_left(handler.calls, chain[-1].start, key=attrgetter("start"))
    return any(map(is_progress, handler.calls[first : min(last, first + _CALLS_SEARCHED)]))


def _chains(calls: Sequence[Call]) -> Iterator[list[Call]]:
    """Runs of the same call, each made after the last had failed."""
    open_chains: dict[tuple[str, str, str], list[Call]] = {}
    chains = []
    for call in calls:
        key = call.action.shape, call.span.address, call.span.exact
        chain = open_chains.pop(key, None)
        if chain and runs_before(chain[-1].node, call.node):
            chain.append(call)
        else:
            chain = [call]
        if is_failed_try(call):
            open_chains[key] = chain
            if len(chain) == 1:
                chains.append(chain)
    return (chain for chain in chains if len(chain) > 1)


def _advice(failure: Call) -> str:
    if failure.span.status == 429:
        return "The other side limits the rate. Make fewer calls, cache their answers, or ask for a higher limit."
    return ""
