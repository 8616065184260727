"""A problem as a bug report, in Markdown that a tracker shows as it is."""

from collections.abc import Sequence
from datetime import datetime

from tabmate.analysis.report import TraceReport
from tabmate.analysis.wording import duration, line
from tabmate.markdown.findings import console_link, plan, waterfall_link
from tabmate.markdown.formatting import backticks, fenced, paragraphs
from tabmate.problems.problem import Problem
from tabmate.stores.traces.entries import ListedTrace


def bug_report(problem: Problem, examples: Sequence[ListedTrace], latest: TraceReport | None, base_url: str) -> str:
    """`latest` is the report of the newest example.

    Text from traces stands only in code, since a tracker turns `@name` and `#12` in prose into mentions and links.
    """
    finding = problem.finding
    stack = stack_of(problem, latest) if latest else ""
    links = [console_link("The problem in Tabmate", base_url, f"problems/{problem.id}")]
    for example in examples:
        when, took = _time(example.entry.started_at), duration(example.entry.request_ms)
        links.append(f"{when}, {took}: {waterfall_link(example.token, base_url)}")
    report = paragraphs(
        f"# {finding.title} in {_code(problem.route)}",
        "## What happens",
        fenced(finding.detail, "text"),
        ""
        if finding.subject == problem.route
        else fenced(finding.subject, "sql" if finding.subject_is_query else "text"),
        plan(finding.plan),
        "## Steps to reproduce" if problem.steps else "",
        fenced(numbered_steps(problem), "text") if problem.steps else "",
        "## Where",
        _list(_places(problem)),
        fenced(stack, "text") if stack else "",
        "## How often",
        _list(_figures(problem)),
        "## How to fix it",
        fenced(finding.change, "text") if finding.change else "",
        finding.advice,
        "## Links",
        _list(links),
    )
    return report + "\n"


def numbered_steps(problem: Problem) -> str:
    """What a user last did before it showed, a line for each step."""
    return "\n".join(f"{number}. {line(str(step), 200)}" for number, step in enumerate(problem.steps, 1))


def label_of_route(problem: Problem) -> str:
    return "Page" if problem.is_in_a_page else "Request"


def stack_of(problem: Problem, report: TraceReport) -> str:
    """The stack trace of the problem's exception in this trace, if it has one."""
    positions = (span for finding in report.findings if finding.problem == problem.id for span in finding.spans)
    return next(filter(None, (report.spans[position].stack for position in positions)), "")


def is_about_time(problem: Problem) -> bool:
    """Whether it costs time. Fixing a failure would not save the time that its request took."""
    return problem.lost_ms > 0 and not problem.finding.is_failure


def _places(problem: Problem) -> list[str]:
    finding = problem.finding
    places = [f"{label_of_route(problem)}: {_code(problem.route)}", f"Service: {_code(finding.service)}"]
    if finding.code:
        places.insert(0, f"Code: {_code(str(finding.code))}")
    addresses = [address for address in problem.addresses[:3] if address]
    if addresses:
        places.append(f"Seen at: {', '.join(map(_code, addresses))}")
    return places


def _figures(problem: Problem) -> list[str]:
    first, last, took = _time(problem.first_seen), _time(problem.last_seen), duration(problem.request_ms)
    if problem.count == 1:
        figures = [f"Seen in 1 request, on {last}, which took {took}"]
    else:
        figures = [f"Seen in {problem.count:,} requests, first on {first} and last on {last}", f"The last took {took}"]
    if is_about_time(problem):
        each, in_all = duration(problem.lost_ms / problem.count), duration(problem.lost_ms)
        figures.append(f"Time at stake: {each} a request, and {in_all} in all. A fix may save less")
    figures.append(f"Status: {problem.status}")
    fix = problem.fix
    if fix and fix.after_ms is None:
        figures.append(f"Marked fixed on {_time(fix.at)} by {_code(fix.by or '')}")
    elif fix and fix.after_ms is not None:
        figures.append(f"Fixed on {_time(fix.at)}: from {duration(fix.before_ms)} to {duration(fix.after_ms)}")
    return figures


def _list(items: Sequence[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _code(value: str) -> str:
    value = line(value, 200) or "(unnamed)"
    if "`" not in value:
        return f"`{value}`"
    marks = backticks(value, at_least=1)
    return f"{marks} {value} {marks}"


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
