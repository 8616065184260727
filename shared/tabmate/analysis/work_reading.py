"""Reads the work that a request did from its trace."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.activity.roles import Role
from tabmate.analysis.detectors.evidence import grouped, subject_of
from tabmate.analysis.spans import Span, digest
from tabmate.analysis.trace import Trace
from tabmate.analysis.work import Step, Version, Work, batch_in, signature_of, tables_in

_MOST_STEPS = 200
_MASKED = re.compile(r"[?*{\[<…]")  # a path with one of these has lost a value


def work_of(trace: Trace) -> Work:
    versions: dict[str, Version] = {}
    rows: dict[str, int] = {}
    for node in trace.nodes:
        facts = node.span.facts
        if facts:
            rows.update(facts.rows)
            if facts.code or facts.release:
                versions.setdefault(node.span.service, Version(app=facts.app, release=facts.release, code=facts.code))
    calls = sorted((call for call in trace.calls if call.action.role is not Role.HOUSEKEEPING), key=lambda c: c.start)
    groups = list(grouped(calls, lambda call: signature_of(subject_of(call))).items())[:_MOST_STEPS]
    steps = tuple(_step(signature, alike, rows) for signature, alike in groups)
    request = trace.first.span
    has_query = bool(request.facts and request.facts.has_query)
    input = _input(request, has_query_string=has_query)
    return Work(versions=versions, input=input, has_query_string=has_query, steps=steps)


def _step(signature: str, calls: list[Call], rows_by_span: Mapping[str, int]) -> Step:
    spans = [node.span for call in calls for node in call.nodes]
    rows = [rows_by_span.get(span.id) if span.rows is None else span.rows for span in spans]
    return Step(
        signature=signature,
        targets=_targets(calls[0]),
        writes=calls[0].action.writes,
        count=len(calls),
        rows=max((count for count in rows if count is not None), default=None),
        batch=max(batch_in(call.span.statement) for call in calls),
        has_site=any(span.code for span in spans),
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


def _input(request: Span, *, has_query_string: bool) -> str:
    """The probe's keyed digest. Without one, the input is known only if the path is all of it, and is not masked."""
    if request.facts and request.facts.input:
        return request.facts.input
    is_a_read = request.attributes.get("method", "").upper() in ("GET", "HEAD")
    if not (is_a_read and request.path) or has_query_string or _MASKED.search(request.path):
        return ""
    # So little of the user's digest tells two users apart, and names nobody.
    return digest(request.path) + digest(request.user)[:3]
