"""Traces and problems. Code writes what the user sees, so every figure is exact whatever the model."""

from collections.abc import Sequence
from typing import Annotated, Literal

from tabmate.analysis.report import TraceReport
from tabmate.analysis.wording import counted, line
from tabmate.errors import Forbidden, NotFound
from tabmate.jobs.events import Chart, Event, Text
from tabmate.jobs.questions import Question
from tabmate.markdown.findings import waterfall_link
from tabmate.markdown.formatting import MAY_BREAK, paragraphs, text
from tabmate.problems.problem import Problem
from tabmate.stores.traces.entries import ListedTrace, StoredTrace
from tabmate_llm_worker.tools.context import current_question
from tabmate_llm_worker.tools.functions import READ_ONLY, as_tool
from tabmate_llm_worker.tools.outcomes import Outcome, Shown
from tabmate_llm_worker.tools.tool import Tool
from tabmate_llm_worker.traces import problem_views, views
from tabmate_llm_worker.traces.combining import combined
from tabmate_llm_worker.traces.lookup import FROM_ELSEWHERE, NO_TRACES, TraceLookup, viewer_of

Show = Literal["list", "findings", "slow_methods", "slow_queries", "errors", "span", "comparison", "problems"]

_LISTED = 10
_EXPIRED = "That trace has expired."


def trace_tool(lookup: TraceLookup) -> Tool:
    async def traces(
        show: Show,
        trace: Annotated[str, "Its id or request. Omit for the current page."] = "",
        span: Annotated[str, "For span: its name or id."] = "",
        before: Annotated[str, "For comparison: the other trace. Omit for the run before."] = "",
        problem: Annotated[str, "For problems: an id, or words to search for. Omit for all."] = "",
    ) -> Outcome:
        """Show the user a table about their app's recorded requests, or about its known problems."""
        question = current_question.get()
        base_url = await lookup.base_url(question)
        if show == "problems":
            return _shown(await _problems(lookup, question, problem or trace, base_url))
        reachable = await lookup.reachable(question)
        if not reachable:
            return _shown(views.View(NO_TRACES))
        if show == "list":
            return _shown(views.listing([one.summary for one in await lookup.traces.load(reachable[:_LISTED])]))

        chosen = await lookup.current(question) if _means_the_latest(trace) else [_named(trace, reachable)]
        note = "" if chosen else FROM_ELSEWHERE
        chosen = chosen or reachable[:1]
        if show == "comparison":
            return await _comparison(lookup, chosen[0], before, reachable, base_url)
        if show == "span":
            report = await lookup.traces.report(chosen[0].token)
            if not report:
                raise NotFound(_EXPIRED)
            position = _position(span, report)
            return _shown(views.span(report, position), waterfall_link(chosen[0].token, base_url, position), note)
        loaded = await _load(lookup, chosen)
        if show in ("findings", "errors"):
            return _shown(_findings(show, loaded, base_url), note=note)
        table = views.slow_methods if show == "slow_methods" else views.slow_queries
        ending = paragraphs(_with_calls(loaded[1:]), waterfall_link(loaded[0].token, base_url))
        return _shown(table(combined([one.summary for one in loaded])), ending, note)

    return as_tool(traces, READ_ONLY)


def _shown(view: views.View, ending: str = "", note: str = "") -> Outcome:
    shown: list[Event] = [Text(text=paragraphs(note, view.markdown, ending), block=True)]
    if view.chart:
        shown.append(Chart(options=view.chart))
    return Shown(f"The user now sees this, so do not repeat it:\n\n{view.markdown.replace(MAY_BREAK, '')}", shown)


async def _load(lookup: TraceLookup, traces: Sequence[ListedTrace]) -> list[StoredTrace]:
    loaded = await lookup.traces.load(traces)
    if len(loaded) < len(traces):
        raise NotFound(_EXPIRED)
    return loaded


def _findings(show: Literal["findings", "errors"], traces: Sequence[StoredTrace], base_url: str) -> views.View:
    """Of the page, and of those of its calls that have any."""
    page, *calls = traces
    if show == "errors":
        view, calls = views.errors, [call for call in calls if call.summary.error_count]
    else:
        view, calls = views.findings, [call for call in calls if call.summary.findings]
    parts = (paragraphs(view(one.summary).markdown, waterfall_link(one.token, base_url)) for one in (page, *calls))
    return views.View(paragraphs(*parts))


