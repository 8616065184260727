"""Who waited for whom. The tree alone does not say: a task may be awaited, and a resolver outlives its parent."""

import re
from itertools import pairwise
from operator import attrgetter

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.activity.roles import Action, Role, action_of
from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.timeline.tree import Node

_LEVELS_CLIMBED = 50
# Rendering a row between two queries can take long. Little is done between two reads of a cache.
_PAUSE_WHEN_POLLING = 90 * MILLISECOND
_PAUSE_WHEN_POLLING_A_CACHE = 45 * MILLISECOND
# A request that waits for a task ends soon after it, though one that polls for the result may take a while.
_MOST_LEFT_AFTER_A_TASK = 0.4

# Most instrumentation records nothing that tells a stream from slow code, and then only the address does.
_STREAM_WORD = re.compile(
    r"(?<![a-z])(?:sse|stream(?:ing)?|event-?(?:stream|source)|(?:long-?)?poll(?:ing)?|ws|websockets?|socket\.io|sockjs"
    r"|signalr|cable|watch)(?![a-z])"
)
_MAYBE_A_STREAM = re.compile(
    r"/(?:events|updates|notifications|changes|live|feed|progress|subscribe|listen|wait|tail|ticker|ticks)/?\Z"
)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")


def assign_roles(nodes: list[Node]) -> None:
    """Set each node's action, and the node at which its request or message came into the process."""
    known: dict[object, Action] = {}
    for node in nodes:
        span, parent = node.span, node.parent
        key = id(span.attributes), span.name, span.kind, span.statement, not node.children
        action = known.get(key)
        if action is None:
            action = known[key] = action_of(span, not node.children)
        if span.transfer and span.transfer.mime_type == "text/event-stream":
            action = Action(Role.WAIT, action.shape)
        node.action = action
        if parent and span.kind not in ("server", "consumer") and span.service == parent.span.service:
            node.entry = parent.entry
        elif _begins_work(node):
            node.entry = node
        else:
            node.entry = parent.entry if parent else None


def _begins_work(node: Node) -> bool:
    if node.action.role is Role.WAIT and node.parent and node.parent.span.kind == "producer":
        node.action = Action(Role.WORK, node.action.shape)  # some libraries call the handling of a message "receive"
    return node.action.role is Role.WORK


def find_awaited(nodes: list[Node]) -> list[Node]:
    """Set the spans that each node waited for. Returns the consumers that a request waited for."""
    moved: list[tuple[Node, Node | None]] = []
    for node in nodes:
        parent = node.parent
        if parent is None:
            continue
        if node.span.follows or _only_listens(node):
            moved.append((node, None))
        elif _is_handed_over(node, parent):
            moved.append((node, _waiter_for_task(node, parent)))
        elif node.end > parent.end + MILLISECOND and node.entry is not node:
            waiter = _ancestor_until(node.end - MILLISECOND, parent)
            if waiter:
                moved.append((node, waiter))
    if moved:
        _move(moved)
    return [node for node, waiter in moved if waiter and node.span.kind == "consumer"]


def stream_start(handler: Node, calls: list[Call]) -> int | None:
    """When the handler began to wait by design, for as long as the client listens. None if it does not."""
    span, attributes = handler.span, handler.span.attributes
    if span.kind != "server":
        return None
    sends = [child for child in handler.children if child.action.role is Role.PLUMBING and _sends(child)]
    if len(sends) >= 4:  # the headers, and several pieces of the body
        return sends[0].start
    media_type = attributes.get("content_type") or attributes.get("accept", "")
    is_event_stream = media_type.startswith(("text/event-stream", "application/x-ndjson"))
    if span.status == 101 or is_event_stream or attributes.get("url", "").startswith(("ws:", "wss:")):
        return handler.start
    for child in handler.awaited:
        attributes_of_child = child.span.attributes
        is_subscription = attributes_of_child.get("graphql_type") == "subscription"
        if is_subscription or attributes_of_child.get("model_streams", "").lower() == "true":
            return child.start
    address = _WORD_START.sub("-", attributes.get("route") or span.path or span.name).lower()
    has_queries = any(call.action.role is Role.QUERY for call in calls)
    if _STREAM_WORD.search(address) or (not has_queries and _MAYBE_A_STREAM.search(address)):
        return handler.start
    return _watching_from(calls)


def is_polling(calls: list[Call]) -> bool:
    """Whether the calls, by start, are mostly long pauses apart."""
    pauses = _pauses(calls)
    usual = pauses[len(pauses) // 2]
    least = _PAUSE_WHEN_POLLING_A_CACHE if calls[0].action.role is Role.CACHE else _PAUSE_WHEN_POLLING
    return usual >= least and usual * len(calls) > 5 * sum(call.duration for call in calls)


def _pauses(calls: list[Call]) -> list[int]:
    return sorted(later.start - earlier.end for earlier, later in pairwise(calls[:100]))


def _watching_from(calls: list[Call]) -> int | None:
    """A handler that does nothing but make one read, at a steady pace, is watching for news."""
    work = [call for call in calls if call.action.role is not Role.HOUSEKEEPING]
    if len(work) < 4 or work[-1].action.writes:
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
    """Whether it is an ASGI app's wait for the client to leave, which runs beside its work."""
    if node.action.role is not Role.PLUMBING:
        return False
    return not _sends(node) and node.span.attributes.get("asgi_event") != "http.request"


def _is_handed_over(node: Node, parent: Node) -> bool:
    if node.span.kind != "consumer" or node.entry is not node:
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
