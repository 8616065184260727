"""From spans to problems, and which of them fail the check."""

from collections.abc import Container, Iterable
from datetime import UTC, datetime

from msgspec.structs import replace
from pydantic import Field

from tabmate.analysis.examining import Examined, by_trace, examine
from tabmate.analysis.report import Finding
from tabmate.analysis.reporting import findings
from tabmate.analysis.spans import Span
from tabmate.analysis.thresholds import Thresholds
from tabmate.stores.problems import Problem
from tabmate_gateway.surfaces.problems import ProblemItem

_INSTRUMENTATIONS = ("opentelemetry.", "@opentelemetry/")


class CheckedProblem(ProblemItem):
    new: bool = Field(description="It fails the check.")
    timed: bool = Field(description="A faster machine might not show it.")
    detail: str
    advice: str


def within_requests(spans: Iterable[Span]) -> list[Span]:
    """Without what a test did itself, such as filling the database, or calling the app in a loop."""
    traces = by_trace(spans).values()
    requests = [span for trace in traces for span in _beneath_requests(trace)]
    # A batch job serves no request, but may put a span of its own around its work.
    return requests or [span for trace in traces if _is_a_job(trace) for span in trace]


def _beneath_requests(trace: list[Span]) -> Iterable[Span]:
    children: dict[str, list[Span]] = {}
    for span in {span.id: span for span in trace}.values():
        children.setdefault(span.parent_id, []).append(span)
    ids = {span.id for span in trace}
    # Each with the id of the request that it belongs to, which becomes that of its trace.
    pending = [(span, "") for parent in children.keys() - ids for span in children[parent]]
    for span, request in pending:
        if request:
            yield replace(span, trace_id=request)
            pending += [(child, request) for child in children.get(span.id, ())]
        elif span.kind in ("server", "consumer"):
            yield replace(span, trace_id=span.id, parent_id="")
            pending += [(child, span.id) for child in children.get(span.id, ())]
        else:
            pending += [(child, "") for child in children.get(span.id, ())]


def _is_a_job(trace: list[Span]) -> bool:
    roots = [span for span in trace if not span.parent_id]
    return any(root.kind == "internal" and not root.scope.startswith(_INSTRUMENTATIONS) for root in roots)


def judge(
    spans: Iterable[Span], thresholds: Thresholds, accepted: Container[str], *, fail_on_timed: bool
) -> list[CheckedProblem]:
    """Those that fail come first, and then by the time lost in all."""
    problems: dict[str, Problem] = {}
    counted: set[str] = set()
    for trace_spans in by_trace(spans).values():
        [examined] = examine(trace_spans, thresholds)
        for finding in {one.problem: one for one in reversed(findings(examined.trace, examined.found))}.values():
            _count(problems, finding, examined)
            if finding.gate == "always":
                counted.add(finding.problem)

    checked = [
        CheckedProblem.of(
            problem,
            new=problem.id not in accepted and (fail_on_timed or problem.id in counted),
            timed=problem.id not in counted,
            detail=problem.finding.detail,
            advice=problem.finding.advice,
        )
        for problem in problems.values()
    ]
    return sorted(checked, key=lambda one: (not one.new, -one.saving_ms, one.id))


def _count(problems: dict[str, Problem], finding: Finding, examined: Examined) -> None:
    """The worst occurrence speaks for the problem."""
    trace = examined.trace
    seen = datetime.fromtimestamp(trace.recorded_start / 1e9, UTC)
    if finding.problem not in problems:
        problems[finding.problem] = Problem(
            id=finding.problem,
            request_service=trace.first.span.service,
            route=trace.route,
            first_seen=seen,
            last_seen=seen,
            finding=finding,
            request_ms=trace.request.duration / 1e6,
            http_status=trace.first.span.status,
        )
    problem = problems[finding.problem]
    problem.count += 1
    problem.lost_ms += finding.saving_ms
    problem.first_seen = min(problem.first_seen, seen)
    problem.last_seen = max(problem.last_seen, seen)
    problem.route = min(problem.route, trace.route)  # a catch-all's pages share a problem, in whichever order they ran
    problem.add_to_trend(seen)
    if (finding.count, finding.saving_ms) > (problem.finding.count, problem.finding.saving_ms):
        problem.finding = finding
