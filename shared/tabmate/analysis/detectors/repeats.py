"""Calls that need not be made again, or need not wait for each other."""

from bisect import bisect_left
from collections.abc import Iterator

from tabmate.analysis.activity.calls import Call, Handler
from tabmate.analysis.activity.failures import has_failed
from tabmate.analysis.activity.roles import Role
from tabmate.analysis.activity.waiting import is_polling
from tabmate.analysis.detectors.evidence import (
    Case,
    Evidence,
    about_calls,
    clusters,
    grouped,
    subject_of,
    total,
    waited,
)
from tabmate.analysis.detectors.network import is_asset
from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.timeline.tree import Node
from tabmate.analysis.wording import duration_ns, query


def duplicate_call(case: Case) -> Iterator[Evidence]:
    repeated = [calls for handler in case.trace.handlers for calls in _repeated_reads(case, handler)]
    for alike in grouped(repeated, lambda calls: (calls[0].span.service, calls[0].action.shape)).values():
        again = [call for calls in alike for call in calls[1:]]
        if total(again) >= case.limits.duplicate_call_ms * MILLISECOND and not case.trace.is_background(again[0].node):
            calls = [call for calls in alike for call in calls]
            yield about_calls(
                "duplicate_call",
                calls,
                waited(again),
                f"Ran {len(calls)} times with the very same values: {duration_ns(total(calls))} in all.",
            )


def serial_calls(case: Case) -> Iterator[Evidence]:
    limits = case.limits
    least = max(1, limits.serial_calls_ms * MILLISECOND)
    if case.trace.request.duration < least:
        return
    # Many quick queries add up too, but nobody should start a thread for each.
    slow = [call for call in case.trace.calls if call.duration * 4 >= least and _could_run_apart(case, call)]
    for siblings in grouped(slow, _caller).values():
        for row in _rows(siblings, limits.noticeable_ms * MILLISECOND):
            longest = max(call.duration for call in row)
            calls = [call for call in row if call.duration * 20 >= longest]
            saving = min(total(calls) - longest, waited(calls))
            if saving < least or case.trace.share(saving) < limits.serial_calls_share:
                continue
            evidence = about_calls(
                "serial_calls",
                calls,
                saving,
                f"{len(calls)} calls in a row took {duration_ns(total(calls))}; "
                f"together they would take {duration_ns(longest)}.",
            )
            names = list(dict.fromkeys(query(subject_of(call), 80) for call in calls))
            evidence.subject = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
            evidence.is_query = False
            if saving >= longest * 0.75:  # otherwise the longest is worth a look of its own
                evidence.explains = [(call.start, call.end) for call in calls]
            yield evidence


def _repeated_reads(case: Case, handler: Handler) -> Iterator[list[Call]]:
    """Groups of identical reads that succeeded, have no write between them, and do not poll."""
    reads = [call for call in handler.calls if call.span.exact and call.node not in case.explained and _is_a_read(call)]
    if len(reads) < 2:
        return
    writes = [call.start for call in handler.calls if call.action.writes]
    for calls in grouped(reads, lambda call: (call.span.exact, bisect_left(writes, call.start))).values():
        if len(calls) > 1 and not (len(calls) > 2 and is_polling(calls)):
            yield calls


def _is_a_read(call: Call) -> bool:
    if call.action.writes or call.action.role is Role.HOUSEKEEPING:
        return False
    return not has_failed(call.node) and not 300 <= call.span.status < 400


def _could_run_apart(case: Case, call: Call) -> bool:
    span = call.span
    if call.node in case.explained or not _is_a_read(call) or (span.transfer and is_asset(span.transfer)):
        return False
    # What is embedded is then searched for, and a stream takes as long as it is meant to.
    return span.attributes.get("model_operation") != "embeddings" and not case.trace.is_streaming(call.node)


def _caller(call: Call) -> Node | None:
    """The span that makes the call, past any that only wrap it."""
    node = call.node
    for _ in range(3):
        parent = node.parent
        if parent is None or parent.entry is parent or call.duration * 2 < parent.duration:
            break
        if sum(child.duration * 10 > call.duration for child in parent.children[:10]) > 1:
            break
        node = parent
    return node.parent


def _rows(siblings: list[Call], pause: float) -> Iterator[list[Call]]:
    """Runs of calls that each began soon after the last had ended."""
    row: list[Call] = []
    for cluster in clusters(siblings):
        if row and (len(cluster) > 1 or cluster[0].start - row[-1].end > pause):
            yield row
            row = []
        if len(cluster) == 1:
            row += cluster
    if row:
        yield row
