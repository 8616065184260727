"""Reads the work that a request did from its trace."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from urllib.parse import urlsplit

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.activity.roles import Role
from tabmate.analysis.detectors.evidence import rows_of, subject_of
from tabmate.analysis.facts import Facts
from tabmate.analysis.spans import Span, digest
from tabmate.analysis.trace import Trace
from tabmate.analysis.work import Step, Version, Work, batch_in, keys_in, signature_of, tables_in, width_of

_MOST_STEPS = 200
_shared_step = lru_cache(maxsize=4096)(Step)  # each request to a route has much the same ones


def work_of(trace: Trace) -> Work:
    versions: dict[str, Version] = {}
    rows: dict[str, int] = {}
    for node in trace.nodes:
        facts = node.span.facts
        if facts:
            rows.update(facts.rows)
            if facts.code or facts.release:
                versions.setdefault(node.span.service, Version(app=facts.app, release=facts.release, code=facts.code))
    calls = sorted(trace.calls, key=attrgetter("start"))
    by_signature: dict[str, list[Call]] = {}
    for _, in_a_row in groupby(calls, attrgetter("action", "span.statement", "span.name", "span.attributes")):
        alike = list(in_a_row)
        if alike[0].action.role is not Role.HOUSEKEEPING:
            by_signature.setdefault(signature_of(subject_of(alike[0])), []).extend(alike)
    groups = list(by_signature.items())[:_MOST_STEPS]
    steps = tuple(_step(signature, alike, rows) for signature, alike in groups)
    request = trace.first.span
    has_query = bool(request.facts and request.facts.has_query)
    return Work(versions=versions, input=_input(request), has_query_string=has_query, steps=steps)


def _step(signature: str, calls: list[Call], rows_by_span: Mapping[str, int]) -> Step:
    spans = [node.span for call in calls for node in (call.nodes if call.others else (call.node,))]
    return _shared_step(
        signature=signature,
        targets=_targets(calls[0]),
        writes=calls[0].action.writes,
        count=len(calls),
        rows=rows_of(calls, rows_by_span),
        batch=max(map(batch_in, {call.span.statement for call in calls})),
        keys=keys_in(calls[0].span.statement),
        width=width_of(calls[0].span.statement),
        has_site=any(map(attrgetter("code"), spans)),
        plan=next((span.facts.plan for span in spans if span.facts and span.facts.plan), ""),
    )


def _targets(call: Call) -> tuple[str, ...]:
    attributes = call.span.attributes
    if call.action.role is Role.QUERY:
        return tables_in(call.span.statement) or (attributes.get("collection") or call.action.shape,)
    if call.action.role is Role.CACHE:
        return ("(cache)",)
    return (attributes.get("peer") or _host(attributes.get("url", "")) or call.action.shape,)


def _host(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


def _input(request: Span) -> str:
    """The probe's keyed digest. Without one, the input is known only if the address is all of it."""
    facts = request.facts or Facts()
    is_a_read = request.attributes.get("method", "").upper() in ("GET", "HEAD")
    if facts.input or not (is_a_read and request.path and facts.address):
        return facts.input
    # So little of the user's digest tells two users apart, and names nobody.
    return digest(request.path) + facts.address + digest(request.user)[:3]
