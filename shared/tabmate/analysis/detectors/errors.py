"""Failures and timeouts, each told once: at the span that raised, however many of its callers failed with it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.activity.failures import (
    MISTAKES,
    is_declined,
    is_progress,
    is_refusal,
    message_of,
    timed_out,
    type_of,
    was_given_up,
)
from tabmate.analysis.activity.roles import CALLS, Role, label
from tabmate.analysis.detectors.evidence import Case, Evidence, code_of, grouped, subject_of, total, waited
from tabmate.analysis.kinds import FindingKind
from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.timeline.tree import Node
from tabmate.analysis.trace import Trace
from tabmate.analysis.wording import duration_ns, query

_LAST_CALLS = 50  # of a request, among which a failure's neighbours are looked for
_VALUES = re.compile(r"""'[^']*'|"[^"]*"|(?<![^\s'"])[^\s'"]*(?:[\d@/]|(?<!=)\*\*\*)\S*""")
_CLASS = re.compile(r"[\w.]*(?:Error|Exception)\b")
_ON_PURPOSE = "The app answered 503 with no exception, so it probably meant to. If it did not, look in its log."


@dataclass
class _Failure:
    chain: list[Node]  # from the span that raised up to the last that failed with it
    call: Call | None  # the one that the first of them records
    kind: FindingKind

    @property
    def origin(self) -> Node:
        return self.call.node if self.call else self.chain[0]

    @property
    def witnesses(self) -> list[Node]:
        """The spans that may describe it, best first. An exception is often recorded only where it was caught."""
        own = sorted(self.call.nodes, key=lambda node: node.span.raised is None) if self.call else []
        nodes = own + self.chain
        return nodes if self.kind == "error" else sorted(nodes, key=lambda node: not timed_out(node))


def errors(case: Case) -> Iterator[Evidence]:
    trace = case.trace
    if not trace.failed:
        return
    below = _failures_below(trace)
    failures = [_trace_back(trace, top, below) for top in below.get(None, ())]
    failures = list(filter(None, (_unless_explained(case, failure) for failure in failures)))
    for alike in grouped(failures, lambda one: (one.kind, one.origin.span.service, _cause(one))).values():
        if any(_went_unhandled(trace, failure) for failure in alike) or _was_costly(case, alike):
            yield _evidence(trace, alike)


def _unless_explained(case: Case, failure: _Failure) -> _Failure | None:
    """None if it belongs to an earlier finding's retries. If those worked, a request that failed has another cause."""
    if not any(node in case.explained for node in failure.chain):
        return failure
    if case.has_unhandled or not _went_unhandled(case.trace, failure) or is_declined(failure.chain):
        return None
    return _trace_back(case.trace, failure.chain[-1], {})


def _was_costly(case: Case, alike: list[_Failure]) -> bool:
    """Whether a failure that the app handled held the request up all the same."""
    if _is_an_answer(alike[0].chain[-1]) or case.trace.is_streaming(alike[0].origin):
        return False
    # An exception that was only noted did not end its span, whose time is then no measure of it.
    ended = [[node for node in one.chain if node.span.error is not None or node.action.role in CALLS] for one in alike]
    cost = waited(nodes[-1] for nodes in ended if nodes)
    if alike[0].kind == "error":
        return case.is_a_bottleneck(cost)
    return case.is_large_share(cost, case.limits.bottleneck_share)


def _is_an_answer(node: Node) -> bool:
    """Whether its request ended in a 4xx or a redirect, which frameworks send by raising an exception."""
    request = node.entry if node.entry and node.action.role is Role.WORK else node
    return is_refusal(request) or 300 <= request.span.status < 400


def _failures_below(trace: Trace) -> dict[Node | None, list[Node]]:
    """For each failed span the nearest failed ones beneath it, and for None those that nothing failed with."""
    nearest: dict[Node | None, Node | None] = {None: None}
    failed = set(trace.failed)
    below: dict[Node | None, list[Node]] = {}
    for node in trace.nodes:
        above = None if node.span.kind == "consumer" and not node.on_path else nearest[node.parent]
        if node in failed:
            below.setdefault(above, []).append(node)
        nearest[node] = node if node in failed else above
    return below


