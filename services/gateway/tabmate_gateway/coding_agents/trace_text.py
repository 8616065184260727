"""A trace for a coding agent, of a bounded size however many spans it has."""

from dataclasses import dataclass

from tabmate.analysis.report import Finding, SpanRow, TraceReport
from tabmate.analysis.wording import counted, duration, line, query
from tabmate.markdown.formatting import paragraphs
from tabmate.stores.traces.entries import ListedTrace
from tabmate_gateway.coding_agents.marking import as_data
from tabmate_gateway.coding_agents.problem_text import remedy_and_plan

_FINDINGS = 4
_FUNCTIONS = 3
_ROWS = 15
_DEEPEST_INDENT = 8
_ROOM_FOR_STATEMENTS = 8000


@dataclass(eq=False)
class _Row:
    """The spans that do the same thing beneath the same row, such as the queries of a loop."""

    first: SpanRow
    parent: "_Row | None"
    position: tuple[int, ...]  # sorts a row after its parent, and before its parent's next sibling
    count: int = 0
    total_ms: float = 0
    self_ms: float = 0
    error: str | None = None


def in_full(trace: ListedTrace, report: TraceReport, base_url: str) -> str:
    housekeeping = _housekeeping(report)
    rows = _fold(report.spans, housekeeping)
    shown = _most_telling(rows)
    statements = _statements(shown, report)
    housekeeping_ms = sum(report.spans[position].duration_ms for position in housekeeping)
    recorded = [
        f"Trace {trace.entry.id}: {line(report.name, 100)} of {line(report.service, 40)}",
        f"Findings ({len(report.all_findings)}), the worst first:" if report.all_findings else "No findings.",
        *map(_finding, report.all_findings[:_FINDINGS]),
        "Slowest functions, in time that no span covers:" if report.functions else "",
        *(f"- {line(str(one.code), 120)}: {duration(one.ms)}" for one in report.functions[:_FUNCTIONS]),
        "Spans, with repeats folded:",
        *(_row(row, statements.get(row)) for row in shown),
        f"({counted(len(rows) - len(shown), 'shorter row')} left out)" if len(rows) > len(shown) else "",
        f"(The driver's own commands are left out: {duration(housekeeping_ms)} in all)" if housekeeping else "",
        *(f"Caveat: {line(caveat, 200)}" for caveat in report.caveats[:2]),
    ]
    return paragraphs(
        f"The {'action' if report.action else 'request'} took {duration(report.request_ms)}, "
        f"with {counted(report.span_count, 'span')} and {counted(report.error_count, 'error')}.",
        as_data(recorded),
        f"The waterfall, for a person: {base_url}waterfalls/{trace.token}",
    )


def _finding(finding: Finding) -> str:
    place = f" At {line(str(finding.code), 120)}" if finding.code else ""
    said = f"- {finding.title}, problem {finding.problem or 'unknown'}: {line(finding.detail, 200)}{place}"
    return "\n".join(filter(None, [said, *remedy_and_plan(finding)])).replace("\n", "\n  ")


def _housekeeping(report: TraceReport) -> set[int]:
    """Such as `BEGIN`, unless it failed or a finding is about it."""
    found = {position for one in report.all_findings if one.kind == "slow_query" for position in one.spans}
    own = {
        position for position, span in enumerate(report.spans) if span.aside == "housekeeping" and span.error is None
    }
    return {position for position in own - found if report.spans[position].parent is not None}


def _statements(rows: list[_Row], report: TraceReport) -> dict[_Row, str]:
    """Whole, the costliest first, until the room is used up. A span's row holds only the start of a long one."""
    whole = [one.subject for one in report.all_findings] + [one.statement for one in report.statements]
    statements, room = {}, _ROOM_FOR_STATEMENTS
    for row in sorted(rows, key=lambda row: -row.total_ms):
        if statement := row.first.statement:
            if statement.endswith("…"):
                statement = next((one for one in whole if one.startswith(statement[:-1])), statement)
            statements[row] = statement if len(statement) <= room else query(statement, 100)
            room -= len(statements[row])
    return statements


def _fold(spans: list[SpanRow], left_out: set[int]) -> list[_Row]:
    rows: dict[tuple[object, ...], _Row] = {}
    row_of_span: list[_Row] = []
    for position, span in enumerate(spans):
        parent = None if span.parent is None else row_of_span[span.parent]
        if parent and (span.aside == "copy" or position in left_out):
            parent.self_ms += span.self_ms if parent.first.statement else 0
            row_of_span.append(parent)
            continue
        key = parent, span.service, span.name, span.statement, span.code
        if key not in rows:
            above = parent.position[:_ROWS] if parent else ()
            rows[key] = _Row(span, parent, (*above, len(rows)))
        row = rows[key]
        row.count += 1
        row.total_ms += span.duration_ms
        row.self_ms += span.self_ms
        if row.error is None:
            row.error = span.error
        row_of_span.append(row)
    return list(rows.values())


def _most_telling(rows: list[_Row]) -> list[_Row]:
    """The request, then what failed, then what took the most time itself."""
    ranked = sorted(rows, key=lambda row: (row is not rows[0], row.error is None, -row.self_ms))
    return sorted(ranked[:_ROWS], key=lambda row: row.position)


def _row(row: _Row, statement: str | None) -> str:
    span = row.first
    what = statement or line(span.name, 80)
    is_in_another_service = row.parent is not None and row.parent.first.service != span.service
    parts = [
        f"{row.count} × {what}" if row.count > 1 else what,
        f"in {line(span.service, 30)}" if is_in_another_service else "",
        duration(row.total_ms),
        f"{duration(row.self_ms)} of it its own" if row.self_ms < 0.99 * row.total_ms else "",
        f"at {line(str(span.code), 80)}" if span.code else "",
        "" if row.error is None else f"failed: {line(row.error, 60) or 'no message'}",
    ]
    return "  " * min(span.depth, _DEEPEST_INDENT) + "- " + ", ".join(filter(None, parts))
