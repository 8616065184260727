"""One query that is slow."""

import re
from collections.abc import Iterator

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.activity.roles import DATA_CALLS, Role
from tabmate.analysis.detectors.evidence import Case, Evidence, about_calls, grouped, in_template, total, waited
from tabmate.analysis.spans import MILLISECOND
from tabmate.analysis.wording import duration_ns
from tabmate.analysis.work import signature_of
from tabmate.analysis.work_reading import work_of

_TAKES_A_LOCK = re.compile(
    r"\bfor (?:no key )?(?:update|share)\b|\Alock\b|advisory_\w{0,9}lock|get_lock", re.IGNORECASE
)


def slow_query(case: Case) -> Iterator[Evidence]:
    least = min(case.limits.slow_query_ms, case.limits.noticeable_ms) * MILLISECOND
    slow = [call for call in case.trace.calls if call.duration >= least and _is_slow(case, call)]
    for queries in grouped(slow, lambda call: (call.span.service, call.action.shape)).values():
        runs = f" in {len(queries)} runs" if len(queries) > 1 else ""
        detail = (
            f"Took {duration_ns(total(queries))}{runs}{case.of_request(waited(queries))}.{in_template(queries[0].node)}"
        )
        evidence = about_calls("slow_query", queries, waited(queries), detail, _advice(queries[0]))
        _add_plan(evidence, case, queries[-1])
        yield evidence


def _add_plan(evidence: Evidence, case: Case, query: Call) -> None:
    span = next((node.span for node in query.nodes if node.span.facts and node.span.facts.explained), None)
    if not (span and span.facts and span.facts.explained):
        return
    from tabmate.analysis.remedies.indexes import missing_index  # its SQL parser is slow to import

    plan, step = span.facts.explained, work_of(case.trace).step(signature_of(span.statement))
    evidence.plan = str(plan)
    evidence.remedy = missing_index(
        span.statement, span.attributes.get("system", ""), plan, step.rows if step else None
    )
    if evidence.remedy:
        evidence.advice = "Its plan reads every row of the table to find a few. Add the index in a migration."
    elif not evidence.advice:
        evidence.advice = (
            "Its plan shows no index that is plainly missing. Look for too many rows, or a wait for a lock."
        )


def _is_slow(case: Case, call: Call) -> bool:
    is_a_query = call.action.role in DATA_CALLS and "system" in call.span.attributes
    if not is_a_query and not call.span.statement:
        return False
    if case.explained.get(call.node, -1) >= call.on_path * 0.75 or case.trace.is_background(call.node):
        return False
    # An ORM's span includes the wait for a connection.
    time = call.on_path - sum(node.duration for node in call.node.children if node.action.role is Role.CONNECT)
    if time < 0.5 * call.on_path:
        return False
    limits = case.limits
    return call.duration >= limits.slow_query_ms * MILLISECOND or case.is_large_share(time, limits.slow_query_share)


def _advice(call: Call) -> str:
    if _TAKES_A_LOCK.search(call.span.statement):
        return "It takes a lock, and probably waited for it. Find the transaction that held the lock, and shorten it."
    if call.action.role is Role.CACHE:
        return "Look for a command that walks all keys or moves a large value, here or in another client (SLOWLOG)."
    return ""
