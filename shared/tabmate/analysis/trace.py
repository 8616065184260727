"""One trace, measured: what the detectors, the caveats and the report all look at."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter

from tabmate.analysis.activity import waiting
from tabmate.analysis.activity.addresses import unify_addresses
from tabmate.analysis.activity.calls import Call, find_handlers
from tabmate.analysis.activity.failures import has_failed
from tabmate.analysis.activity.names import has_catch_all_route, request_name, route_of
from tabmate.analysis.activity.prepared import lend_statements
from tabmate.analysis.activity.roles import Role
from tabmate.analysis.spans import MILLISECOND, Span
from tabmate.analysis.timeline.critical_path import mark_critical_path
from tabmate.analysis.timeline.timing import measure
from tabmate.analysis.timeline.tree import Node, build_tree, node_of

_RANDOM_ID = 16  # characters, at least


class Trace:
    def __init__(self, spans: Sequence[Span]) -> None:
        self.id = spans[0].trace_id
        self.records = len(spans)
        self.tree = build_tree(spans)
        self.nodes = self.tree.nodes
        timed = [node for node in self.nodes if node.span.start is not None]
        self.recorded_start = min(map(attrgetter("start"), timed), default=0)
        self.recorded_duration = max(map(attrgetter("end"), timed), default=0) - self.recorded_start
        self.skew = measure(self.tree)

        lend_statements(self.nodes)
        waiting.assign_roles(self.nodes)
        self.awaited_tasks = waiting.find_awaited(self.nodes)
        self.request, self.first = self._find_request()
        mark_critical_path(self.request)
        self.handlers = find_handlers(self.nodes)
        for handler in self.handlers:
            unify_addresses(handler.calls)
        self.calls = [call for handler in self.handlers for call in handler.calls]
        self.failed = list(filter(has_failed, self.nodes))

        self.is_catch_all = has_catch_all_route(self.first.span)
        self.name = request_name(self.first.span, self.nodes)
        self.route = route_of(self.first.span, self.name)
        self._stream_starts: dict[Node, int | None] = {}

    def _find_request(self) -> tuple[Node, Node]:
        """The span that the caller waited for, and the one that the trace is named after.

        Where there is no one root, as in a page load or before the root has come, a stand-in spans what there is.
        """
        tops = self.tree.tops
        roots = [top for top in tops if not top.span.parent_id] or tops
        if len(roots) == 1 and roots[0].duration:
            return roots[0], roots[0]
        first = roots[0] if not roots[0].span.parent_id else max(roots, key=lambda root: root.duration)
        # A top that never ended says nothing of the wait, but its children do.
        members = [member for top in tops for member in ([top] if top.duration else top.awaited or [top])]
        # A socket that a page keeps open is no part of its load, and nor is a prefetch.
        members = [one for one in members if one.action.role is not Role.WAIT and not one.span.follows] or members
        members.sort(key=attrgetter("start"))
        start, end = members[0].start, max(member.end for member in members)
        stand_in = node_of(Span(trace_id=self.id, start=start, duration=end - start))
        stand_in.children += members
        return stand_in, first

    @property
    def has_root(self) -> bool:
        return any(not top.span.parent_id for top in self.tree.tops)

    @property
    def key(self) -> str:
        """Tells traces apart. A random id does that alone; one like `page_1` needs the time beside it."""
        return self.id if len(self.id) >= _RANDOM_ID else f"{self.id}@{self.recorded_start}+{self.recorded_duration}"

    @cached_property
    def alike(self) -> dict[tuple[str, str, str], list[Node]]:
        """The nodes by service, name and statement."""
        groups = defaultdict(list)
        for node in self.nodes:
            span = node.span
            groups[span.service, span.name, span.statement].append(node)
        return groups

    @cached_property
    def scopes(self) -> dict[str, set[str]]:
        """The instrumentation at work in each service."""
        scopes = defaultdict(set)
        for service, scope in set(map(attrgetter("span.service", "span.scope"), self.nodes)):
            scopes[service].add(scope)
        return scopes

    def call_of(self, node: Node) -> Call | None:
        """The call or connection that this span records, if any."""
        return None if node.action.role is Role.WORK else self._call_of_node.get(node)

    def calls_in(self, entry: Node | None) -> list[Call]:
        return self._calls_of_entry.get(entry, [])

    def stream_start(self, node: Node) -> int | None:
        """When the request that this span works for began to stream or to poll, if it did."""
        entry = node.entry
        if entry is None:
            return None
        if entry not in self._stream_starts:
            calls = self.calls_in(entry)
            start = waiting.stream_start(entry, calls)
            self._stream_starts[entry] = waiting.watching_from(entry, calls) if start is None else start
        return self._stream_starts[entry]

    def is_streaming(self, node: Node) -> bool:
        start = self.stream_start(node)
        return start is not None and start <= node.start

    def is_background(self, node: Node) -> bool:
        """Whether it is part of work that the request handed over or left running."""
        return node in self._background

    @cached_property
    def _background(self) -> set[Node]:
        awaited, end = set(self.awaited_tasks), self.request.end
        found: set[Node] = set()
        for node in self.nodes:
            if node.parent and not node.on_path:
                is_handed_over = node.span.follows or (node.span.kind == "consumer" and node not in awaited)
                if is_handed_over or node.parent in found or node.end > end + MILLISECOND:
                    found.add(node)
        return found

    @cached_property
    def _call_of_node(self) -> dict[Node, Call]:
        connections = [call for handler in self.handlers for call in handler.connections]
        return {node: call for call in (*self.calls, *connections) for node in call.nodes}

    @cached_property
    def _calls_of_entry(self) -> dict[Node | None, list[Call]]:
        return {handler.node: handler.calls for handler in self.handlers}

    def release(self) -> None:
        """Cut the cycles between the nodes, so that they are freed even while the garbage collector is paused."""
        for node in self.nodes:
            node.parent = node.entry = None

    def share(self, time: int) -> float:
        return time / self.request.duration if self.request.duration else 0


def key_of(spans: Sequence[Span]) -> str:
    """The key of their trace, which is measured only if its id is not enough."""
    return spans[0].trace_id if len(spans[0].trace_id) >= _RANDOM_ID else Trace(spans).key


def milliseconds(time: int) -> float:
    return (time + 500) // 1000 / 1000
