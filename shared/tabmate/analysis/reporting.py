"""From a measured trace and its evidence to the report, which is bounded however large the trace is."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from heapq import nlargest
from operator import attrgetter
from typing import Any

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.activity.roles import Role
from tabmate.analysis.call_sites import CallSite, SampledFunction, by_function
from tabmate.analysis.caveats import caveats
from tabmate.analysis.detectors.evidence import Evidence, grouped, total
from tabmate.analysis.fingerprint import problem_id
from tabmate.analysis.kinds import KINDS
from tabmate.analysis.masking.text import plain
from tabmate.analysis.report import (
    Aside,
    Code,
    Finding,
    FunctionTime,
    Operation,
    PathStep,
    SlowQuery,
    SlowSpan,
    SpanRow,
    Statement,
    TraceReport,
    TraceSummary,
)
from tabmate.analysis.timeline.tree import Node
from tabmate.analysis.trace import Trace, milliseconds
from tabmate.analysis.work_reading import work_of

MAX_ROWS = 10_000
MAX_FINDINGS = 25
_MAX_PATH_STEPS = 1000
_MAX_SEGMENTS = 1000
_MAX_STACKS = 50
_SLOWEST = 10
_GROUPS = 15
_ROW_STATEMENT = 1000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def findings(trace: Trace, found: list[Evidence]) -> list[Finding]:
    """The findings of a report, at a small part of its cost. They name no rows."""
    return [_finding(evidence, trace, {}) for evidence in found]


def outline(trace: Trace, found: list[Evidence]) -> TraceSummary:
    """Enough to count a trace that is not stored: its figures and findings."""
    return TraceSummary(
        **_figures(trace),
        slowest_spans=[],
        slowest_queries=[],
        operations=[],
        functions=[],
        statements=[],
        findings=findings(trace, found[:MAX_FINDINGS]),
        caveats=[],
        served=[],
    )


def report(trace: Trace, found: list[Evidence]) -> TraceReport:
    nodes, shown = trace.nodes, found[:MAX_FINDINGS]
    queries = _queries(trace)
    slowest = nlargest(_SLOWEST, nodes, key=attrgetter("recorded_self"))
    listed = _worth_listing(queries, found)
    slowest_queries = nlargest(_SLOWEST, listed, key=attrgetter("duration"))
    path = sorted(filter(attrgetter("own_path"), nodes), key=attrgetter("own_path"), reverse=True)[:_MAX_PATH_STEPS]
    named = slowest + [query.node for query in slowest_queries]
    named += [node for evidence in shown for node in evidence.nodes[:100]]
    rows = {node: position for position, node in enumerate(_worth_a_row(nodes, named))}

    notes = list(caveats(trace))
    if len(rows) < len(nodes):
        notes.append(f"The waterfall shows the {len(rows):,} spans that matter most. The figures count them all.")
    if len(shown) < len(found):
        notes.append(f"These are the first {len(shown)} of {len(found):,} findings.")

    return TraceReport(
        **_figures(trace),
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
                statement=query.span.statement,
                ms=milliseconds(query.duration),
                service=query.span.service,
                span=rows[query.node],
            )
            for query in slowest_queries
        ],
        operations=_operations(trace),
        functions=_functions(by_function(sample for node in nodes for sample in node.span.own_time)[:_GROUPS]),
        statements=_statements(listed),
        findings=[_finding(evidence, trace, rows) for evidence in shown],
        caveats=notes,
        critical_path=[
            PathStep(
                name=node.span.name, service=node.span.service, ms=milliseconds(node.own_path), span=rows.get(node)
            )
            for node in path
        ],
        spans=_rows(nodes, rows, _asides(queries)),
    )


def _figures(trace: Trace) -> dict[str, Any]:
    return {
        "trace_id": trace.id,
        "name": trace.name,
        "service": trace.first.span.service,
        "route": trace.route,
        "started_at": _EPOCH + timedelta(microseconds=trace.recorded_start // 1000),
        "span_count": trace.records,
        "error_count": len([node for node in trace.nodes if node.span.error is not None]),
        "duration_ms": milliseconds(trace.recorded_duration),
        "request_ms": milliseconds(trace.request.duration),
        "work": work_of(trace),
    }


def _queries(trace: Trace) -> list[Call]:
    """Each once, however many spans record it. A publish or a connection may be made of queries."""
    queries = []
    pending = [call for handler in trace.handlers for call in (*handler.calls, *handler.connections)]
    for call in pending:
        if call.span.statement:
            queries.append(call)
        else:
            pending += call.parts
    return queries


def _worth_listing(queries: list[Call], found: list[Evidence]) -> list[Call]:
    """Without the driver's own commands, such as `BEGIN`, unless one is a slow query."""
    slow = {node for evidence in found if evidence.kind == "slow_query" for node in evidence.nodes}
    return [query for query in queries if query.action.role is not Role.HOUSEKEEPING or query.node in slow]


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


