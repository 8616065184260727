"""Who waited for whom. The tree alone does not say: a task may be awaited, and a resolver outlives its parent."""

from bisect import bisect_right
from itertools import pairwise
from operator import attrgetter

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.activity.roles import Action, Role, action_of, as_it_ended
from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.timeline.tree import Node

_LEVELS_CLIMBED = 50
# Rendering a row between two queries can take long. Little is done between two reads of a cache.
_PAUSE_WHEN_POLLING = 90 * MILLISECOND
_PAUSE_WHEN_POLLING_A_CACHE = 45 * MILLISECOND
# A request that waits for a task ends soon after it, though one that polls for the result may take a while.
_MOST_LEFT_AFTER_A_TASK = 0.4

# Work on a row seldom takes this long, and a poll seldom pauses for less.
_PAUSE_THAT_IS_NO_WORK = 450 * MILLISECOND

_OPEN_RESULTS = ("sql.rows", "result-set")  # Go's and Micrometer's
_ENDLESS_TYPES = ("text/event-stream", "multipart/x-mixed-replace")


def assign_roles(nodes: list[Node]) -> None:
    """Set each node's action, and the node at which its request or message came into the process."""
    known: dict[object, Action] = {}
    for node in nodes:
        span, parent = node.span, node.parent
        key = id(span.attributes), span.name, span.kind, span.statement, not node.children
        action = known.get(key)
        if action is None:
            action = known[key] = action_of(span, not node.children)
        if span.transfer or span.raised or span.error is not None:
            action = as_it_ended(span, action)
        node.action = action
        if parent and span.kind not in ("server", "consumer") and span.service == parent.span.service:
            node.entry = parent.entry
        elif _begins_work(node):
            node.entry = node
        else:
            node.entry = parent.entry if parent else None
    for node in nodes:
        if node.span.name in _OPEN_RESULTS and node.action.role is Role.HOUSEKEEPING and _is_held_open(node):
            node.action = Action(Role.PLUMBING, node.action.shape)


def _is_held_open(result: Node) -> bool:
    """Whether the app did other work before it closed this result, as in a loop over its rows."""
    siblings = result.parent.children if result.parent else []
    position = bisect_right(siblings, result.start, key=attrgetter("start"))
    return result.span.error is None and any(other.end <= result.end for other in siblings[position : position + 1])


def _begins_work(node: Node) -> bool:
    if node.action.role is Role.WAIT and node.parent and node.parent.span.kind == "producer":
        node.action = Action(Role.WORK, node.action.shape)  # some libraries call the handling of a message "receive"
    return node.action.role is Role.WORK


def find_awaited(nodes: list[Node]) -> list[Node]:
    """Set the spans that each node waited for. Returns the consumers that a request waited for."""
    moved: list[tuple[Node, Node | None]] = []
    plumbing = Role.PLUMBING
    for node in nodes:
        parent = node.parent
        if parent is None:
            continue
        if node.span.follows or (node.action.role is plumbing and _only_listens(node)):
            moved.append((node, None))
        elif node.entry is node and _is_handed_over(node, parent):
            moved.append((node, _waiter_for_task(node, parent)))
        elif node.end > parent.end + MILLISECOND and node.entry is not node:
            waiter = _ancestor_until(node.end - MILLISECOND, parent)
            if waiter:
                moved.append((node, waiter))
    if moved:
        _move(moved)
    return [node for node, waiter in moved if waiter and node.span.kind == "consumer"]


def stays_open(handler: Node) -> bool:
    """Whether the response goes on for as long as the client listens. A download that is sent in pieces does not."""
    span, attributes = handler.span, handler.span.attributes
    media_type = (attributes.get("content_type") or attributes.get("accept", "")).lower()
    is_a_socket = span.status == 101 or attributes.get("url", "").startswith(("ws:", "wss:"))
    # Socket.IO stands in for a socket with long polls of plain text, at an address that its protocol sets.
    return media_type.startswith(_ENDLESS_TYPES) or is_a_socket or span.path.startswith("/socket.io/")


def stream_start(handler: Node, calls: list[Call]) -> int | None:
    """When the handler began to send a stream. None if its response is not one."""
    span, attributes = handler.span, handler.span.attributes
    if span.kind != "server":
        return None
    sends = [child for child in handler.children if child.action.role is Role.PLUMBING and _sends(child)]
    if len(sends) >= 4:  # the headers, and several pieces of the body
        return sends[0].start
    if stays_open(handler) or attributes.get("content_type", "").startswith("application/x-ndjson"):
        return handler.start
    for child in handler.awaited:
        attributes_of_child = child.span.attributes
        is_subscription = attributes_of_child.get("graphql_type") == "subscription"
        if is_subscription or attributes_of_child.get("model_streams", "").lower() == "true":
            return child.start
    return handler.start if is_stream_by_name(handler, calls) else None


