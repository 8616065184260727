"""Two recordings side by side: the suspects, each route's figures, and the problems that came and went."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, Field

from tabmate.analysis.activity.failures import has_failed
from tabmate.analysis.examining import by_trace
from tabmate.analysis.spans import Span
from tabmate.analysis.thresholds import Thresholds
from tabmate.analysis.trace import Trace, milliseconds
from tabmate.stores.routes import RouteFigures
from tabmate_cli.check.verdict import CheckedProblem, judge
from tabmate_cli.compare.chance import may_be_missed
from tabmate_cli.compare.operations import Route, route_of
from tabmate_cli.compare.suspects import Suspect, find_suspects


class Figures(BaseModel):
    count: int
    errors: int
    p50_ms: float
    p95_ms: float

    @classmethod
    def of(cls, route: RouteFigures) -> Self:
        return cls(count=route.count, errors=route.errors, p50_ms=route.percentile(0.5), p95_ms=route.percentile(0.95))


class RouteChange(BaseModel):
    service: str
    route: str
    before: Figures | None
    after: Figures | None


class ChangedProblem(CheckedProblem):
    route_in_both: bool = Field(description="If not, the other recording had no occasion to show it.")


class Comparison(BaseModel):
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
        gone=_only_in(earlier_problems, later_problems, earlier_runs, later_runs, is_new=False),
        new=_only_in(later_problems, earlier_problems, later_runs, earlier_runs, is_new=True),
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
    routes: dict[Route, RouteFigures] = {}
    for trace in traces:
        route = route_of(trace)
        if route not in routes:
            routes[route] = RouteFigures(service=route.service, route=route.name)
        figures = routes[route]
        figures.count += 1
        figures.errors += has_failed(trace.first)
        figures.durations_ms.append(milliseconds(trace.request.duration))
    return {route: Figures.of(figures) for route, figures in routes.items()}


def _problems(spans: Sequence[Span], thresholds: Thresholds) -> dict[str, CheckedProblem]:
    return {problem.id: problem for problem in judge(spans, thresholds, accepted=(), fail_on_timed=True)}


def _only_in(
    problems: dict[str, CheckedProblem],
    others: dict[str, CheckedProblem],
    runs: Counter[str],
    other_runs: Counter[str],
    *,
    is_new: bool,
) -> list[ChangedProblem]:
    """One slow request in a hundred makes a problem in one recording and not in the next, and that is no news."""
    changed = []
    for problem in problems.values():
        occasions = other_runs[problem.route]
        share = min(1, problem.count / runs[problem.route])
        is_chance = problem.timed and occasions > 0 and may_be_missed(share, occasions)
        if problem.id not in others and not is_chance:
            changed.append(ChangedProblem(**dict(problem) | {"new": is_new}, route_in_both=occasions > 0))
    return changed
