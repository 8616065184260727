"""A trace for the prompt. A small model finds the slowest query in a sorted, labelled list, and not in a raw one."""

import re
from collections.abc import Iterable, Sequence

from tabmate.analysis.report import Finding, TraceSummary
from tabmate.analysis.wording import counted, duration, figure, line, query
from tabmate.problems.problem import Problem
from tabmate.stores.traces.entries import TraceEntry

_ITEMS = 3
_QUOTES = re.compile('["`]')  # around names, where each is a token


def digest(trace: TraceSummary) -> str:
    """A few hundred tokens, however large the trace is."""
    findings = map(_finding, trace.all_findings[:_ITEMS])
    queries = (
        f"{query(one.statement, 120)}: {figure(one.total_ms)} ms"
        + (f" in all, run {one.count} times, at most {figure(one.max_ms)} ms each" if one.count > 1 else "")
        for one in trace.statements[:_ITEMS]
    )
    methods = (
        f"{line(one.name, 80)} in {line(one.service, 40)}: {figure(one.self_ms)} ms"
        + (f" in all, called {one.count} times" if one.count > 1 else "")
        for one in trace.operations[:_ITEMS]
    )
    functions = [f"{line(str(one.code), 160)}: {figure(one.ms)} ms" for one in trace.functions[:_ITEMS]]
    return "\n".join(
        [
            f"Trace {line(trace.trace_id, 32)}: {line(trace.name, 80)} took {figure(trace.request_ms)} ms, "
            f"with {counted(trace.span_count, 'span')} and {counted(trace.error_count, 'error')}.",
            *_ranked("Findings, most important first", findings),
            *_ranked("Slowest queries, slowest first", queries),
            *(
                f"Slowest single query: {query(one.statement, 120)}: {figure(one.ms)} ms"
                for one in trace.slowest_queries[:1]
                if trace.statements[0].count > 1
            ),
            *_ranked("Slowest methods by their own time, slowest first", functions or methods),
            *(
                f"Slowest single span: {line(one.name, 80)} in {line(one.service, 40)}: {figure(one.self_ms)} ms"
                for one in trace.slowest_spans[:1]
                if trace.operations[0].count > 1
            ),
            *(f"Caveat: {line(caveat, 200)}" for caveat in trace.caveats[:1]),
        ]
    )


def digest_of_call(trace: TraceSummary) -> str:
    """A line, with its worst finding."""
    took = f"{line(trace.name, 80)} took {figure(trace.request_ms)} ms."
    return " ".join([took, *map(_finding, trace.findings[:1])])


def gist(trace: TraceSummary) -> str:
    """About a hundred tokens, for a model that reads slowly. Code answers its questions about findings."""
    lines = [f"The request {line(trace.name, 60)} took {duration(trace.request_ms)} in all."]
    for finding in trace.all_findings[:2]:
        is_the_slowest = any(finding.subject == one.statement for one in trace.statements[:1])
        subject = "the slowest query" if is_the_slowest else _unquoted(finding.subject)
        place = f", at {line(str(finding.code), 60)}" if finding.code else ""
        cause = f": {line(finding.detail, 100)}" if finding.is_failure else "."
        lines.append(f"Problem: {finding.title} in {subject}{place}{cause}")
    lines += [
        f"{rank} query, run {counted(one.count, 'time')} for {duration(one.total_ms)}: {_unquoted(one.statement)}"
        for rank, one in zip(("Slowest", "Next"), trace.statements, strict=False)
    ]
    lines += [f"Slowest method: {line(str(one.code), 60)}, {duration(one.ms)}" for one in trace.functions[:1]]
    lines += [f"Caveat: {line(caveat, 100)}" for caveat in trace.caveats[:1]]
    return "\n".join(lines)


def gist_of_call(trace: TraceSummary) -> str:
    problem = "".join(f", {finding.title}" for finding in trace.findings[:1])
    return f"{line(trace.name, 40)}: {duration(trace.request_ms)}{problem}"


def digest_of_runs(runs: Sequence[TraceEntry]) -> str:
    times = [run.request_ms for run in runs]
    return (
        f"{line(runs[0].route, 80)}: {counted(len(runs), 'request')}, {figure(sum(times))} ms in all, "
        f"the slowest {figure(max(times))} ms, {sum(run.failed for run in runs)} failed."
    )


def digest_of_problem(problem: Problem) -> str:
    return (
        f"In {line(problem.route, 80)}, {problem.status}, seen in {counted(problem.count, 'request')}, "
        f"{figure(problem.lost_ms)} ms at stake in all. {_finding(problem.finding)}"
    )


def _finding(finding: Finding) -> str:
    place = f" At {line(str(finding.code), 120)}." if finding.code else ""
    what = f"{finding.title} in {query(finding.subject, 120)}"
    remedy = f"{line(finding.change, 300)}. " if finding.change else ""
    return f"{what}: {line(finding.detail, 200)}{place} Fix: {remedy}{finding.advice}"


def _unquoted(statement: str) -> str:
    return query(_QUOTES.sub("", statement), 80)


def _ranked(label: str, items: Iterable[str]) -> list[str]:
    numbered = [f"{rank}. {item}" for rank, item in enumerate(items, 1)]
    return [f"{label}:", *numbered] if numbered else [f"{label.partition(',')[0]}: none."]
