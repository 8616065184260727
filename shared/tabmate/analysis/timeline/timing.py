"""Self time, clock skew, and what counts as one call after another."""

from collections.abc import Iterable
from operator import attrgetter

from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.timeline.tree import Node, Tree


def measure(tree: Tree) -> int:
    """Set each node's self time, as recorded and with clocks set right. Returns the largest correction."""
    _place_untimed(tree)
    for node in tree.nodes:
        node.recorded_self = node.self_time = _self_time(node) if node.children else node.duration
    skew = _correct_skew(tree) if len({node.span.service for node in tree.nodes}) > 1 else 0
    if skew:
        for node in tree.nodes:
            node.children.sort(key=attrgetter("start"))
            node.self_time = _self_time(node)
    return skew


def covered(nodes: Iterable[Node], start: int, end: int) -> int:
    """How much of the time from `start` to `end` the nodes cover between them. They come sorted by start."""
    total, reached = 0, start
    for node in nodes:
        since, until = node.start, node.end
        if until > end:
            until = end
        if until > reached and until > since:
            total += until - (max(reached, since))
            reached = until
    return total


def runs_before(first: Node, second: Node, most: int | None = None) -> bool:
    """Whether `first` was over when `second` began, allowing for imprecise clocks, though no more than `most`."""
    overlap = first.end - second.start
    if overlap <= 0:
        return True
    # Some SDKs round starts to the millisecond and keep durations exact.
    if overlap < MILLISECOND and (second.start - first.start) % MILLISECOND == 0:
        return True
    return overlap <= min(first.duration, second.duration) // 10 and (most is None or overlap <= most)


def _self_time(node: Node) -> int:
    return node.duration - covered(node.children, node.start, node.end)


def _place_untimed(tree: Tree) -> None:
    """A span with no start gets no length, and the place of its parent."""
    untimed = [node for node in tree.nodes if node.span.start is None]
    if not untimed:
        return
    earliest = min((node.start for node in tree.nodes if node.span.start is not None), default=0)
    for node in untimed:
        node.start = node.end = node.parent.start if node.parent else earliest
        node.duration = 0
    for parent in {node.parent for node in untimed}:
        (parent.children if parent else tree.tops).sort(key=attrgetter("start"))


def _correct_skew(tree: Tree) -> int:
    """Move a span that another machine's clock put where it cannot have been, and its own process's spans with it."""
    shifts: dict[Node, int] = {}
    for node in tree.nodes:
        parent = node.parent
        if parent is None:
            continue
        same_clock = node.span.service == parent.span.service or node.span.start is None
        shift = shifts.get(parent, 0) if same_clock else _skew(parent, node)
        if shift:
            shifts[node] = shift
            node.start += shift
            node.end += shift
    return max(map(abs, shifts.values()), default=0)


def _skew(parent: Node, child: Node) -> int:
    early, late = parent.start - child.start, child.end - parent.end
    if parent.span.start is None or max(early, late) <= MILLISECOND:
        return 0
    room = parent.duration - child.duration
    if parent.span.kind == "client" and child.span.kind == "server" and room >= 0:
        return early + room // 2  # the network took as long each way, for all that anyone knows
    # Any other child may outlive its parent, but none can precede it.
    return early if early > MILLISECOND else 0
