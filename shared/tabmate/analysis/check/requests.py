"""Picks the app's requests out of all that a test run traced."""

from collections.abc import Iterable

from msgspec.structs import replace

from tabmate.analysis.examining import by_trace
from tabmate.analysis.spans import Span

_INSTRUMENTATIONS = ("opentelemetry.", "@opentelemetry/")


def within_requests(spans: Iterable[Span]) -> list[Span]:
    """The spans of each request as a trace of its own, without what a test did itself, such as seeding."""
    traces = by_trace(spans).values()
    requests = [span for trace in traces for span in _beneath_requests(trace)]
    # A batch job serves no request, but may put a span of its own around its work.
    return requests or [span for trace in traces if _is_a_job(trace) for span in trace]


def _beneath_requests(trace: list[Span]) -> Iterable[Span]:
    children: dict[str, list[Span]] = {}
    for span in {span.id: span for span in trace}.values():
        children.setdefault(span.parent_id, []).append(span)
    ids = {span.id for span in trace}
    # Each with the id of the request that it belongs to, which becomes that of its trace.
    pending = [(span, "") for parent in children.keys() - ids for span in children[parent]]
    for span, request in pending:
        if request:
            yield replace(span, trace_id=request)
            pending += [(child, request) for child in children.get(span.id, ())]
        elif span.kind in ("server", "consumer"):
            yield replace(span, trace_id=span.id, parent_id="")
            pending += [(child, span.id) for child in children.get(span.id, ())]
        else:
            pending += [(child, "") for child in children.get(span.id, ())]


def _is_a_job(trace: list[Span]) -> bool:
    roots = [span for span in trace if not span.parent_id]
    return any(root.kind == "internal" and not root.scope.startswith(_INSTRUMENTATIONS) for root in roots)
