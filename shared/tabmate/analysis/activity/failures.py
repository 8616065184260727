"""Whether a span failed, how, and what it says about it."""

import re
from collections.abc import Iterable, Sequence

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.activity.roles import Role
from tabmate.analysis.spans import MILLISECOND, Raised
from tabmate.analysis.timeline.tree import Node

_TIMEOUT = re.compile(
    r"time[d_ -]*out|deadline[_ ]?exceeded|ETIMEDOUT|ExceededTimeLimit|maxTimeMS|execution expired"
    r"|max(?:imum)?[_ ](?:statement[_ ])?(?:execution[_ ])?time\b",
    re.IGNORECASE,
)
_CANCELLED = re.compile(r"abort|cancel|hang up", re.IGNORECASE)
_ROUND_LIMIT = 250 * MILLISECOND
_TIMER_DELAY = 15 * MILLISECOND
_WORTH_ANOTHER_TRY = (408, 425, 429)
# gRPC's counterparts of HTTP's 4xx, by number and by name.
_RPC_REFUSALS = {"3", "5", "6", "7", "9", "11", "16"} | {
    "INVALID_ARGUMENT",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "FAILED_PRECONDITION",
    "OUT_OF_RANGE",
    "UNAUTHENTICATED",
}
# Exceptions that a mistake in the code raises, and that neither a time limit nor a client's leaving does.
MISTAKES = (
    *("KeyError", "IndexError", "TypeError", "AttributeError", "NameError", "ValueError", "ZeroDivisionError"),
    *("ReferenceError", "NullPointerException"),
)


def has_failed(node: Node) -> bool:
    """Whether it is flagged, raised an exception or has a 5xx. The ASGI span that only sends a 500 does not count."""
    span = node.span
    if span.error is None and span.raised is None and span.status < 500:
        return span.status in _WORTH_ANOTHER_TRY and span.kind == "client"
    return node.action.role not in (Role.PLUMBING, Role.SKIPPED)


def is_progress(call: Call) -> bool:
    """Whether it shows the app at its work. An error handler rolls back, and often logs or clears something."""
    return call.action.role is not Role.HOUSEKEEPING and not call.action.writes and not has_failed(call.node)


def is_refusal(node: Node) -> bool:
    """A sound answer to a request that cannot be met, such as a 404."""
    span = node.span
    if _rpc_status(node) in _RPC_REFUSALS:
        return True
    return 400 <= span.status < 500 and (span.kind == "server" or span.status not in _WORTH_ANOTHER_TRY)


def _rpc_status(node: Node) -> str:
    """Connect has gRPC's names, in lower case."""
    return node.span.attributes.get("rpc_status", "").upper()


def is_declined(failed: Sequence[Node]) -> bool:
    """Whether the last of these spans, each of which failed with the one before, is a 503 that no exception caused.

    That is how an app says that it is in maintenance, is not ready or is shedding load.
    """
    span = failed[-1].span
    is_unavailable = span.kind == "server" and span.status == 503
    return is_unavailable and not any(node.span.raised or type_of([node]) or node.span.error for node in failed)


def timed_out(node: Node) -> bool:
    span = node.span
    if span.status in (408, 504) or _rpc_status(node) in ("4", "DEADLINE_EXCEEDED"):
        return True
    raised = span.raised or Raised()
    # A KeyError or a TypeError that mentions a setting called `timeout` is no timeout.
    if raised.type.endswith(MISTAKES):
        return False
    return bool(_TIMEOUT.search(f"{span.error} {raised.type} {raised.message} {span.attributes.get('error_type')}"))


def was_given_up(call: Node) -> bool:
    """Whether the caller's own limit ended a call that got no answer. The message is then often the app's own."""
    if call.span.status or call.duration < _ROUND_LIMIT or call.action.role not in (Role.HTTP, Role.MODEL):
        return False
    return bool(_CANCELLED.search(message_of([call]))) or call.duration % _ROUND_LIMIT < _TIMER_DELAY


def type_of(nodes: Iterable[Node]) -> str:
    """The class of the first exception that has one."""
    for node in nodes:
        kind = (node.span.raised and node.span.raised.type) or node.span.attributes.get("error_type", "")
        if kind and not kind.isdecimal() and kind != "_OTHER":
            return kind
    return ""


def message_of(nodes: Iterable[Node]) -> str:
    """The best that these spans, nearest to the cause first, say about one failure: its type and its message."""
    failed = [node for node in nodes if has_failed(node)]
    messages = (node.span.raised.message if node.span.raised else node.span.error for node in failed)
    message = next(filter(None, messages), "").rstrip(". ")
    kind = type_of(failed)
    if kind and not message.startswith((kind, kind.rpartition(".")[2])):
        return f"{kind}: {message}" if message else kind
    return message or next((f"HTTP {node.span.status}" for node in failed if node.span.status >= 400), "")