def _asides(queries: list[Call]) -> dict[Node, Aside]:
    asides: dict[Node, Aside] = {}
    for query in queries:
        is_one_query = query.others and sum(part.action.role is not Role.HOUSEKEEPING for part in query.parts) <= 1
        for node in query.nodes:
            if is_one_query and node.span is not query.span and node.span.statement:
                asides[node] = "copy"
            elif node.action.role is Role.HOUSEKEEPING:
                asides[node] = "housekeeping"
    return asides


def _rows(nodes: list[Node], positions: dict[Node, int], asides: dict[Node, Aside]) -> list[SpanRow]:
    origin = min(map(attrgetter("start"), nodes))
    nearest: dict[Node | None, int | None] = {None: None}
    with_stack = set([node for node in nodes if node.span.raised and node in positions][:_MAX_STACKS])
    rows = []
    for node in nodes:
        parent, span = nearest[node.parent], node.span
        nearest[node] = positions.get(node, parent)
        if node not in positions:
            continue
        start_ms, duration_ms = milliseconds(node.start - origin), milliseconds(node.duration)
        segments = node.segments[:_MAX_SEGMENTS]
        row = SpanRow(
            id=span.id,
            parent=parent,
            depth=node.depth,
            name=span.name,
            service=span.service,
            kind=span.kind,
            start_ms=start_ms,
            duration_ms=duration_ms,
            self_ms=milliseconds(node.recorded_self) if node.children else duration_ms,
            critical=[(milliseconds(since - origin), milliseconds(until - origin)) for since, until in segments],
            error=span.error,
            statement=plain(span.statement, _ROW_STATEMENT) or None,
            attributes=span.attributes,
            code=_code(span.code or (span.raised.code if span.raised else None)),
            stack=(span.raised.stack or None) if span.raised and node in with_stack else None,
            own_time=_functions(span.own_time) if span.own_time else [],
            aside=asides.get(node),
        )
        rows.append(row)
    return rows


def _operations(trace: Trace) -> list[Operation]:
    groups: dict[tuple[str, str], list[Node]] = defaultdict(list)
    for (service, name, _), nodes in trace.alike.items():
        groups[trace.name if nodes[0] is trace.first and trace.is_catch_all else name, service] += nodes
    self_times = {key: sum([node.recorded_self for node in nodes]) for key, nodes in groups.items()}
    return [
        Operation(
            name=name,
            service=service,
            count=len(groups[name, service]),
            self_ms=milliseconds(self_times[name, service]),
            total_ms=milliseconds(total(groups[name, service])),
        )
        for name, service in nlargest(_GROUPS, groups, key=self_times.__getitem__)
    ]


def _functions(samples: Sequence[SampledFunction]) -> list[FunctionTime]:
    return [FunctionTime(code=Code.model_validate(one.code, from_attributes=True), ms=one.ms) for one in samples]


def _statements(queries: list[Call]) -> list[Statement]:
    groups = grouped(queries, attrgetter("action.shape", "span.service"))
    return [
        Statement(
            statement=alike[0].span.statement,
            service=alike[0].span.service,
            count=len(alike),
            total_ms=milliseconds(total(alike)),
            max_ms=milliseconds(max(map(attrgetter("duration"), alike))),
        )
        for alike in nlargest(_GROUPS, groups.values(), key=total)
    ]


def _finding(evidence: Evidence, trace: Trace, rows: dict[Node, int]) -> Finding:
    kind = KINDS[evidence.kind]
    return Finding(
        kind=evidence.kind,
        subject=evidence.subject,
        subject_is_query=evidence.is_query,
        service=evidence.nodes[0].span.service,
        count=evidence.count,
        total_ms=milliseconds(evidence.total),
        saving_ms=milliseconds(evidence.saving),
        detail=evidence.detail + _if_built(evidence),
        advice=evidence.advice or kind.advice,
        spans=sorted({rows[node] for node in evidence.nodes if node in rows}),
        code=_code(evidence.code),
        remedy=evidence.remedy,
        plan=evidence.plan,
        problem=problem_id(trace, evidence),
        unhandled=evidence.unhandled,
        gate=evidence.gate or ("always" if evidence.unhandled else kind.gate),
        loop=evidence.loop,
    )


def _if_built(evidence: Evidence) -> str:
    file = evidence.code and evidence.code.file
    if file and any(node.span.attributes.get("built_file") == file for node in evidence.nodes):
        return " The line is that of the built file, since no source map was found."
    return ""


@lru_cache(maxsize=1024)
def _code(site: CallSite | None) -> Code | None:
    return Code(file=site.file, line=site.line, function=site.function) if site else None
