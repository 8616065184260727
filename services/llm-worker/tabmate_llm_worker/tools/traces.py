"""The session's traces. Code writes what the user sees, so every figure is exact whatever the model."""

from typing import Annotated, Literal

from tabmate import Context
from tabmate.errors import NotFound
from tabmate.jobs.events import Chart, Event, Text
from tabmate.markdown.findings import waterfall_link
from tabmate.markdown.formatting import MAY_BREAK, line, paragraphs
from tabmate.stores.sessions import Sessions
from tabmate.stores.traces.report import TraceReport
from tabmate.stores.traces.store import StoredTrace, TraceStore
from tabmate_llm_worker.tools.functions import as_tool
from tabmate_llm_worker.tools.outcomes import Outcome, Shown
from tabmate_llm_worker.tools.tool import Tool
from tabmate_llm_worker.traces import views

_LISTED = 10
_VIEWS = {
    "findings": views.findings,
    "slow_methods": views.slow_methods,
    "slow_queries": views.slow_queries,
    "errors": views.errors,
}
_NO_TRACES = (
    "There is no trace in this session yet. Load a page of your app, then ask again. "
    "If none comes, point the app's OpenTelemetry exporter at Tabmate's `/v1/traces`."
)
_ONE_TRACE = "There is only one trace so far. Make the request again, and I can compare the two."


def trace_tool(store: TraceStore, sessions: Sessions) -> Tool:
    async def traces(
        context: Context,
        show: Literal["list", "findings", "slow_methods", "slow_queries", "errors", "span", "comparison"],
        trace: Annotated[str, "Its id or request. Omit for the latest."] = "",
        span: Annotated[str, "For span: its name or id."] = "",
        before: Annotated[str, "For comparison: the other trace. Omit for the run before."] = "",
    ) -> Outcome:
        """Show the user a table about their app's recorded requests."""
        session = await sessions.find(context.session) if context.session else None
        recent = await store.load(await store.of_session(context.user, session.id)) if session else []
        if not (session and recent):
            return _shown(views.View(_NO_TRACES))
        if show == "list":
            return _shown(views.listing([one.summary for one in recent[:_LISTED]]))

        chosen, position = _named(trace, recent), None
        if show == "comparison":
            if not (others := [one for one in recent if one is not chosen]):
                return _shown(views.View(_ONE_TRACE))
            other = _named(before, others) if before else _run_before(chosen, recent)
            newer, older = sorted([chosen, other], key=recent.index)
            chosen, view = newer, views.comparison(older.summary, newer.summary)
        elif show == "span":
            if not (report := await store.report(chosen.token)):
                raise NotFound("That trace has expired.")
            position = _position(span, report)
            view = views.span(report, position)
        else:
            view = _VIEWS[show](chosen.summary)
        return _shown(view, waterfall_link(chosen.token, session.base_url, position))

    return as_tool(traces)


def _shown(view: views.View, link: str = "") -> Outcome:
    shown: list[Event] = [Text(text=paragraphs(view.markdown, link), block=True)]
    if view.chart:
        shown.append(Chart(options=view.chart))
    return Shown(f"The user now sees this, so do not repeat it:\n\n{view.markdown.replace(MAY_BREAK, '')}", shown)


def _named(typed: str, traces: list[StoredTrace]) -> StoredTrace:
    """The newest with this id or request. Models write "last" as readily as they leave the name out."""
    name = typed.strip().casefold()
    if name.removesuffix(" trace") in ("", "last", "latest", "current"):
        return traces[0]
    matches = [
        *(one for one in traces if one.summary.trace_id.casefold() == name),
        *(one for one in traces if name in (request := one.summary.name.casefold(), *request.split())),
        *(one for one in traces if one.summary.trace_id.casefold().startswith(name)),
        *(one for one in traces if name in one.summary.name.casefold()),
    ]
    if not matches:
        known = ", ".join(f"{one.summary.trace_id[:32]} ({line(one.summary.name, 60)})" for one in traces[:5])
        raise NotFound(f"There is no trace {line(typed, 60)}. The newest are: {known}.")
    return matches[0]


def _run_before(trace: StoredTrace, recent: list[StoredTrace]) -> StoredTrace:
    """The nearest run of the same request, or failing that of any, and an older one rather than a newer."""
    at = recent.index(trace)
    return min([*recent[at + 1 :], *reversed(recent[:at])], key=lambda one: one.summary.name != trace.summary.name)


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
