"""What a detector is given, and what it yields."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeVar

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.activity.roles import Role, label
from tabmate.analysis.call_sites import CallSite
from tabmate.analysis.kinds import FindingKind, Gate
from tabmate.analysis.report import Loop, Remedy, Timing
from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.thresholds import Thresholds
from tabmate.analysis.timeline.stretches import Stretch, clipped, union, without
from tabmate.analysis.timeline.timing import runs_before
from tabmate.analysis.timeline.tree import Node
from tabmate.analysis.trace import Trace

Item = TypeVar("Item")
Key = TypeVar("Key")

_LEVELS_CLIMBED = 50


@dataclass(slots=True)
class Evidence:
    """A finding, in nanoseconds and with its spans at hand."""

    kind: FindingKind
    subject: str
    cause: str  # what tells this problem from others of its kind: no values, counts or times
    nodes: list[Node]
    count: int
    total: int
    saving: int
    detail: str
    advice: str = ""  # where there is better than its kind's
    code: CallSite | None = None
    is_query: bool = False  # the subject is a statement
    explains: Sequence[Stretch] = ()  # time of the request, outside its spans too, that needs no other finding
    unhandled: bool = False  # a request or a task failed with it
    gate: Gate | None = None  # where it is not its kind's
    loop: Loop | None = None
    remedy: Remedy | None = None
    plan: str | None = None


@dataclass(slots=True)
class Case:
    trace: Trace
    limits: Thresholds
    earlier: Sequence[Timing]  # of the same route, newest first
    explained: dict[Node, int] = field(default_factory=dict)  # spans of earlier findings, and what those would save
    has_unhandled: bool = False  # an earlier finding says why a request or a task failed
    _stretches: list[Stretch] = field(default_factory=list)
    _joined: int = 0

    def explain(self, evidence: Evidence) -> None:
        explained = self.explained
        for node in evidence.nodes:
            if explained.get(node, -1) < evidence.saving:
                explained[node] = evidence.saving
        self._stretches += evidence.explains
        self.has_unhandled |= evidence.unhandled

    def unexplained(self, stretches: Iterable[Stretch]) -> list[Stretch]:
        """The part of these that lies within the request, and that no earlier finding accounts for."""
        if self._joined != len(self._stretches):
            self._stretches = union(self._stretches)
            self._joined = len(self._stretches)
        request = self.trace.request
        return without(clipped(stretches, request.start, request.end), self._stretches)

    def is_large_share(self, time: int, share: float) -> bool:
        return time >= self.limits.noticeable_ms * MILLISECOND and self.trace.share(time) >= share

    def is_a_bottleneck(self, time: int) -> bool:
        """Whether that much time is worth an interruption when little more can be said than where it went."""
        limits = self.limits
        return time >= limits.bottleneck_ms * MILLISECOND and self.trace.share(time) >= limits.bottleneck_share

    def of_request(self, time: int) -> str:
        """A clause for a sentence, or nothing for time that the request hardly waited for."""
        share = min(self.trace.share(time), 1)
        return f", {share:.0%} of the request" if share >= 0.01 else ""


Detector = Callable[[Case], Iterator[Evidence]]


def about_calls(
    kind: FindingKind,
    calls: Sequence[Call],
    saving: int,
    detail: str,
    advice: str = "",
    explains: Sequence[Stretch] = (),
) -> Evidence:
    """Evidence that is named after the first of the calls."""
    first = calls[0]
    subject = subject_of(first)
    is_query = subject == first.span.statement
    code = code_of(first.nodes)
    return Evidence(
        kind,
        subject,
        first.action.shape,
        nodes_of(calls),
        len(calls),
        total(calls),
        saving,
        detail,
        advice,
        code,
        is_query,
        explains,
    )


def rows_of(calls: Sequence[Call], rows_by_span: Mapping[str, int]) -> int | None:
    """The most that one of them returned or changed, by its own span or by the probe's list."""
    rows = [rows_by_span.get(node.span.id) if node.span.rows is None else node.span.rows for node in nodes_of(calls)]
    return max([count for count in rows if count is not None], default=None)


def nodes_of(calls: Sequence[Call]) -> list[Node]:
    """The outermost span of each call, and then the others."""
    return [call.node for call in calls] + [node for call in calls if call.others for node in call.others]


def subject_of(call: Call) -> str:
    span = call.span
    if call.action.role is Role.HTTP:
        return call.action.shape
    if call.action.role is Role.QUERY and (" " not in span.statement or span.statement.startswith("{")):
        return call.action.shape  # it adds the collection
    return span.statement or label(span)


def code_of(nodes: Sequence[Node]) -> CallSite | None:
    """Where these spans say that they began, or else the nearest span above them in the same process."""
    for node in nodes:
        if node.span.code:
            return node.span.code
    return next((above.span.code for above in ancestors(nodes[0]) if above.span.code), None)


def ancestors(node: Node) -> Iterator[Node]:
    """Nearest first, as far as the span at which the request came into the process."""
    for _ in range(_LEVELS_CLIMBED):
        if node.entry is node or node.parent is None:
            return
        node = node.parent
        yield node


def in_template(node: Node) -> str:
    """A sentence that names the template being rendered, if one is."""
    for one in (node, *ancestors(node)):
        if "template" in one.span.attributes:
            return f" It is in the template {one.span.attributes['template']}."
    return ""


def clusters(calls: Iterable[Call]) -> Iterator[list[Call]]:
    """Runs of calls that overlap each other. They come sorted by start."""
    cluster: list[Call] = []
    last = None
    for call in calls:
        if last and runs_before(last.node, call.node):
            yield cluster
            cluster, last = [], None
        cluster.append(call)
        if last is None or call.end > last.end:
            last = call
    if cluster:
        yield cluster


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for value, alike in groupby(items, key):  # those of a loop come in a row
        groups.setdefault(value, []).extend(alike)
    return groups


def total(items: Iterable[Node | Call]) -> int:
    return sum([item.duration for item in items])


def waited(items: Iterable[Node | Call]) -> int:
    """How long the request waited for these."""
    return sum([item.on_path for item in items])
