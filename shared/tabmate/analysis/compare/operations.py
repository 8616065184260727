"""How much time each request spent in each operation, measured alike in both recordings."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from tabmate.analysis.activity.names import request_name
from tabmate.analysis.activity.roles import CALLS, Role, without_ids
from tabmate.analysis.compare.chance import may_be_missed
from tabmate.analysis.compare.efforts import outcome_of
from tabmate.analysis.report import Outcome
from tabmate.analysis.spans import MILLISECOND, Span
from tabmate.analysis.timeline.timing import covered
from tabmate.analysis.timeline.tree import Node
from tabmate.analysis.trace import Trace

_SIBLINGS_SEARCHED = 64
_start = attrgetter("start")


class Route(NamedTuple):
    """The requests that are set against each other."""

    service: str
    name: str
    outcome: Outcome  # a request that is refused or fails does other work than one that is answered


class OperationKey(NamedTuple):
    """With a `caller`, it is the gap between that service's span of a call and this one's."""

    service: str
    name: str
    caller: str = ""


class RequestTime(NamedTuple):
    """One request's time in one operation. Its calls are not samples of their own, since one pause delays them all."""

    route: Route
    ms: float
    calls: int
    longest: Span


@dataclass
class Measured:
    samples: list[RequestTime] = field(default_factory=list)
    # The part of those samples' time that was spent in operations which only this recording has.
    unmatched: dict[OperationKey, list[RequestTime]] = field(default_factory=lambda: defaultdict(list))


def route_of(trace: Trace) -> Route:
    return Route(trace.first.span.service, trace.route, outcome_of(trace))


def measure(before: Sequence[Trace], after: Sequence[Trace]) -> dict[OperationKey, tuple[Measured, Measured]]:
    """The operations that a route has in both recordings.

    The time of one that came or went is added to the nearest of those above it. So a new query shows as growth there,
    while a span that was renamed, or that only newly records old work, changes nothing.
    """
    recordings = _Recording(before), _Recording(after)
    shared = recordings[0].uses.keys() & recordings[1].uses.keys()
    measured: dict[OperationKey, tuple[Measured, Measured]] = defaultdict(lambda: (Measured(), Measured()))
    for side, recording in enumerate(recordings):
        unmatched = recording.absent_from(recordings[1 - side])
        for route, operations in recording.requests:
            for owner, parts in _by_owner(route, operations, shared, unmatched).items():
                _add_time(measured[owner][side], route, owner, parts)
    return dict(measured)


class _Recording:
    def __init__(self, traces: Sequence[Trace]) -> None:
        self.requests = [(route_of(trace), dict(_operations(trace))) for trace in traces]
        self.runs = Counter(route for route, _ in self.requests)
        self.uses = Counter((route, one) for route, operations in self.requests for one in set(operations.values()))

    def absent_from(self, other: "_Recording") -> set[tuple[Route, OperationKey]]:
        """Without what is so rare that the other recording may simply have missed it."""
        return {
            (route, operation)
            for (route, operation), count in self.uses.items()
            if (route, operation) not in other.uses and not may_be_missed(count / self.runs[route], other.runs[route])
        }


def _operations(trace: Trace) -> Iterator[tuple[Node, OperationKey]]:
    """Parents first, and without the spans that last for as long as somebody listens."""
    for node in trace.nodes:
        if node.action.role in (Role.WAIT, Role.PLUMBING):
            continue
        if node.entry is node and trace.stream_start(node) is not None:
            continue
        service = node.span.service
        answer = _answer_to(node)
        if answer:
            yield node, OperationKey(answer.span.service, _name(answer), caller=service)
        else:
            yield node, OperationKey(service, trace.route if node is trace.first else _name(node))


def _answer_to(call: Node) -> Node | None:
    """The other service's span of the same call."""
    if call.action.role not in CALLS or call.action.role is Role.PUBLISH:
        return None
    return next((child for child in call.children if child.span.service != call.span.service), None)


def _name(node: Node) -> str:
    return without_ids(request_name(node.span, [])) if node.span.kind == "server" else node.action.shape


def _by_owner(
    route: Route,
    operations: dict[Node, OperationKey],
    shared: Container[tuple[Route, OperationKey]],
    unmatched: Container[tuple[Route, OperationKey]],
) -> dict[OperationKey, dict[OperationKey, list[Node]]]:
    """One request's spans, by the shared operation that their time counts for, and then by their own."""
    groups: dict[OperationKey, dict[OperationKey, list[Node]]] = defaultdict(lambda: defaultdict(list))
    owners: dict[Node | None, OperationKey] = {}
    for node, operation in operations.items():
        if (route, operation) in shared:
            owners[node] = operation
        elif (route, operation) in unmatched and node.parent in owners:
            owners[node] = owners[node.parent]
        else:
            continue
        groups[owners[node]][operation].append(node)
    return groups


def _add_time(measured: Measured, route: Route, owner: OperationKey, parts: dict[OperationKey, list[Node]]) -> None:
    all_nodes = [node for nodes in parts.values() for node in nodes]
    measured.samples.append(_request_time(route, parts[owner], _own_ms(all_nodes)))
    for operation, nodes in parts.items():
        if operation != owner:
            measured.unmatched[operation].append(_request_time(route, nodes, _own_ms(nodes)))


def _request_time(route: Route, nodes: list[Node], ms: float) -> RequestTime:
    return RequestTime(route, ms, len(nodes), max(nodes, key=attrgetter("self_time")).span)


def _own_ms(nodes: list[Node]) -> float:
    """Spans that run side by side cost a request no more than the stretch that they cover."""
    own = sum(map(_own_time, nodes))
    if len(nodes) > 1:
        nodes = sorted(nodes, key=_start)
        own = min(own, covered(nodes, nodes[0].start, max(node.end for node in nodes)))
    return own / MILLISECOND


def _own_time(node: Node) -> int:
    """A proxy's or a middleware's span often lies beside the call that it waits for, and not above it."""
    if node.children or node.parent is None or node.action.role is not Role.WORK:
        return node.self_time
    siblings = node.parent.children
    first = bisect_left(siblings, node.start, key=_start)
    last = min(bisect_left(siblings, node.end, key=_start), first + _SIBLINGS_SEARCHED)
    calls = [sibling for sibling in siblings[first:last] if sibling.action.role in CALLS]
    return node.self_time - covered(calls, node.start, node.end)