def _went_unhandled(trace: Trace, failure: _Failure) -> bool:
    """Whether the failure reached a user, or ended a task."""
    top = failure.chain[-1]
    span = top.span
    if span.transfer:
        return True
    is_a_client_leaving = 0 < span.status < 300 and len(failure.chain) == 1 and trace.is_streaming(top)
    if (is_a_client_leaving and not _class_of([top]).endswith(MISTAKES)) or _is_an_answer(top):
        return False
    if "graphql_field" in span.attributes:  # the reply is a 200 with the error in it
        return True
    is_outermost = top.parent is None or span.kind == "consumer"
    return is_outermost and (span.error is not None or span.status >= 500)


def _trace_back(trace: Trace, top: Node, below: dict[Node | None, list[Node]]) -> _Failure:
    chain = [top]
    while True:
        cause = _cause_among(trace, chain[-1], below.get(chain[-1], []))
        if cause is None:
            break
        chain.append(cause)
    chain.reverse()

    call = trace.call_of(chain[0])
    if call and call.action.opens:  # the call that needed the connection says what could not be reached
        call = next((trace.call_of(node) for node in chain[:3] if node.action.role in CALLS), call)
    own_process = [node for node in chain if node.entry is chain[0].entry]
    # A call that was cancelled from outside records no more than that, if anything.
    records = call.nodes if call else ()
    if not any(map(timed_out, [*own_process, *records])) and not any(map(was_given_up, records)):
        return _Failure(chain, call, "error")
    call = call or _abandoned_call(trace, chain[0])
    if chain[0].span.transfer is None and (call or chain[0]).duration < 10 * MILLISECOND:
        return _Failure(chain, call, "error")
    waited_for_a_pool = call is not None and call.action.role is Role.CONNECT and not call.action.opens
    return _Failure(chain, call, "pool_wait" if waited_for_a_pool else "timeout")


def _cause_among(trace: Trace, effect: Node, candidates: list[Node]) -> Node | None:
    """The failure beneath that this one came from. Earlier ones may have been handled."""
    slack = 2 * MILLISECOND + effect.duration // 100
    if effect.span.kind == "client" and timed_out(effect):
        # What the other side does once the caller has given up is an effect.
        candidates = [node for node in candidates if node.entry is effect.entry or node.end <= effect.end]
    elif effect.entry is effect:
        candidates = [node for node in candidates if node.start <= effect.end + slack]
    if not candidates:
        return None
    latest_first = sorted(candidates, key=attrgetter("end"), reverse=True)
    raised = effect.span.raised
    if raised is None or not raised.type:
        last = latest_first[0]
        is_answered = effect.entry is effect and is_refusal(last) and _went_on_after(trace, last, effect)
        return None if is_answered else last

    said = f"{raised.type} {raised.message} {raised.stack}"
    for candidate in latest_first[:20]:
        if _is_quoted(candidate, said):
            return candidate
    last = latest_first[0]
    return None if is_refusal(last) or _went_on_after(trace, last, effect) else last


def _is_quoted(node: Node, said: str) -> bool:
    span = node.span
    message = (span.raised.message if span.raised else span.error) or ""
    clues = [message[:30] if len(message) >= 8 else "", type_of([node]).rpartition(".")[2]]
    if span.status >= 400 and re.search(rf"(?<![:\d])(?<!line ){span.status}\b", said):
        return True
    return any(len(clue) > len("Error") and clue in said for clue in clues)


def _went_on_after(trace: Trace, failure: Node, effect: Node) -> bool:
    """Whether the app carried on with its work, which it does after a failure that it has handled."""
    calls = trace.calls_in(effect.entry)
    return any(failure.end <= call.start < effect.end and is_progress(call) for call in calls[-_LAST_CALLS:])


def _abandoned_call(trace: Trace, failure: Node) -> Call | None:
    """The call that was under way for most of the time before a timeout."""
    latest = trace.calls_in(failure.entry)[-_LAST_CALLS:]
    under_way = [call for call in latest if failure.start <= call.start < failure.end]
    under_way = [call for call in under_way if call.duration * 2 >= failure.duration]
    return max(under_way, key=attrgetter("end"), default=None)


