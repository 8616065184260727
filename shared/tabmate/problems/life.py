"""The life of a problem: found, seen again, fixed, reopened. Plain functions, which change the problem in place."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from statistics import median

from tabmate.analysis.report import Finding
from tabmate.analysis.runs import Run
from tabmate.problems.problem import Audience, Example, Fault, Fix, Problem, StatusChange

_ADDRESSES_KEPT = 10
_INPUTS_KEPT = 20
_SESSIONS_KEPT = 10
_DURATIONS_KEPT = 5
_CHANGES_KEPT = 20
_LATEST_EXAMPLES = 2  # beside the worst
MOST_LINKED = 15
_TREND_HOURS, _TREND_DAYS = 24, 30
_HOUR, _DAY = 3600, 24 * 3600


def new_problem(finding: Finding, run: Run, now: datetime) -> Problem:
    return Problem(
        id=finding.problem,
        request_service=run.service,
        route=run.route,
        first_seen=now,
        last_seen=now,
        finding=finding,
        request_ms=run.request_ms,
        http_status=run.status,
        history=[StatusChange(at=now, event="found")],
    )


def count_occurrence(problem: Problem, finding: Finding, run: Run, now: datetime) -> None:
    versions, clean = run.work.versions, problem.clean_versions
    is_same_code = bool(clean) and not any(versions[one].differs_from(clean[one]) for one in clean.keys() & versions)
    problem.relapses += problem.comes_and_goes or is_same_code
    problem.clean_ms, problem.clean_versions, problem.lacking, problem.comes_and_goes = [], {}, "", False
    problem.fault = _fault(problem, run)
    if problem.fix:
        reopen(problem, now)
        problem.faulty_ms = []
    problem.count += 1
    problem.lost_ms += finding.saving_ms
    problem.by_hour = _with_one_more(problem.by_hour, int(now.timestamp() // _HOUR), _TREND_HOURS)
    problem.by_day = _with_one_more(problem.by_day, int(now.timestamp() // _DAY), _TREND_DAYS)
    problem.last_seen = now
    problem.finding = finding.model_copy(update={"spans": []})
    problem.request_ms = run.request_ms
    problem.faulty_ms = [*problem.faulty_ms, run.request_ms][-_DURATIONS_KEPT:]
    problem.http_status = run.status
    problem.steps = list(run.steps) or problem.steps
    problem.addresses = _with_latest(problem.addresses, run.path, _ADDRESSES_KEPT)


def uncount(problem: Problem, counted_at: float) -> None:
    """Take back one trace, which is taken to have cost as much as the others."""
    problem.lost_ms -= problem.lost_ms / problem.count
    problem.count -= 1
    problem.by_hour = dict(Counter(problem.by_hour) - Counter([int(counted_at // _HOUR)]))
    problem.by_day = dict(Counter(problem.by_day) - Counter([int(counted_at // _DAY)]))


def add_harmless_input(problem: Problem, fault: Fault, input: str) -> None:
    inputs = _with_latest(list(fault.harmless_inputs), input, _INPUTS_KEPT)
    problem.fault = fault.model_copy(update={"harmless_inputs": tuple(inputs)})


def add_session(problem: Problem, session: str) -> None:
    problem.sessions = _with_latest(problem.sessions, session, _SESSIONS_KEPT)


def add_example(problem: Problem, example: Example) -> None:
    """Keep the latest few, newest first, and the worst."""
    examples = [example, *(other for other in problem.examples if other.record != example.record)]
    older = examples[_LATEST_EXAMPLES:]
    problem.examples = examples[:_LATEST_EXAMPLES] + sorted(older, key=lambda one: -one.saving_ms)[:1]


def add_linked(problem: Problem, records: Sequence[str], stored: set[str]) -> None:
    """Past the bound no more are added, since the earlier links may have been pasted somewhere."""
    problem.linked = [one for one in dict.fromkeys([*problem.linked, *records]) if one in stored][:MOST_LINKED]


def note_mute(problem: Problem, is_muted: bool, audience: Audience, person: str | None, now: datetime) -> None:
    _add_to_history(
        problem, StatusChange(at=now, event="muted" if is_muted else "unmuted", by=person, audience=audience)
    )


def history_with_mutes(problem: Problem, elsewhere: Problem) -> list[StatusChange]:
    """Its history, with the mutes that another scope has recorded of it."""
    missing = [change for change in elsewhere.history if change.audience and change not in problem.history]
    return sorted([*problem.history, *missing], key=lambda change: change.at)


def mark_fixed(problem: Problem, fix: Fix) -> None:
    problem.fix = fix
    _add_to_history(problem, StatusChange(at=fix.at, event="fixed", by=fix.by))


def mark_fixed_by(problem: Problem, person: str, now: datetime) -> None:
    before_ms = round(median(problem.faulty_ms or [problem.request_ms]), 3)
    mark_fixed(problem, Fix(at=now, clean_runs=0, before_ms=before_ms, after_ms=None, by=person))


def reopen(problem: Problem, now: datetime, person: str | None = None) -> None:
    """The code that passed for its fix is none, so it takes another change."""
    if problem.fault and problem.clean_versions:
        problem.fault = problem.fault.on(problem.clean_versions)
    problem.fix, problem.clean_ms, problem.clean_versions, problem.lacking = None, [], {}, ""
    _add_to_history(problem, StatusChange(at=now, event="reopened", by=person))


def merged(one: Problem, other: Problem) -> Problem:
    """One problem from two scopes. The one that saw it last says how it stands."""
    earlier, later = sorted((one, other), key=lambda problem: problem.last_seen)
    first_seen = min(one.first_seen, other.first_seen)
    changes = [change for change in history_with_mutes(later, earlier) if change.event != "found"]
    totals = {
        "first_seen": first_seen,
        "history": [StatusChange(at=first_seen, event="found"), *changes],
        "count": one.count + other.count,
        "lost_ms": one.lost_ms + other.lost_ms,
        "by_hour": dict(Counter(one.by_hour) + Counter(other.by_hour)),
        "by_day": dict(Counter(one.by_day) + Counter(other.by_day)),
        "examples": [*later.examples, *earlier.examples],
    }
    return later.model_copy(update=totals)


def hourly_counts(problem: Problem, now: datetime) -> list[int]:
    return _series(problem.by_hour, int(now.timestamp() // _HOUR), _TREND_HOURS)


def daily_counts(problem: Problem, now: datetime) -> list[int]:
    return _series(problem.by_day, int(now.timestamp() // _DAY), _TREND_DAYS)


def _fault(problem: Problem, run: Run) -> Fault:
    inputs = list(problem.fault.inputs) if problem.fault else []
    harmless = problem.fault.harmless_inputs if problem.fault else ()
    return Fault(
        started_at=run.started_at,
        work=run.work,
        has_its_work=True,
        inputs=tuple(_with_latest(inputs, run.work.input, _INPUTS_KEPT) if run.work.input else inputs),
        harmless_inputs=tuple(one for one in harmless if one != run.work.input),
        other_problems=tuple(finding.problem for finding in run.findings if finding.problem != problem.id),
    )


def _add_to_history(problem: Problem, change: StatusChange) -> None:
    found, *changes = [*problem.history, change]
    problem.history = [found, *changes[-_CHANGES_KEPT:]]


def _with_one_more(counts: dict[int, int], period: int, periods_kept: int) -> dict[int, int]:
    if period not in counts:
        counts = {earlier: count for earlier, count in counts.items() if earlier > period - periods_kept}
    counts[period] = counts.get(period, 0) + 1
    return counts


def _series(counts: dict[int, int], last: int, length: int) -> list[int]:
    return [counts.get(period, 0) for period in range(last - length + 1, last + 1)]


def _with_latest(items: list[str], item: str, most: int) -> list[str]:
    return [item, *(other for other in items if other != item)][:most]
