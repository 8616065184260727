"""The critical path: going back from the end of the request, what was it waiting for at each moment?"""

from itertools import pairwise
from operator import itemgetter

from tabmate.analysis.activity.roles import Role
from tabmate.analysis.timeline.timing import runs_before
from tabmate.analysis.timeline.tree import Node

Window = tuple[Node, int, int]  # a span, and from when until when it was waited for


def mark_critical_path(request: Node) -> None:
    """Share the request's time out among the spans that it waited for. The shares add up to its duration."""
    pending = [(request, request.start, request.end)]
    while pending:
        node, start, end = pending.pop()
        node.on_path = node.own_path = end - start
        if not node.awaited:
            node.segments = ((start, end),)
            continue
        windows = _in_turn(node, start, end)
        if windows is None:
            windows = _chain(node, start, end)
            # Calls that overlap only by a clock's imprecision keep their length, at the parent's cost if it can pay.
            if _length(windows) > end - start:
                windows = _without_overlaps(windows)
        node.own_path -= _length(windows)
        node.segments = _gaps(windows, start, end, node.own_path)
        pending += windows


def _in_turn(parent: Node, start: int, end: int) -> list[Window] | None:
    """The usual case, and much quicker: each child lies within the time, and begins after the last has ended."""
    windows = []
    for child in parent.awaited:
        if not start <= child.start < child.end <= end:
            return None
        start = child.end
        windows.append((child, child.start, start))
    return windows


def _chain(parent: Node, start: int, end: int) -> list[Window]:
    """The child that ended last, then the last to end before that one began, and so on. Clipped, earliest first."""
    candidates = [
        (child, child.start, child.end) if start <= child.start and child.end <= end else _clipped(child, start, end)
        for child in parent.awaited
        if child.end > start and child.start < end and child.duration
    ]
    # Of those that end together the earliest comes first, since the sort is stable and they come by start.
    candidates.sort(key=itemgetter(2), reverse=True)
    chain, most = candidates[:1], parent.duration // 100
    for window in candidates[1:]:
        child, since, until = window
        later, later_start, _ = chain[-1]
        if since > later_start:
            continue
        if child.end <= later.start or runs_before(child, later, most):
            chain.append(window)
        elif since < later_start and (later.depth > child.depth or later.action.role is Role.HOUSEKEEPING):
            # What it or a sibling started, and was then waited for. Go opens a query's rows before the query ends.
            chain.append((child, since, min(until, later_start)))
    return chain[::-1]


def _clipped(node: Node, start: int, end: int) -> Window:
    return node, max(start, node.start), min(end, node.end)


def _length(windows: list[Window]) -> int:
    return sum([until - since for _, since, until in windows])


def _without_overlaps(windows: list[Window]) -> list[Window]:
    cut = [(child, since, min(until, following[1])) for (child, since, until), following in pairwise(windows)]
    return [window for window in cut if window[2] > window[1]] + windows[-1:]


def _gaps(windows: list[Window], start: int, end: int, total: int) -> list[tuple[int, int]]:
    """The stretches between the windows, up to `total` in all."""
    gaps = []
    reached = start
    for _, since, until in (*windows, (None, end, end)):
        if since > reached and total > 0:
            total -= since - reached
            gaps.append((reached, since if total >= 0 else since + total))
        reached = until
    return gaps
