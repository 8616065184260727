"""Sets of time, as sorted stretches that do not overlap."""

from bisect import bisect_right
from collections.abc import Iterable

Stretch = tuple[int, int]


def union(stretches: Iterable[Stretch]) -> list[Stretch]:
    joined: list[Stretch] = []
    since = until = 0
    for start, end in sorted(stretches):
        if start > until or since >= until:
            if since < until:
                joined.append((since, until))
            since, until = start, end
        elif end > until:
            until = end
    return [*joined, (since, until)] if since < until else joined


def without(stretches: Iterable[Stretch], taken: list[Stretch]) -> list[Stretch]:
    if not taken:
        return list(stretches)
    left = []
    for start, end in stretches:
        reached = start
        position = bisect_right(taken, start, key=lambda stretch: stretch[1])
        while position < len(taken) and taken[position][0] < end:
            since, until = taken[position]
            if since > reached:
                left.append((reached, since))
            reached = until
            position += 1
        if end > reached:
            left.append((reached, end))
    return left


def clipped(stretches: Iterable[Stretch], start: int, end: int) -> list[Stretch]:
    return [(max(since, start), min(until, end)) for since, until in stretches if until > start and since < end]


def length(stretches: Iterable[Stretch]) -> int:
    return sum([end - start for start, end in stretches])
