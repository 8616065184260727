"""Two recordings side by side: the suspects, each route's figures, and the problems that came and went."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Self

from pydantic import BaseModel

from tabmate.analysis.activity.failures import has_failed
from tabmate.analysis.check.verdict import Verdict, judge
from tabmate.analysis.compare.chance import may_be_missed
from tabmate.analysis.compare.operations import Route, route_of
from tabmate.analysis.compare.suspects import Suspect, find_suspects
from tabmate.analysis.examining import by_trace
from tabmate.analysis.runs import percentile
from tabmate.analysis.spans import Span
from tabmate.analysis.thresholds import Thresholds
from tabmate.analysis.trace import Trace, milliseconds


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


class ChangedProblem(NamedTuple):
    verdict: Verdict
    route_in_both: bool  # if not, the other recording had no occasion to show it


class Comparison(NamedTuple):
    suspects: list[Suspect]
    routes: list[RouteChange]
    gone: list[ChangedProblem]
    new: list[ChangedProblem]


def compare_spans(before: Sequence[Span], after: Sequence[Span], thresholds: Thresholds) -> Comparison:
    earlier, later = _traces(before), _traces(after)
    earlier_runs = Counter(trace.route for trace in earlier)
    later_runs = Counter(trace.route for trace in later)
    earlier_problems, later_problems = _problems(before, thresholds), _problems(after, thresholds)
    return Comparison(
        suspects=find_suspects(earlier, later),
        routes=_routes(earlier, later),
        gone=_only_in(earlier_problems, later_problems, earlier_runs, later_runs),
        new=_only_in(later_problems, earlier_problems, later_runs, earlier_runs),
    )


def _traces(spans: Sequence[Span]) -> list[Trace]:
    return [Trace(own) for own in by_trace(spans).values()]


def _routes(earlier: list[Trace], later: list[Trace]) -> list[RouteChange]:
    """By the growth of the median, and last those that ran in only one recording."""
    before, after = _figures(earlier), _figures(later)
    both = sorted(before.keys() & after.keys(), key=lambda one: (before[one].p50_ms - after[one].p50_ms, one))
    return [
        RouteChange(service=route.service, route=route.name, before=before.get(route), after=after.get(route))
        for route in [*both, *sorted(before.keys() ^ after.keys())]
    ]


def _figures(traces: list[Trace]) -> dict[Route, Figures]:
    routes = defaultdict(list)
    for trace in traces:
        routes[route_of(trace)].append(trace)
    return {route: Figures.of(own) for route, own in routes.items()}


def _problems(spans: Sequence[Span], thresholds: Thresholds) -> dict[str, Verdict]:
    return {verdict.id: verdict for verdict in judge(spans, thresholds, accepted=(), fail_on_timed=True)}


def _only_in(
    problems: dict[str, Verdict], others: dict[str, Verdict], runs: Counter[str], other_runs: Counter[str]
) -> list[ChangedProblem]:
    """The problems that the other recording lacks, without timed ones so rare that it may lack them by chance."""
    changed = []
    for problem in problems.values():
        occasions = other_runs[problem.route]
        share = min(1, len(problem.occurrences) / runs[problem.route])
        is_chance = problem.timed and occasions > 0 and may_be_missed(share, occasions)
        if problem.id not in others and not is_chance:
            changed.append(ChangedProblem(problem, route_in_both=occasions > 0))
    return changed
