"""From a measured trace and its evidence to the report, which is bounded however large the trace is."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from heapq import nlargest
from operator import attrgetter

from tabmate.stores.traces.report import (
    Finding,
    Operation,
    PathStep,
    SlowQuery,
    SlowSpan,
    SpanRow,
    Statement,
    TraceReport,
)
from tabmate_interactions.caveats import caveats
from tabmate_interactions.detectors.evidence import Evidence, grouped, total
from tabmate_interactions.fingerprint import problem_id
from tabmate_interactions.privacy import plain, shape_of_url
from tabmate_interactions.trace import Trace, milliseconds, shape
from tabmate_interactions.tree import Node

MAX_ROWS = 10_000
MAX_FINDINGS = 25
_MAX_PATH_STEPS = 1000
_MAX_SEGMENTS = 1000
_SLOWEST = 10
_GROUPS = 15
_ROW_STATEMENT = 1000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def report(trace: Trace, found: list[Evidence]) -> TraceReport:
    nodes, shown = trace.nodes, found[:MAX_FINDINGS]
    queries = [node for node in nodes if node.span.statement]
    slowest = nlargest(_SLOWEST, nodes, key=attrgetter("recorded_self"))
    slowest_queries = nlargest(_SLOWEST, queries, key=attrgetter("duration"))
    path = nlargest(_MAX_PATH_STEPS, (node for node in nodes if node.own_path), key=attrgetter("own_path"))
    named = [*slowest, *slowest_queries, *(node for evidence in shown for node in evidence.nodes[:100])]
    rows = {node: position for position, node in enumerate(_worth_a_row(nodes, named))}

    notes = list(caveats(trace))
    if len(rows) < len(nodes):
        notes.append(f"The waterfall shows the {len(rows):,} spans that matter most. The figures count them all.")
    if len(shown) < len(found):
        notes.append(f"These are the first {len(shown)} of {len(found):,} findings.")

    return TraceReport(
        trace_id=trace.id,
        name=trace.name,
        service=trace.first.span.service,
        route=shape_of_url(trace.name),
        started_at=_EPOCH + timedelta(microseconds=trace.recorded_start // 1000),
        span_count=trace.records,
        error_count=sum(node.span.error is not None for node in nodes),
        duration_ms=milliseconds(trace.recorded_duration),
        request_ms=milliseconds(trace.request.duration),
        slowest_spans=[
            SlowSpan(
                name=node.span.name,
                service=node.span.service,
                self_ms=milliseconds(node.recorded_self),
                duration_ms=milliseconds(node.duration),
                span=rows[node],
            )
            for node in slowest
        ],
        slowest_queries=[
            SlowQuery(
                statement=node.span.statement,
                ms=milliseconds(node.duration),
                service=node.span.service,
                span=rows[node],
            )
            for node in slowest_queries
        ],
        operations=_operations(nodes),
        statements=_statements(queries),
        findings=[_finding(evidence, trace, rows) for evidence in shown],
        caveats=notes,
        critical_path=[
            PathStep(
                name=node.span.name, service=node.span.service, ms=milliseconds(node.own_path), span=rows.get(node)
            )
            for node in path
        ],
        spans=_rows(nodes, rows),
    )


def _worth_a_row(nodes: list[Node], named: list[Node]) -> list[Node]:
    """Those that the report names, then the longest, which keeps parents ahead of their children."""
    if len(nodes) <= MAX_ROWS:
        return nodes
    kept = set(named)
    for node in sorted(nodes, key=attrgetter("duration"), reverse=True):
        if len(kept) == MAX_ROWS:
            break
        kept.add(node)
    return [node for node in nodes if node in kept]


def _rows(nodes: list[Node], positions: dict[Node, int]) -> list[SpanRow]:
    origin = min(node.start for node in nodes)
    nearest: dict[Node | None, int | None] = {None: None}
    rows = []
    for node in nodes:
        parent, span = nearest[node.parent], node.span
        nearest[node] = positions.get(node, parent)
        if node in positions:
            segments = node.segments[:_MAX_SEGMENTS]
            row = SpanRow(
                id=span.id,
                parent=parent,
                depth=node.depth,
                name=span.name,
                service=span.service,
                kind=span.kind,
                start_ms=milliseconds(node.start - origin),
                duration_ms=milliseconds(node.duration),
                self_ms=milliseconds(node.recorded_self),
                critical=[(milliseconds(since - origin), milliseconds(until - origin)) for since, until in segments],
                error=span.error,
                statement=plain(span.statement, _ROW_STATEMENT) or None,
                attributes=span.attributes,
            )
            rows.append(row)
    return rows


def _operations(nodes: list[Node]) -> list[Operation]:
    groups = grouped(nodes, attrgetter("span.name", "span.service"))
    return [
        Operation(
            name=name,
            service=service,
            count=len(alike),
            self_ms=milliseconds(_self_time(alike)),
            total_ms=milliseconds(total(alike)),
        )
        for (name, service), alike in nlargest(_GROUPS, groups.items(), key=lambda group: _self_time(group[1]))
    ]


def _statements(queries: list[Node]) -> list[Statement]:
    groups = grouped(queries, lambda node: (shape(node.span), node.span.service))
    return [
        Statement(
            statement=alike[0].span.statement,
            service=alike[0].span.service,
            count=len(alike),
            total_ms=milliseconds(total(alike)),
            max_ms=milliseconds(max(node.duration for node in alike)),
        )
        for alike in nlargest(_GROUPS, groups.values(), key=total)
    ]


def _self_time(nodes: Iterable[Node]) -> int:
    return sum(node.recorded_self for node in nodes)


def _finding(evidence: Evidence, trace: Trace, rows: dict[Node, int]) -> Finding:
    first = evidence.nodes[0].span
    return Finding(
        kind=evidence.kind,
        subject=evidence.subject,
        subject_is_query=evidence.subject == first.statement,
        service=first.service,
        count=len(evidence.nodes),
        total_ms=milliseconds(total(evidence.nodes) if evidence.total is None else evidence.total),
        saving_ms=milliseconds(evidence.saving),
        detail=evidence.detail,
        advice=evidence.advice,
        spans=sorted(rows[node] for node in evidence.nodes if node in rows),
        problem=problem_id(evidence.kind, first.service, shape_of_url(trace.name), shape(first), None),
    )
