"""A trace's spans as a tree, whatever is wrong with them. Nothing recurses: real traces outgrow Python's stack."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from tabmate.analysis.activity.roles import Action, Role
from tabmate.analysis.spans import Span


class Node(Struct, eq=False):
    """A span in its place. `timing`, `activity.waiting` and `critical_path` fill in the rest."""

    span: Span
    start: int
    end: int
    duration: int
    children: list["Node"]  # by start
    awaited: list["Node"]  # the children that it waited for, and any later descendants that it did, by start
    parent: "Node | None" = None
    entry: "Node | None" = None  # the span at which its request or message came into the process
    action: Action = Action(Role.WORK, "")
    depth: int = 0
    recorded_self: int = 0
    self_time: int = 0  # once skew is corrected
    on_path: int = 0  # with what it waited for
    own_path: int = 0
    segments: Sequence[tuple[int, int]] = ()

    def __repr__(self) -> str:
        return f"Node({self.span.name!r}, {self.start}, {self.end})"


def node_of(span: Span) -> Node:
    start, duration = span.start or 0, span.duration or 0
    children: list[Node] = []
    return Node(span, start, start + duration, duration, children, children)


@dataclass
class Tree:
    nodes: list[Node]  # parents before children
    tops: list[Node]
    orphans: int
    cycles: int


def build_tree(spans: Sequence[Span]) -> Tree:
    nodes = list(map(node_of, _whole_spans(spans)))
    orphans = _link(nodes)
    tops = [node for node in nodes if node.parent is None]
    ordered = _walk(tops)
    cycles = 0
    if len(ordered) < len(nodes):
        reached = set(ordered)
        for node in nodes:
            if node not in reached:
                cycles += 1
                tops.append(_cut_cycle(node))
                branch = _walk(tops[-1:])
                reached.update(branch)
                ordered += branch
    return Tree(ordered, tops, orphans, cycles)


def _whole_spans(spans: Sequence[Span]) -> list[Span]:
    """In an order that owes nothing to the file's, without repeats, and with untimed fragments merged."""
    starts = {span.start for span in spans}
    if len(starts) == len(spans) and None not in starts:
        return sorted(spans, key=attrgetter("start"))
    if None not in starts and len({span.id for span in spans}) == len(spans):
        return sorted(spans, key=lambda span: (span.start, -(span.duration or 0), span.id))
    whole: list[Span] = []
    timed: dict[tuple[str, str], int] = {}
    previous = None
    for span in sorted(spans, key=_order):
        if previous and span.id == previous.id and span == previous:  # an exporter sent its batch again
            continue
        previous = span
        position = timed.get((span.id, span.service)) if span.start is None else None
        if position is not None:
            whole[position] = _merge(whole[position], span)
            continue
        if span.start is not None:
            timed.setdefault((span.id, span.service), len(whole))
        whole.append(span)
    return whole


def _order(span: Span) -> tuple[object, ...]:
    times = span.start is None, span.start or 0, -(span.duration or 0)
    texts = span.service, span.name, span.parent_id, span.error or "", span.statement
    return *times, span.id, span.shared, span.kind, *texts


def _merge(span: Span, fragment: Span) -> Span:
    return replace(
        span,
        name=span.name or fragment.name,
        parent_id=span.parent_id or fragment.parent_id,
        kind=fragment.kind if span.kind == "internal" else span.kind,
        duration=fragment.duration if span.duration is None else span.duration,
        error=fragment.error if span.error is None else span.error,
        raised=span.raised or fragment.raised,
        status=span.status or fragment.status,
        statement=span.statement or fragment.statement,
        attributes=fragment.attributes | span.attributes,
    )


def _link(nodes: list[Node]) -> int:
    """Give each node its parent, and count those whose parent is absent."""
    by_id: dict[str, Node] = {}
    namesakes: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        if by_id.setdefault(node.span.id, node) is not node:
            namesakes[node.span.id].append(node)

    # Of spans with one id, the server's half belongs under the client's, and a child under the half in its own process.
    by_process: dict[tuple[str, str, str | None], Node] = {}
    for span_id, others in namesakes.items():
        halves = [by_id[span_id], *others]
        unshared = [half for half in halves if not half.span.shared]
        caller = next((half for half in unshared if half.span.kind == "client"), unshared[0] if unshared else None)
        for half in halves:
            answers = half.span.kind == "server" and caller is not None and caller.span.kind == "client"
            if half.span.shared or answers:
                half.parent = caller
        halves.sort(key=lambda half: half.parent is None)
        by_id[span_id] = halves[0]
        for half in halves:
            by_process.setdefault((span_id, half.span.service, half.span.endpoint), half)
            by_process.setdefault((span_id, half.span.service, None), half)

    orphans = 0
    for node in nodes:
        span = node.span
        if node.parent is None and span.parent_id and span.parent_id != span.id:
            node.parent = by_id.get(span.parent_id)
            orphans += node.parent is None
            if span.parent_id in namesakes:
                service = span.parent_id, span.service
                node.parent = by_process.get((*service, span.endpoint)) or by_process.get((*service, None), node.parent)
        if node.parent:
            node.parent.children.append(node)
    return orphans


def _walk(tops: list[Node]) -> list[Node]:
    ordered = []
    stack = tops[::-1]
    while stack:
        node = stack.pop()
        ordered.append(node)
        if node.parent:
            node.depth = node.parent.depth + 1
        if node.children:
            stack += node.children[::-1]
    return ordered


def _cut_cycle(node: Node) -> Node:
    """Climb to the cycle that this node hangs from, and make a top of the first of its members met twice."""
    seen = set()
    while node not in seen and node.parent:
        seen.add(node)
        node = node.parent
    if node.parent:
        node.parent.children.remove(node)
    node.parent = None
    return node