def may_be_a_stream(handler: Node, calls: list[Call]) -> bool:
    """Whether nothing tells it from one: a GET that was answered with 200, made no call and has no content type."""
    span = handler.span
    is_a_get = span.kind == "server" and span.attributes.get("method") == "GET" and span.status == 200
    return is_a_get and not calls and "content_type" not in span.attributes


def is_stream_by_name(handler: Node, calls: list[Call]) -> bool:
    """A guess, for a trace that has no better evidence. The report says so."""
    path = handler.span.path.partition("?")[0].rstrip("/")
    return may_be_a_stream(handler, calls) and path.endswith(("/stream", "/sse"))


def is_polling(calls: list[Call], is_long: bool = False) -> bool:
    """Whether these like calls, by start, are one call that is repeated after long pauses.

    A series that `is_long` is taken for slow work on each row, unless its values repeat or its pauses are too long.
    """
    values = [call.span.exact for call in calls]
    may_differ = len(set(values)) * 2 > len(values) if values[0] else calls[0].action.role is not Role.CACHE
    return has_long_pauses(calls, _PAUSE_THAT_IS_NO_WORK if is_long and may_differ else 0)


def has_long_pauses(calls: list[Call], at_least: int = 0) -> bool:
    """Whether the calls, by start, are mostly far apart, and take little of the time themselves."""
    pauses = _pauses(calls)
    usual = pauses[len(pauses) // 2]
    least = _PAUSE_WHEN_POLLING_A_CACHE if calls[0].action.role is Role.CACHE else _PAUSE_WHEN_POLLING
    return usual >= max(least, at_least) and usual * len(calls) > 5 * sum(call.duration for call in calls)


def _pauses(calls: list[Call]) -> list[int]:
    return sorted([later.start - earlier.end for earlier, later in pairwise(calls[:100])])


def watching_from(handler: Node, calls: list[Call]) -> int | None:
    """When a handler began to make one and the same read at a steady pace, as a long poll does. None if it did not."""
    work = [call for call in calls if call.action.role is not Role.HOUSEKEEPING]
    if handler.span.kind != "server" or len(work) < 4 or work[-1].action.writes:
        return None
    last = work[-1]
    same = [call for call in work if call.action.shape == last.action.shape and call.span.exact == last.span.exact]
    # Without its values it may be a loop over the rows of an earlier query.
    is_the_same_read = last.span.exact or last.action.role is Role.CACHE or len(same) == len(work)
    if len(same) < 4 or not is_the_same_read or not is_polling(same) or any(call.span.status >= 400 for call in same):
        return None
    pauses = _pauses(same)
    return same[0].start if pauses[-1] <= pauses[0] * 1.25 else None


def _sends(node: Node) -> bool:
    return node.span.name.endswith(" send")


def _only_listens(node: Node) -> bool:
    """Whether this plumbing is an ASGI app's wait for the client to leave, which runs beside its work."""
    return not _sends(node) and node.span.attributes.get("asgi_event") != "http.request"


def _is_handed_over(node: Node, parent: Node) -> bool:
    if node.span.kind != "consumer":
        return False
    return parent.span.kind == "producer" or node.end > parent.end or parent.span.service != node.span.service


def _waiter_for_task(task: Node, sender: Node) -> Node | None:
    request = sender.entry
    if request is None or request.span.kind == "producer":
        return None
    if request.end - task.end > request.duration * _MOST_LEFT_AFTER_A_TASK:
        return None
    # The task sends its result a moment before it ends.
    answered = task.end - 5 * MILLISECOND - request.duration // 50
    return _ancestor_until(max(answered, task.start), sender.parent if sender.span.kind == "producer" else sender)


def _ancestor_until(time: int, ancestor: Node | None) -> Node | None:
    """The nearest that lasts that long, in the process of the first."""
    for _ in range(_LEVELS_CLIMBED):
        if ancestor is None or ancestor.end >= time:
            return ancestor
        ancestor = None if ancestor.entry is ancestor else ancestor.parent
    return None


def _move(moved: list[tuple[Node, Node | None]]) -> None:
    leaving = {node for node, _ in moved}
    for parent in {node.parent for node in leaving if node.parent}:
        parent.awaited = [child for child in parent.children if child not in leaving]
    arriving: dict[Node, list[Node]] = {}
    for node, waiter in moved:
        if waiter:
            arriving.setdefault(waiter, []).append(node)
    for waiter, nodes in arriving.items():
        staying = waiter.awaited
        # A blocking read of a task's result is the same wait as the task, which says more.
        if any(node.span.kind == "consumer" for node in nodes):
            staying = [child for child in staying if child.action.role is not Role.WAIT]
        waiter.awaited = sorted(staying + nodes, key=attrgetter("start"))