def _cause(failure: _Failure) -> str:
    """What failed, and the exception's type or else the first words of its message, without values."""
    witnesses = failure.witnesses
    shape = failure.call.action.shape if failure.call else failure.origin.action.shape
    message = message_of(witnesses)
    kind = _class_of(witnesses)
    if failure.kind != "error":
        return shape
    if kind not in ("", "Error", "Exception"):
        return f"{shape} {kind.rpartition('.')[2]}"
    words = _VALUES.sub("", message.removeprefix(f"{kind}:")).split()
    return " ".join([shape, str(failure.origin.span.status), *words[:3]])


def _class_of(nodes: list[Node]) -> str:
    """The exception's, as recorded or else as its message names it."""
    named = _CLASS.match(message_of(nodes))
    return type_of(nodes) or (named[0] if named else "")


def _evidence(trace: Trace, alike: list[_Failure]) -> Evidence:
    first = alike[0]
    origins = [failure.origin for failure in alike]
    nodes = [failure.chain[0] for failure in alike]
    nodes += [node for failure in alike if failure.call for node in failure.call.nodes]
    is_fatal = any(failure.chain[-1] is trace.request for failure in alike)

    verb = "Failed" if first.kind == "error" else "Timed out"
    times = f"{len(alike)} times, in" if len(alike) > 1 else "after"
    outcome = ", and the request failed with it" if is_fatal and first.origin is not trace.request else ""
    message = message_of(first.witnesses)
    detail = f"{verb} {times} {duration_ns(total(origins))}{outcome}" + (f": {message}." if message else ".")

    unhandled = [failure for failure in alike if _went_unhandled(trace, failure)]
    is_on_purpose = bool(unhandled) and all(is_declined(failure.chain) for failure in unhandled)
    last_call = _last_call(trace, first)
    if last_call:
        detail += f" The last call before it: {query(subject_of(last_call), 120)}"
        nodes += last_call.nodes

    own_process = [node for node in first.witnesses if node.entry is first.origin.entry]
    raised_at = next(
        (node.span.raised.code for node in own_process if node.span.raised and node.span.raised.code), None
    )
    code = raised_at or code_of(first.call.nodes if first.call else origins[:1])
    subject = _subject(trace, first)
    return Evidence(
        first.kind,
        subject,
        _cause(first),
        nodes,
        count=len(alike),
        total=total(origins),
        saving=trace.request.duration if is_fatal else waited(origins),  # the whole wait was for nothing
        detail=detail,
        advice=_ON_PURPOSE if is_on_purpose else _advice(first, has_code=code is not None),
        code=code,
        is_query=first.call is not None and subject == first.call.span.statement,
        explains=[(origin.start, origin.end) for origin in origins if origin.on_path],
        unhandled=bool(unhandled) and not is_on_purpose,
        gate="never" if is_on_purpose else None,
    )


def _last_call(trace: Trace, failure: _Failure) -> Call | None:
    """The request's last call, if no exception was recorded and so there is no better clue."""
    if failure.call or any(node.span.raised or node.span.error for node in failure.chain):
        return None
    calls = [call for call in trace.calls_in(failure.origin.entry)[-10:] if call.action.role is not Role.HOUSEKEEPING]
    return calls[-1] if calls else None


def _subject(trace: Trace, failure: _Failure) -> str:
    if failure.call:
        return subject_of(failure.call)
    return trace.name if failure.origin is trace.first else label(failure.origin.span)


def _advice(failure: _Failure, has_code: bool) -> str:
    role = failure.call.action.role if failure.call else None
    if failure.kind == "timeout" and role is Role.QUERY:
        return "Read the query's plan (EXPLAIN), and look for a lock. Raise the limit only if it must take so long."
    if failure.kind != "error":
        return ""
    if role in (Role.QUERY, Role.HOUSEKEEPING, Role.CACHE):
        return "The database refused this. Fix the statement, its data or the schema, or handle the error."
    if role is not None:
        return "The call failed on the other side, or on the way there. Look at that service, and handle its failure."
    return "" if has_code else "No span beneath this one recorded the cause. Look in the app's log for the stack."
