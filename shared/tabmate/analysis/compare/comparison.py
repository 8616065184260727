"""Two recordings side by side: the suspects, each route's figures, and the problems that came and went."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from heapq import nlargest
from typing import NamedTuple, Self

from pydantic import BaseModel

from tabmate.analysis.activity.failures import has_failed
from tabmate.analysis.check.verdict import Verdict, judge
from tabmate.analysis.compare.chance import may_be_missed
from tabmate.analysis.compare.efforts import Effort, other_work, outcome_of
from tabmate.analysis.compare.suspects import Suspect, find_suspects
from tabmate.analysis.examining import by_trace
from tabmate.analysis.report import Outcome
from tabmate.analysis.runs import percentile
from tabmate.analysis.spans import Span
from tabmate.analysis.thresholds import Thresholds
from tabmate.analysis.trace import Trace, milliseconds
from tabmate.analysis.work_reading import work_of

_RUNS_ASKED = 50

Runs = dict[tuple[str, str], list[Trace]]  # by service and route


class Figures(BaseModel):
    count: int
    errors: int
    p50_ms: float
    p95_ms: float

    @classmethod
    def of(cls, traces: Sequence[Trace]) -> Self:
        times = [milliseconds(trace.request.duration) for trace in traces]
        errors = sum(has_failed(trace.first) for trace in traces)
        return cls(count=len(traces), errors=errors, p50_ms=percentile(times, 0.5), p95_ms=percentile(times, 0.95))


class RouteChange(BaseModel):
    service: str
    route: str
    before: Figures | None
    after: Figures | None
    other_work: str | None  # how its usual runs differ, apart from their time


class ChangedProblem(NamedTuple):
    verdict: Verdict
    route_in_both: bool  # if not, the other recording had no occasion to show it
    other_work: str | None  # nor had it if its runs of the route all did other work


class Comparison(NamedTuple):
    suspects: list[Suspect]
    routes: list[RouteChange]
    gone: list[ChangedProblem]
    new: list[ChangedProblem]


def compare_spans(before: Sequence[Span], after: Sequence[Span], thresholds: Thresholds) -> Comparison:
    earlier, later = _traces(before), _traces(after)
    earlier_runs, later_runs = _by_route(earlier), _by_route(later)
    earlier_problems, later_problems = _problems(before, thresholds), _problems(after, thresholds)
    return Comparison(
        suspects=find_suspects(earlier, later),
        routes=_routes(earlier_runs, later_runs),
        gone=_only_in(earlier_problems, later_problems, earlier_runs, later_runs, is_gone=True),
        new=_only_in(later_problems, earlier_problems, later_runs, earlier_runs, is_gone=False),
    )


def _traces(spans: Sequence[Span]) -> list[Trace]:
    return [Trace(own) for own in by_trace(spans).values()]


def _by_route(traces: list[Trace]) -> Runs:
    runs = defaultdict(list)
    for trace in traces:
        runs[trace.first.span.service, trace.route].append(trace)
    return dict(runs)


def _routes(earlier: Runs, later: Runs) -> list[RouteChange]:
    """By the growth of the median, and last those that ran in only one recording."""
    before, after = ({route: Figures.of(own) for route, own in runs.items()} for runs in (earlier, later))
    both = sorted(before.keys() & after.keys(), key=lambda one: (before[one].p50_ms - after[one].p50_ms, one))
    differences = {route: other_work(_usual(earlier[route]), _usual(later[route])) for route in both}
    return [
        RouteChange(
            service=route[0],
            route=route[1],
            before=before.get(route),
            after=after.get(route),
            other_work=differences.get(route) or None,
        )
        for route in [*both, *sorted(before.keys() ^ after.keys())]
    ]


def _usual(runs: list[Trace]) -> Effort:
    """Of the runs with the commonest outcome, the one whose time is the median."""
    [(outcome, _)] = Counter(map(outcome_of, runs)).most_common(1)
    alike = sorted(_ending_in(outcome, runs), key=lambda trace: trace.request.duration)
    return _effort(alike[(len(alike) - 1) // 2])


def _effort(trace: Trace) -> Effort:
    return Effort(outcome_of(trace), milliseconds(trace.request.duration), trace.first.span.status, work_of(trace))


def _ending_in(outcome: Outcome, runs: list[Trace]) -> list[Trace]:
    return [trace for trace in runs if outcome_of(trace) == outcome]


def _problems(spans: Sequence[Span], thresholds: Thresholds) -> dict[str, Verdict]:
    return {verdict.id: verdict for verdict in judge(spans, thresholds, fail_on_timed=True)}


def _only_in(
    problems: dict[str, Verdict], others: dict[str, Verdict], runs: Runs, other_runs: Runs, *, is_gone: bool
) -> list[ChangedProblem]:
    """The problems that the other recording lacks, without timed ones so rare that it may lack them by chance."""
    changed = []
    for problem in problems.values():
        _, run = max(problem.occurrences, key=lambda one: one[0].count)
        own, occasions = runs[run.service, run.route], other_runs.get((run.service, run.route), [])
        share = min(1, len(problem.occurrences) / len(own))
        is_chance = problem.timed and bool(occasions) and may_be_missed(share, len(occasions))
        if problem.id not in others and not is_chance:
            difference = _other_work(problem, Effort.of_run(run), occasions, is_gone=is_gone) if occasions else None
            changed.append(ChangedProblem(problem, route_in_both=bool(occasions), other_work=difference))
    return changed


def _other_work(problem: Verdict, shown: Effort, occasions: list[Trace], *, is_gone: bool) -> str | None:
    """None if one of the other recording's runs could have shown the problem. Any that is answered lacks a failure."""
    if problem.worst.is_failure and _ending_in("answered", occasions):
        return None
    alike = _ending_in(shown.outcome, occasions) or occasions[:1]
    efforts = map(_effort, nlargest(_RUNS_ASKED, alike, key=lambda trace: trace.request.duration))
    differences = [other_work(shown, other) if is_gone else other_work(other, shown) for other in efforts]
    return differences[0] if all(differences) else None
