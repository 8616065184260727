"""One call to another process, however many spans record it."""

from bisect import bisect_left, insort
from collections import defaultdict, deque
from operator import attrgetter

from msgspec import Struct

from tabmate.analysis.activity.prepared import prepares
from tabmate.analysis.activity.roles import CALLS, DATA_CALLS, Action, Role
from tabmate.analysis.spans import MILLISECOND, Span
from tabmate.analysis.timeline.tree import Node

_MOST_PARTS = 4  # a span around more calls than this is a step of the app's, unless they are tries
_TWINS_SEARCHED = 64


class Call(Struct, eq=False):
    node: Node  # the outermost span
    span: Span  # the one that says most
    action: Action
    start: int
    end: int
    duration: int
    others: tuple[Node, ...] = ()  # the spans that record the same call, or a part of it
    parts: "tuple[Call, ...]" = ()  # such as the HTTP tries of a model call

    @property
    def nodes(self) -> tuple[Node, ...]:
        return (self.node, *self.others)

    @property
    def on_path(self) -> int:
        """How long the request waited for it."""
        if not self.others:
            return self.node.on_path
        return min(self.duration, sum(node.on_path for node in self.nodes if node.parent is self.node.parent))


class Handler(Struct, eq=False):
    """What one process did for one request or message."""

    node: Node | None  # None for calls that have no span above them, as in a browser's recording
    calls: list[Call] = []  # by start
    connections: list[Call] = []  # by start; also those made inside a call


def find_handlers(nodes: list[Node]) -> list[Handler]:
    """Sorts the calls by the request or message that they serve. `nodes` has parents before children."""
    handlers: dict[Node | None, Handler] = {}
    enclosing: dict[Node | None, Call] = {}
    inside: dict[Call, list[Call]] = defaultdict(list)
    for node in nodes:
        role, parent, entry = node.action.role, node.parent, node.entry
        outer = enclosing.get(parent) if enclosing and entry is not node else None
        if outer and node.start >= outer.end:  # a callback, which only inherited the context
            outer = None
        is_call = role in CALLS
        if is_call or role is Role.CONNECT:
            call = Call(node, node.span, node.action, node.start, node.end, node.duration)
            if outer and (is_call or outer.action.role is Role.CONNECT):
                inside[outer].append(call)
            else:
                handler = handlers.get(entry) or handlers.setdefault(entry, Handler(entry))
                (handler.calls if is_call else handler.connections).append(call)
            outer = call
        elif entry is node and parent and _stands_for_a_call(node, parent):
            handler = handlers.get(parent.entry) or handlers.setdefault(parent.entry, Handler(parent.entry))
            action = Action(Role.REMOTE, node.action.shape)
            handler.calls.append(Call(node, node.span, action, node.start, node.end, node.duration))
        if outer and node.children:
            enclosing[node] = outer

    unwrapped = _absorb_parts(inside)
    for handler in handlers.values():
        calls = _flatten(handler.calls, unwrapped) if unwrapped else handler.calls
        handler.calls = _with_preparation(_merge_twins(sorted(calls, key=attrgetter("start"))))
        handler.connections.sort(key=attrgetter("start"))
    return list(handlers.values())


def _stands_for_a_call(node: Node, parent: Node) -> bool:
    """Whether it is the answering side of a call whose asking side has no span."""
    is_recorded = parent.action.role in CALLS or parent.span.kind in ("client", "producer")
    return node.span.service != parent.span.service and node.span.kind != "consumer" and not is_recorded


def _absorb_parts(inside: dict[Call, list[Call]]) -> dict[Call, list[Call]]:
    """Make inner calls part of the outer one. Returns those that only wrap the app's real calls, with those calls."""
    wrappers: dict[Call, list[Call]] = {}
    for outer in sorted(inside, key=lambda call: -call.node.depth):
        inner = sorted(inside[outer], key=attrgetter("start"))
        real = [call for call in inner if call.action.role is not Role.HOUSEKEEPING]
        succeeded = [call for call in real if call.span.error is None and call.span.status < 400]
        says_little = outer.action.role is Role.REMOTE and not outer.span.attributes
        most = 1 if says_little or outer.action.role is Role.HOUSEKEEPING else _MOST_PARTS
        is_a_step = len(succeeded) > most or any(call in wrappers for call in inner)
        if is_a_step and outer.action.role not in (Role.CONNECT, Role.PUBLISH):
            wrappers[outer] = inner
            continue
        outer.parts = tuple(inner)
        outer.others = tuple(node for call in inner for node in call.nodes[:100])
        if real and (says_little or _lacks_the_statement(outer, real[0])):
            outer.span, outer.action = real[0].span, real[0].action
    return wrappers


