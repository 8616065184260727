"""The life of a problem: found, seen again, fixed, reopened. Plain functions, which change the problem in place."""

from datetime import datetime
from statistics import median

from tabmate.analysis.report import Finding, FindingKind
from tabmate.stores.problems import Example, Fix, Problem, StatusChange
from tabmate.stores.traces.entries import AnalysedTrace, TraceEntry

_ADDRESSES_KEPT = 10
_SESSIONS_KEPT = 10
_DURATIONS_KEPT = 5
_LATEST_EXAMPLES = 2  # beside the worst
_MOST_CLEAN_RUNS = 65
_STILL_A_LOOP = 3
# A request can slip under the threshold of these without having changed, so it must also have become faster.
_MEASURED_IN_TIME: frozenset[FindingKind] = frozenset(
    ("slow_query", "serial_calls", "bottleneck", "regression", "slow_response", "pool_wait")
)


def new_problem(finding: Finding, trace: TraceEntry, now: datetime) -> Problem:
    return Problem(
        id=finding.problem,
        request_service=trace.service,
        route=trace.route,
        first_seen=now,
        last_seen=now,
        finding=finding,
        request_ms=trace.request_ms,
        http_status=trace.status,
        history=[StatusChange(at=now, event="found")],
    )


def count_occurrence(problem: Problem, finding: Finding, trace: TraceEntry, now: datetime) -> None:
    if problem.clean_ms:
        problem.relapses += 1
        problem.clean_ms = []
    if problem.fix:
        problem.reopen(now)
        problem.faulty_ms = []
    problem.count += 1
    problem.lost_ms += finding.saving_ms
    problem.add_to_trend(now)
    problem.last_seen = now
    problem.finding = finding.model_copy(update={"spans": []})
    problem.request_ms = trace.request_ms
    problem.faulty_ms = [*problem.faulty_ms, trace.request_ms][-_DURATIONS_KEPT:]
    problem.http_status = trace.status
    problem.addresses = _with_latest(problem.addresses, trace.path, _ADDRESSES_KEPT)


def add_session(problem: Problem, session: str) -> None:
    problem.sessions = _with_latest(problem.sessions, session, _SESSIONS_KEPT)


def add_example(problem: Problem, example: Example) -> None:
    """Keep the latest few, newest first, and the worst."""
    examples = [example, *(other for other in problem.examples if other.record != example.record)]
    older = examples[_LATEST_EXAMPLES:]
    problem.examples = examples[:_LATEST_EXAMPLES] + sorted(older, key=lambda one: -one.saving_ms)[:1]


def is_clean_run(problem: Problem, trace: AnalysedTrace) -> bool:
    """Whether a run of the problem's route shows that it is gone. Many a run without the finding shows nothing."""
    entry, finding = trace.entry, problem.finding
    # Its id changes when its code moves to another function.
    is_there = any((one.kind, one.subject) == (finding.kind, finding.subject) for one in trace.summary.findings)
    if problem.id in entry.problems or is_there or not _did_the_same_work(problem, entry):
        return False
    # If only /orders/13 ever failed, /orders/14 says nothing about it.
    if len(problem.addresses) == 1 and entry.path not in problem.addresses:
        return False
    if finding.kind == "n_plus_one":
        statements = trace.summary.statements
        return not any(one.statement == finding.subject and one.count >= _STILL_A_LOOP for one in statements)
    if finding.kind in _MEASURED_IN_TIME:
        return entry.request_ms <= problem.request_ms - min(finding.saving_ms, problem.request_ms) / 2
    return True


def count_clean_run(problem: Problem, trace: TraceEntry, now: datetime) -> None:
    problem.clean_ms = [*problem.clean_ms, trace.request_ms]
    runs = len(problem.clean_ms)
    if runs >= clean_runs_needed(problem):
        before_ms = round(median(problem.faulty_ms), 3)
        after_ms = round(median(problem.clean_ms), 3)
        problem.mark_fixed(Fix(at=now, clean_runs=runs, before_ms=before_ms, after_ms=after_ms))


def clean_runs_needed(problem: Problem) -> int:
    """Three, then 5, 9, 17 and so on. A problem that comes and goes would otherwise be fixed all day long."""
    return min((2 << min(problem.relapses, 10)) + 1, _MOST_CLEAN_RUNS)


def _did_the_same_work(problem: Problem, trace: TraceEntry) -> bool:
    """A failure, a refusal or a redirect to the sign-in page never reaches the code in question."""
    if trace.status >= 400:
        return trace.status == problem.http_status < 500
    if trace.failed:
        # An error in the background, which the request has always had, should not hide that its loop is gone.
        return problem.finding.kind != "error" and 0 < trace.status == problem.http_status
    if trace.status >= 300:
        is_form_accepted = problem.http_status >= 500 and not trace.route.startswith("GET")
        return trace.status == problem.http_status or is_form_accepted
    return True


def _with_latest(items: list[str], item: str, most: int) -> list[str]:
    return [item, *(other for other in items if other != item)][:most]
