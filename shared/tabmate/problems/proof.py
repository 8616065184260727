"""When a problem is fixed: something has changed, and three comparable runs were free of it."""

from datetime import datetime
from statistics import median

from tabmate.analysis.kinds import KINDS
from tabmate.analysis.runs import Run
from tabmate.analysis.wording import counted
from tabmate.analysis.work import Version
from tabmate.problems import same_act, same_work
from tabmate.problems.life import add_harmless_input, mark_fixed
from tabmate.problems.problem import Fault, Fix, Problem

_MOST_CLEAN_RUNS = 65
_DEFAULT_NAMES = ("app", "unknown")
_UNKNOWN = Version()

_NOT_RUN = "A change of the code, and then {runs} of its request."
_NO_VERSION = (
    "A trace that says which code ran. Run the app with tabmate trace, or set its service.version. "
    "Or mark the problem fixed."
)
_NO_NAME = "A service name. Without one, another app's request cannot be told from this one's. Set OTEL_SERVICE_NAME."
_OTHER_APP = "A run of the same app. The last was of another app or folder, which has the same default service name."
_UNCHANGED = "A change. Its request has run without it, but on the same code. Restart the app if you have edited it."
_FIRST_VERSION = (
    "A change. Which code showed the problem was not recorded, so changes count from now. "
    "If it is already fixed, mark it so."
)


def judge_run(problem: Problem, run: Run, now: datetime) -> bool:
    """Weigh a run of an open problem's route, which may fix it. Returns whether the problem was changed."""
    fault = problem.fault or same_work.fault_from_finding(problem)
    if any(one.problem == problem.id for one in run.findings) or run.started_at < fault.started_at:
        return False
    if fault.work.page and not same_act.is_the_same_act(fault, run):
        return False
    before = problem.fault, problem.lacking, problem.clean_ms, problem.comes_and_goes

    lacking = problem.lacking = (_weigh_action if fault.work.page else _weigh_request)(problem, fault, run)
    if not lacking:
        _count_clean_run(problem, run, now)
    elif lacking == same_work.STILL_THERE:
        problem.clean_ms = []
    return before != (problem.fault, problem.lacking, problem.clean_ms, problem.comes_and_goes)


def _weigh_request(problem: Problem, fault: Fault, run: Run) -> str:
    """What the run lacks as proof. What it shows of the faulty code is noted in the problem."""
    lacking = _other_app(problem, fault, run) or _no_change(problem, fault, run)
    if lacking == _FIRST_VERSION:
        problem.fault = fault.on(run.work.versions)
    elif lacking == _UNCHANGED:
        _note_pass_on_the_same_code(problem, fault, run)
    return lacking or same_work.lacking(problem, fault, run)


def _weigh_action(problem: Problem, fault: Fault, run: Run) -> str:
    """As `_weigh_request`, for a page's problem."""
    lacking = same_act.lacking(problem, fault, run)
    if lacking == same_act.UNCHANGED:
        problem.comes_and_goes |= run.work.input in fault.inputs
        add_harmless_input(problem, fault, run.work.input)
    return lacking


def waiting_for(problem: Problem) -> str | None:
    """What is missing before it can be called fixed, in sentences that hold no text of a trace's."""
    if problem.fix:
        return None
    clean, needed = len(problem.clean_ms), _clean_runs_needed(problem)
    if clean:
        return f"{counted(needed - clean, 'more run')}. Since the change, {clean} of {needed} were free of it."
    if problem.lacking:
        return problem.lacking
    if problem.fault and problem.is_in_a_page:
        return same_act.first_needed(problem.fault, counted(needed, "run"))
    if problem.fault and not problem.fault.work.versions:
        return _NO_VERSION
    return _NOT_RUN.format(runs=counted(needed, "run"))


def _clean_runs_needed(problem: Problem) -> int:
    """Three, and about twice as many for each time that it came back with no change of code: 5, 9, 17 and so on."""
    return min((2 << min(problem.relapses, 10)) + 1, _MOST_CLEAN_RUNS)


def _note_pass_on_the_same_code(problem: Problem, fault: Fault, run: Run) -> None:
    """If the run passed, its input needed no fix. Only the probe tells if a later edit is to the fault's function."""
    proof, input = KINDS[problem.finding.kind].proof, run.work.input
    would_come_and_go = proof not in ("rows", "count") and not problem.comes_and_goes
    has_probe = any(version.code for version in run.work.versions.values())
    # A loop that the same request no longer makes is gone, though a setting did it.
    is_a_faulty_input = proof == "rows" and input in fault.inputs
    would_be_harmless = has_probe and input and not is_a_faulty_input and input not in fault.harmless_inputs[:1]
    if (would_come_and_go or would_be_harmless) and same_work.is_free_of_it(problem, fault, run):
        problem.comes_and_goes |= would_come_and_go
        if would_be_harmless:
            add_harmless_input(problem, fault, input)


def _count_clean_run(problem: Problem, run: Run, now: datetime) -> None:
    problem.clean_ms, problem.clean_versions = [*problem.clean_ms, run.request_ms], run.work.versions
    runs = len(problem.clean_ms)
    if runs >= _clean_runs_needed(problem):
        before_ms, after_ms = round(median(problem.faulty_ms), 3), round(median(problem.clean_ms), 3)
        mark_fixed(problem, Fix(at=now, clean_runs=runs, before_ms=before_ms, after_ms=after_ms))


def _other_app(problem: Problem, fault: Fault, run: Run) -> str:
    service = problem.request_service
    then, now = (work.versions.get(service, _UNKNOWN) for work in (fault.work, run.work))
    if then.app and now.app and then.app != now.app:
        return _OTHER_APP
    has_default_name = service in _DEFAULT_NAMES or service.startswith("unknown_service")
    return _NO_NAME if has_default_name and run.work.versions and not now.app else ""


def _no_change(problem: Problem, fault: Fault, run: Run) -> str:
    """Only the request's service and the finding's count, since a release of any other proves nothing."""
    if same_work.has_new_plan(problem, fault, run):
        return ""
    services = {problem.request_service, problem.finding.service} & run.work.versions.keys()
    pairs = [(fault.work.versions.get(service, _UNKNOWN), run.work.versions[service]) for service in services]
    if any(now.differs_from(then) for then, now in pairs):
        return ""
    if any(now.is_comparable_with(then) for then, now in pairs):
        return _UNCHANGED
    return _FIRST_VERSION if pairs and not fault.work.versions else _NO_VERSION