def _lacks_the_statement(outer: Call, inner: Call) -> bool:
    return outer.action.role is Role.QUERY and not outer.span.statement and bool(inner.span.statement)


def _flatten(calls: list[Call], wrappers: dict[Call, list[Call]]) -> list[Call]:
    flat, pending = [], list(calls)
    for call in pending:
        if call in wrappers:
            pending += wrappers[call]
        else:
            flat.append(call)
    return flat


def _merge_twins(calls: list[Call]) -> list[Call]:
    """Makes one call of two siblings that record the same query, the ORM's span around the driver's."""
    if len({call.node.span.scope or _recorder(call) for call in calls}) < 2:
        return calls
    alike: dict[tuple[Node | None, str], dict[tuple[str, ...], list[Call]]] = defaultdict(lambda: defaultdict(list))
    for call in calls:
        alike[call.node.parent, _target(call)][_recorder(call)].append(call)
    merged: set[Call] = set()
    for by_recorder in alike.values():
        if len(by_recorder) > 1:
            layers = sorted(by_recorder.values(), key=lambda layer: -sum(call.duration for call in layer))
            outer = layers[0]
            for layer in layers[1:8]:
                merged.update(_pair(outer, layer))
                outer = [call for call in outer + layer if call not in merged]
    return [call for call in calls if call not in merged]


def _with_preparation(calls: list[Call]) -> list[Call]:
    """Makes one call of a statement's preparation and the run that follows at once. `calls` are by start."""
    waiting: dict[tuple[Node | None, str], Call] = {}
    merged: set[Call] = set()
    housekeeping = Role.HOUSEKEEPING  # looking up an enum's member takes longer than the rest of the loop
    for call in calls:
        if call.action.role is housekeeping and call.span.statement and prepares(call.node):
            waiting[call.node.parent, call.span.statement] = call
        elif waiting and call.action.role is Role.QUERY:
            first = waiting.pop((call.node.parent, call.span.statement), None)
            if first and first.span.error is None and 0 <= call.start - first.end <= MILLISECOND:
                call.others += first.nodes
                call.start, call.duration = first.start, call.duration + first.duration
                merged.add(first)
    return sorted((call for call in calls if call not in merged), key=attrgetter("start")) if merged else calls


def _recorder(call: Call) -> tuple[str, ...]:
    """What tells instrumentations apart: their name or, in a format that lacks it, how they describe a query."""
    span = call.node.span
    if span.scope or call.action.role not in DATA_CALLS:
        return (span.scope,)
    return span.name, span.attributes.get("operation", ""), span.attributes.get("system", "")


def _target(call: Call) -> str:
    """An object mapper for documents records no statement, so only the collection is the same."""
    attributes = call.span.attributes
    if attributes.get("system", "").startswith("mongo") and "collection" in attributes:
        return attributes["collection"]
    return call.action.shape


def _pair(outers: list[Call], inners: list[Call]) -> list[Call]:
    """Give each inner call to the first outer one to end that is around it, and return those that were given."""
    not_begun = deque(sorted(outers, key=attrgetter("start")))
    begun: list[Call] = []  # by end
    paired = []
    for inner in inners:
        while not_begun and not_begun[0].start <= inner.start:
            insort(begun, not_begun.popleft(), key=attrgetter("end"))
        first = bisect_left(begun, inner.end - MILLISECOND, key=attrgetter("end"))
        for position, outer in enumerate(begun[first : first + _TWINS_SEARCHED], first):
            if _is_around(outer, inner):
                del begun[position]
                outer.others += inner.nodes
                if _lacks_the_statement(outer, inner):
                    outer.span, outer.action = inner.span, inner.action
                paired.append(inner)
                break
    return paired


def _is_around(outer: Call, inner: Call) -> bool:
    # Some SDKs round starts to the millisecond and keep durations exact.
    is_rounded = (inner.start - outer.start) % MILLISECOND == 0 and inner.duration <= outer.duration
    return inner.end <= outer.end or (is_rounded and inner.end < outer.end + MILLISECOND)
