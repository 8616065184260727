"""What the new problems of a run need, and the changes that might give it."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from tabmate.analysis.activity.calls import Call
from tabmate.analysis.call_sites import CallSite
from tabmate.analysis.examining import by_trace, examine
from tabmate.analysis.fingerprint import problem_id
from tabmate.analysis.fix.changes import Change, Workspace
from tabmate.analysis.fix.sources import Unwritable
from tabmate.analysis.fix.trials import Key, Load, Trial, loads_of
from tabmate.analysis.remedies.javascript import is_of_node
from tabmate.analysis.remedies.loading import is_loadable
from tabmate.analysis.remedies.loops import by_result
from tabmate.analysis.row_loops import RowLoop
from tabmate.analysis.thresholds import Thresholds


@dataclass(eq=False)
class Need:
    """The relations that are loaded for each row of one query."""

    subject: str
    loads: set[Load]
    changes: list[Change]  # still to try, the best first
    problems: set[str] = field(default_factory=set)
    requests: dict[Key, str] = field(default_factory=dict)  # that showed it, each with its route
    refusals: list[str] = field(default_factory=list)  # why each change so far was left out


def needs_of(trial: Trial, problems: Container[str], thresholds: Thresholds, workspace: Workspace) -> list[Need]:
    needs: dict[object, Need] = {}
    for problem, route, calls in _loops(trial, thresholds):
        for of_result in by_result(calls) if problem in problems else ():
            loops = [loop for loop in of_result if is_loadable(loop) or is_of_node(loop)]
            if not loops:
                continue
            key = frozenset((loop.how, loop.step, loop.places) for loop in loops)
            if key not in needs:
                needs[key] = _need(loops, calls, workspace)
            need = needs[key]
            need.problems.add(problem)
            exchanges = (trial.of_query.get(call.span.id) for call in calls)
            need.requests |= {exchange.key: route for exchange in exchanges if exchange}
    for need in needs.values():
        if not need.requests and need.changes:
            need.changes, need.refusals = [], ["Tabmate cannot read this framework's responses, to compare them"]
    return list(needs.values())


def _loops(trial: Trial, thresholds: Thresholds) -> Iterator[tuple[str, str, list[Call]]]:
    for spans in by_trace(trial.spans).values():
        if any(span.row_loop for span in spans):
            [examined] = examine(spans, thresholds)
            trace = examined.trace
            for evidence in examined.found:
                calls = dict.fromkeys(filter(None, map(trace.call_of, evidence.nodes)))
                yield problem_id(trace, evidence), trace.route, list(calls)


def _need(loops: list[RowLoop], calls: list[Call], workspace: Workspace) -> Need:
    if loops[0].orm not in ("django", "sqlalchemy"):
        subject = ", ".join(dict.fromkeys(str(loop.step or "a query for each row") for loop in loops))
        return Need(subject, set(), [], refusals=["Tabmate changes only Python source, so make this change by hand"])
    counts = [loop for loop in loops if loop.how == "count"]
    counted_at = dict.fromkeys(call.span.code or CallSite() for call in calls if call.span.row_loop in counts)
    subject = ", ".join(dict.fromkeys(str(loop.step) for loop in loops))
    loads = {load for loop in loops for load in loads_of(loop)}
    try:
        return Need(subject, loads, workspace.changes_for(loops, list(counted_at)))
    except Unwritable as error:
        return Need(subject, loads, [], refusals=[str(error)])
