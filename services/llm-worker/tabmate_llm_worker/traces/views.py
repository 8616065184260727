"""Answers about traces, written by code: each is Markdown for the sidebar, and some have a chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tabmate.analysis.compare.two_runs import RunComparison, compare_runs
from tabmate.analysis.kinds import KINDS
from tabmate.analysis.report import TraceReport, TraceSummary
from tabmate.analysis.wording import counted, duration, figure, line, query
from tabmate.markdown.findings import explained, headline
from tabmate.markdown.formatting import block, cell, paragraphs, table, text
from tabmate_llm_worker.traces.chart import bars

_ROWS = 5


@dataclass(frozen=True)
class View:
    markdown: str
    chart: dict[str, Any] | None = None


def listing(traces: Sequence[TraceSummary]) -> View:
    def row(trace: TraceSummary) -> list[str]:
        found = ", ".join(dict.fromkeys(finding.title for finding in trace.findings))
        name = f"**{cell(line(trace.name, 60)) or '(unnamed)'}**" + (f" · {found}" if found else "")
        return [name, text(trace.trace_id[:6]), figure(trace.request_ms)]

    return View(paragraphs("Newest first:", table(["Request", "Id", "ms"], map(row, traces))))


def findings(trace: TraceSummary) -> View:
    found = [explained(finding, trace.name) for finding in (trace.findings or trace.all_findings)[:_ROWS]]
    return View(paragraphs(headline(trace), *found or ["Nothing in it stands out."], *_caveats(trace)))


def slow_methods(trace: TraceSummary) -> View:
    """The app's own functions if the probe sampled any, and else the spans."""
    if not trace.functions:
        return _slow_operations(trace)
    functions = trace.functions[:_ROWS]
    names = [line(one.code.function or one.code.file or "", 70) for one in functions]
    places = [line(str(one.code.model_copy(update={"function": None})), 120) for one in functions]
    rows = [
        [f"**{cell(name)}** {cell(place)}", figure(one.ms)]
        for name, place, one in zip(names, places, functions, strict=True)
    ]
    return View(
        paragraphs(
            f"{headline(trace)} The app's functions, by the time that no query or call covers:",
            table(["Function", "ms"], rows),
            "Its spans, by their own time:",
            table(["Span", "ms"], ([cell(line(one.name, 70)), figure(one.self_ms)] for one in trace.operations[:3])),
            *_caveats(trace),
        ),
        bars("Own time by function", [(name, one.ms) for name, one in zip(names, functions, strict=True)]),
    )


def _slow_operations(trace: TraceSummary) -> View:
    several = len({one.service for one in trace.operations}) > 1
    methods = [
        (line(one.name, 70) + (f" ({line(one.service, 30)})" if several else ""), one)
        for one in trace.operations[:_ROWS]
    ]
    longest = trace.slowest_spans[0]
    return View(
        paragraphs(
            f"{headline(trace)} Its methods, by their own time:",
            table(
                ["Method", "Calls", "ms"], ([cell(name), str(one.count), figure(one.self_ms)] for name, one in methods)
            ),
            f"The slowest single call was {text(longest.name, 70)}, with {figure(longest.self_ms)} ms."
            if methods[0][1].count > 1
            else "",
            *_caveats(trace),
        ),
        bars("Own time by method", [(name, one.self_ms) for name, one in methods]),
    )


def slow_queries(trace: TraceSummary) -> View:
    queries = trace.statements[:_ROWS]
    if not queries:
        return View(f"{headline(trace)} It recorded no queries.")
    rows = ([cell(query(one.statement, 90)), str(one.count), figure(one.total_ms)] for one in queries)
    longest = trace.slowest_queries[0]
    which = "" if longest.statement == queries[0].statement else f": {text(query(longest.statement, 90))}"
    return View(
        paragraphs(
            f"{headline(trace)} Its queries, by their time in all:",
            table(["Query", "Runs", "ms"], rows),
            f"The slowest single run took {figure(longest.ms)} ms{which or '.'}" if queries[0].count > 1 else "",
        ),
        bars("Time by query", [(query(one.statement, 50), one.total_ms) for one in queries]),
    )


def errors(trace: TraceSummary) -> View:
    found = [explained(finding, trace.name) for finding in trace.findings if finding.is_failure]
    failed = f"{counted(trace.error_count, 'span')} failed." if trace.error_count else ""
    if not found:
        failed = f"{failed} That was handled at little cost." if failed else "Nothing failed."
    return View(paragraphs(f"{headline(trace)} {failed}".rstrip(), *found[:_ROWS]))


def span(trace: TraceReport, position: int) -> View:
    row = trace.spans[position]
    children = sum(other.parent == position for other in trace.spans)
    facts = [
        ("Starts at", row.start_ms),
        ("Duration", row.duration_ms),
        ("Its own time", row.self_ms),
        ("Own time on the critical path", sum(until - since for since, until in row.critical)),
    ]
    caller = "" if row.parent is None else f", called by {text(trace.spans[row.parent].name, 80)}"
    return View(
        paragraphs(
            f"**{text(row.name, 80) or '(unnamed)'}** ran in {text(row.service, 40)}{caller}, "
            f"and has {counted(children, 'child', 'children')}.",
            "" if row.error is None else f"**It failed:** {text(row.error) or 'no message was recorded.'}",
            block(row.statement, "sql") if row.statement else "",
            f"At {text(str(row.code))}" if row.code else "",
            table(["Time", "ms"], ([name, figure(ms)] for name, ms in facts)),
            "\n".join(f"- *{text(name)}:* {cell(value)}" for name, value in row.attributes.items()),
        )
    )


def comparison(before: TraceReport, after: TraceReport) -> View:
    """A dash stands for a method that a run did not have."""
    compared = compare_runs(before, after)
    rows = [["**Request**", figure(before.request_ms), figure(after.request_ms)]]
    for one in compared.operations[:_ROWS]:
        rows.append([cell(line(one.name, 50)), *(figure(side.ms) if side else "–" for side in (one.before, one.after))])
    change = after.request_ms - before.request_ms
    other = "the run before" if before.name == after.name else text(before.name, 80)
    if compared.other_work:
        verdict = f"It did not do the same work as {other}, so the times say little. {text(compared.other_work, 300)}"
    else:
        verdict = (
            f"That is {duration(abs(change))} {'slower' if change > 0 else 'faster'} than {other}, "
            f"with {counted(after.span_count, 'span')} against {before.span_count:,}."
        )
    return View(
        paragraphs(
            f"{headline(after)} {verdict}",
            table(["ms", "Before", "After"], rows),
            *_findings_that_are("new", compared),
            *_findings_that_are("gone", compared),
        ),
        bars("Time of the request", [("Before", before.request_ms), ("After", after.request_ms)]),
    )


def _findings_that_are(change: str, compared: RunComparison) -> list[str]:
    found = [finding for finding in compared.findings if finding.change == change][:3]
    return [f"**{change.title()}:** {KINDS[one.kind].title}, in {cell(query(one.subject, 90))}" for one in found]


def _caveats(trace: TraceSummary) -> list[str]:
    return [f"*Caveat:* {text(caveat)}" for caveat in trace.caveats[:1]]
