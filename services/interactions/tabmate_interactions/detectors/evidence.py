"""What a detector is given, and what it yields."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TypeVar

from tabmate.agent_folder.thresholds import Thresholds
from tabmate.stores.traces.report import FindingKind
from tabmate.stores.traces.store import Run
from tabmate_interactions.spans import MILLISECOND
from tabmate_interactions.trace import Trace
from tabmate_interactions.tree import Node

Key = TypeVar("Key")


@dataclass
class Case:
    trace: Trace
    limits: Thresholds
    earlier: Sequence[Run]  # of the same route, newest first
    explained: dict[Node, int] = field(default_factory=dict)  # spans of earlier findings, and what those would save

    def is_large_share(self, time: int, share: float) -> bool:
        return time >= self.limits.noticeable_ms * MILLISECOND and self.trace.share(time) >= share

    def of_request(self, time: int) -> str:
        """A clause for a sentence, or nothing for time that the request hardly waited for."""
        share = self.trace.share(time)
        return f", {share:.0%} of the request" if share >= 0.01 else ""


@dataclass
class Evidence:
    """A finding, in nanoseconds and with its spans at hand."""

    kind: FindingKind
    subject: str
    nodes: list[Node]
    saving: int
    detail: str
    advice: str
    total: int | None = None  # unless it is the sum of the nodes' durations


Detector = Callable[[Case], Iterator[Evidence]]


def grouped(nodes: Iterable[Node], key: Callable[[Node], Key]) -> dict[Key, list[Node]]:
    groups: dict[Key, list[Node]] = {}
    for node in nodes:
        groups.setdefault(key(node), []).append(node)
    return groups


def total(nodes: Iterable[Node]) -> int:
    return sum(map(attrgetter("duration"), nodes))


def waited(nodes: Iterable[Node]) -> int:
    """How long the request waited for these."""
    return sum(map(attrgetter("on_path"), nodes))
