"""Whether a run shows that a problem is gone, and when enough of them have."""

from datetime import datetime
from statistics import median

from tabmate.analysis.kinds import KINDS
from tabmate.analysis.runs import Run
from tabmate.problems.life import mark_fixed
from tabmate.problems.problem import Fix, Problem

_MOST_CLEAN_RUNS = 65
_STILL_A_LOOP = 3


def is_clean_run(problem: Problem, run: Run) -> bool:
    """Whether a run of the problem's route shows that it is gone. Many a run without the finding shows nothing."""
    finding = problem.finding
    # Its id changes when its code moves to another function.
    is_there = any((one.kind, one.subject) == (finding.kind, finding.subject) for one in run.findings)
    if any(one.problem == problem.id for one in run.findings) or is_there or not _did_the_same_work(problem, run):
        return False
    # If only /orders/13 ever failed, /orders/14 says nothing about it.
    if len(problem.addresses) == 1 and run.path not in problem.addresses:
        return False
    if finding.kind == "n_plus_one":
        statements = run.statements
        return not any(one.statement == finding.subject and one.count >= _STILL_A_LOOP for one in statements)
    if KINDS[finding.kind].proof == "time":
        return run.request_ms <= problem.request_ms - min(finding.saving_ms, problem.request_ms) / 2
    return True


def count_clean_run(problem: Problem, run: Run, now: datetime) -> None:
    problem.clean_ms = [*problem.clean_ms, run.request_ms]
    runs = len(problem.clean_ms)
    if runs >= clean_runs_needed(problem):
        before_ms = round(median(problem.faulty_ms), 3)
        after_ms = round(median(problem.clean_ms), 3)
        mark_fixed(problem, Fix(at=now, clean_runs=runs, before_ms=before_ms, after_ms=after_ms))


def clean_runs_needed(problem: Problem) -> int:
    """Three, and after each relapse about twice as many: 5, 9, 17 and so on."""
    return min((2 << min(problem.relapses, 10)) + 1, _MOST_CLEAN_RUNS)


def _did_the_same_work(problem: Problem, run: Run) -> bool:
    """A failure, a refusal or a redirect to the sign-in page never reaches the code in question."""
    if run.status >= 400:
        return run.status == problem.http_status < 500
    if any(one.kind == "error" for one in run.findings):
        # An error in the background, which the request has always had, should not hide that its loop is gone.
        return problem.finding.kind != "error" and 0 < run.status == problem.http_status
    if run.status >= 300:
        is_form_accepted = problem.http_status >= 500 and not run.route.startswith("GET")
        return run.status == problem.http_status or is_form_accepted
    return True