def _with_calls(calls: Sequence[StoredTrace]) -> str:
    names = ", ".join(text(call.summary.name, 60) for call in calls)
    return f"This includes {counted(len(calls), 'call')} that the page made: {names}." if calls else ""


async def _comparison(
    lookup: TraceLookup, chosen: ListedTrace, before: str, reachable: Sequence[ListedTrace], base_url: str
) -> Outcome:
    name = text(chosen.entry.name, 80)
    others = [one for one in reachable if one.entry.id != chosen.entry.id]
    runs = [one for one in others if one.entry.route_key == chosen.entry.route_key]
    if not runs:
        return _shown(views.View(f"There is no earlier run of {name}. Make the request again, and I can compare."))
    other = _nearest_run(chosen, runs) if _means_the_latest(before) else _named(before, [*runs, *others])
    if other not in runs:
        return _shown(views.View(f"{name} and {text(other.entry.name, 80)} are not runs of the same request."))
    older, newer = sorted([chosen, other], key=lambda one: one.position)
    earlier, later = await lookup.traces.report(older.token), await lookup.traces.report(newer.token)
    if not (earlier and later):
        raise NotFound(_EXPIRED)
    return _shown(views.comparison(earlier, later), waterfall_link(newer.token, base_url))


def _nearest_run(trace: ListedTrace, runs: Sequence[ListedTrace]) -> ListedTrace:
    """An older one rather than a newer, and of the very same path if there is one."""

    def distance(run: ListedTrace) -> tuple[bool, bool, int]:
        return run.position > trace.position, run.entry.path != trace.entry.path, abs(run.position - trace.position)

    return min(runs, key=distance)


async def _problems(lookup: TraceLookup, question: Question, search: str, base_url: str) -> views.View:
    viewer = viewer_of(question)
    if not viewer:
        raise Forbidden("This API key lacks the scope 'problems'.")
    problems = await lookup.problems.visible(viewer)
    words = search.casefold().split()
    matching = [problem for problem in problems if all(word in _searchable(problem) for word in words)]
    if problems and not matching:
        raise NotFound(f"No problem matches {line(search, 60)}. Leave it out to see them all.")
    if words and len(matching) == 1:
        examples = await lookup.traces.examples_of(matching[0], viewer)
        return problem_views.one(matching[0], examples, base_url)
    return problem_views.listing(matching, base_url)


def _searchable(problem: Problem) -> str:
    return f"{problem.searchable} {problem.status}".casefold()


def _means_the_latest(typed: str) -> bool:
    """Models write "last" as readily as they leave the name out."""
    name = typed.strip().casefold().removesuffix(" trace").removesuffix(" page").removesuffix(" run")
    return name in ("", "last", "latest", "current", "this", "previous")


def _named(typed: str, traces: Sequence[ListedTrace]) -> ListedTrace:
    """The first with this id or request."""
    name = typed.strip().casefold()
    matches = [
        *(one for one in traces if one.entry.trace_id.casefold() == name),
        *(one for one in traces if name in _request_names(one)),
        *(one for one in traces if one.entry.trace_id.casefold().startswith(name)),
        *(one for one in traces if name in one.entry.name.casefold()),
    ]
    if not matches:
        known = ", ".join(f"{one.entry.trace_id[:32]} ({line(one.entry.name, 60)})" for one in traces[:5])
        raise NotFound(f"There is no trace {line(typed, 60)}. The newest are: {known}.")
    return matches[0]


def _request_names(trace: ListedTrace) -> list[str]:
    request = trace.entry.name.casefold()
    return [request, *request.split(), trace.entry.path.casefold()]


def _position(typed: str, report: TraceReport) -> int:
    """The span with this id, else the slowest of this name, else the slowest that mentions it."""
    name = " ".join(typed.split()).casefold()
    matches = [
        (row.id.casefold() == name, row.name.casefold() == name, row.self_ms, -position)
        for position, row in enumerate(report.spans)
        if row.id.casefold() == name or name in f"{row.name} {row.statement or ''}".casefold()
    ]
    if not matches:
        known = ", ".join(line(one.name, 60) for one in report.operations[:5])
        raise NotFound(f"This trace has no span {line(typed, 60)}. The slowest are: {known}.")
    return -max(matches)[-1]
