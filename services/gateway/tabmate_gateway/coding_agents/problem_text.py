"""Problems for a coding agent. Only our own words stand outside `as_data`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby

from tabmate.analysis.report import Code, Finding, TraceReport
from tabmate.analysis.wording import counted, duration, line, query
from tabmate.markdown.formatting import paragraphs
from tabmate.problems.problem import Problem
from tabmate.problems.proof import waiting_for
from tabmate.stores.traces.entries import ListedTrace
from tabmate_gateway.coding_agents.marking import as_data
from tabmate_gateway.surfaces.bug_report import is_about_time, label_of_route, numbered_steps, stack_of

_PAGE = 10
_STACK_LENGTH, _STACK_LINE_LENGTH = 1800, 400
_NO_TRACES = "No problems are known. Run the app with `tabmate trace -- COMMAND`, and make some requests of it."
_CAN_BE_PROVED = "`tabmate fix -- TEST COMMAND` prints the changes that it can write and prove, as a diff."
_NO_LINE = "The trace names no line of code. An app that runs under `tabmate trace` records it."
_IN_A_PAGE = "It was seen in a browser. To prove a fix, reload the page in one, and repeat the last step three times."
_NO_MAINTAINER = "You see only your own traces. To see the team's, this user or API key must be in MAINTAINERS."


def none_known(is_maintainer: bool) -> str:
    return paragraphs(_NO_TRACES, "" if is_maintainer else _NO_MAINTAINER)


def listing(problems: Sequence[Problem], offset: int, left_out: int) -> str:
    """`left_out` is how many did not have the status or the words that were asked for."""
    page = problems[offset : offset + _PAGE]
    rest = len(problems) - offset - len(page)
    return paragraphs(
        f"{counted(len(problems), 'problem')}: failures first, then by the time at stake.",
        as_data(map(_item, page)) if page else "",
        f"There are none from offset={offset} on." if problems and not page else "",
        f"For {rest} more, pass offset={offset + _PAGE}." if rest > 0 else "",
        f"{counted(left_out, 'other')} did not match. For every one, pass status=all and no query." if left_out else "",
    )


def in_full(problem: Problem, examples: Sequence[ListedTrace], latest: TraceReport | None, base_url: str) -> str:
    finding = problem.finding
    stack = stack_of(problem, latest) if latest else ""
    label = "Statement" if finding.subject_is_query else "Subject"
    recorded = [
        f"{label_of_route(problem)}: {_request(problem)}",
        _addresses(problem),
        f"Code: {line(str(finding.code), 300)}" if finding.code else "",
        f"Service: {line(finding.service, 60)}",
        f"{label}: {finding.subject}" if finding.subject != problem.route else "",
        f"Detail: {line(finding.detail, 600)}",
        *remedy_and_plan(finding),
        f"Steps before it:\n{numbered_steps(problem)}" if problem.steps else "",
        f"Stack trace:\n{_shortened(stack, finding.code)}" if stack else "",
        f"Traces, for get_trace: {', '.join(example.entry.id for example in examples)}" if examples else "",
    ]
    return paragraphs(
        f"{finding.title} ({finding.kind}), id {problem.id}, {problem.status}. {_cost(problem)} "
        f"It was last seen {_ago(problem.last_seen)}, in a request that took {duration(problem.request_ms)}.",
        as_data(recorded),
        "" if finding.code or problem.is_in_a_page else _NO_LINE,
        f"Advice: {finding.advice}",
        _CAN_BE_PROVED if finding.kind == "n_plus_one" and finding.change and not problem.is_in_a_page else "",
        _IN_A_PAGE if problem.is_in_a_page else "",
        f"In the console: {base_url}#/problems/{problem.id}",
    )


def remedy_and_plan(finding: Finding) -> list[str]:
    subject = finding.remedy and finding.remedy.subject
    return [
        f"To fix: {subject}" if subject and not finding.change else "",
        f"Remedy{f' for {subject}' if subject else ''}: {finding.change}" if finding.change else "",
        f"Plan:\n{finding.plan}" if finding.plan else "",
    ]


def fix_status(problem: Problem, latest: ListedTrace | None) -> str:
    """`latest` is the newest run of its request without it, if there has been one since it was last seen."""
    marked_by = f"Marked by: {line(problem.fix.by, 80)}" if problem.fix and problem.fix.by else ""
    recorded = [
        f"{label_of_route(problem)}: {_request(problem)}",
        _addresses(problem),
        _run(latest) if latest else "",
        marked_by,
    ]
    return paragraphs(_verdict(problem), as_data(recorded))


def _verdict(problem: Problem) -> str:
    fix = problem.fix
    if fix and fix.after_ms is not None:
        return (
            f"Fixed. After a change the request ran {fix.clean_runs} times without the problem, "
            f"and went from {duration(fix.before_ms)} to {duration(fix.after_ms)}."
        )
    if fix:
        return f"Marked fixed by a person {_ago(fix.at)}, and not seen since. No run has proved it."
    if problem.clean_ms or problem.lacking:
        return f"Not proved yet. Waiting for: {waiting_for(problem)}"
    return f"Still open: its latest run, {_ago(problem.last_seen)}, showed it. Waiting for: {waiting_for(problem)}"


def _run(trace: ListedTrace) -> str:
    entry = trace.entry
    status = f", status {entry.status}" if entry.status else ""
    others = f" Other problems in it: {', '.join(entry.problems[:10])}." if entry.problems else ""
    return f"Latest run: trace {entry.id}, {line(entry.path, 120)}{status}, {duration(entry.request_ms)}.{others}"


def _item(problem: Problem) -> str:
    finding = problem.finding
    lines = [
        f"- id {problem.id}, {problem.status}: {finding.title} in {_request(problem)}. {_cost(problem)}",
        f"At {line(str(finding.code), 120)}" if finding.code else "",
        line(finding.change, 200),
        query(finding.subject, 120) if finding.subject != problem.route else "",
    ]
    return "\n  ".join(filter(None, lines))


def _request(problem: Problem) -> str:
    return f"{line(problem.route, 100)} of {line(problem.request_service, 40)}"


def _addresses(problem: Problem) -> str:
    addresses = [line(address, 120) for address in problem.addresses[:3] if address]
    return f"Seen at: {', '.join(addresses)}" if addresses else ""


def _cost(problem: Problem) -> str:
    seen = f"Seen in {counted(problem.count, 'request')}"
    if not is_about_time(problem):
        return f"{seen}."
    return f"{seen}, at a cost of up to {duration(problem.lost_ms / problem.count)} a request."


def _shortened(stack: str, code: Code | None) -> str:
    """Whole lines: those of the problem's own file, and then from both ends, since languages differ in their order."""
    lines = stack.splitlines()
    file = code.file if code and code.file else None

    def rank(position: int) -> tuple[bool, int]:
        from_an_end = min(position, len(lines) - 1 - position)
        is_needed = from_an_end == 0 or (file is not None and file in lines[position])
        return not is_needed, from_an_end

    kept, room = {}, _STACK_LENGTH
    for position in sorted(range(len(lines)), key=rank):
        text = lines[position][:_STACK_LINE_LENGTH]
        room -= len(text) + 1
        if room < 0:
            break
        kept[position] = text
    runs = groupby(range(len(lines)), key=kept.__contains__)
    return "\n".join("\n".join(map(kept.__getitem__, run)) if is_kept else "  …" for is_kept, run in runs)


def _ago(moment: datetime) -> str:
    seconds = max(0, round((datetime.now(UTC) - moment).total_seconds()))
    return f"{seconds} s ago" if seconds < 600 else f"on {moment:%Y-%m-%d at %H:%M} UTC"
