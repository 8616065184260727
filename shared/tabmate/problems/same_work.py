"""Whether a run that lacks a problem's finding did the work that would have shown it, and if not, what it lacks."""

from collections.abc import Sequence
from datetime import UTC, datetime

from tabmate.analysis.kinds import KINDS
from tabmate.analysis.runs import Run
from tabmate.analysis.wording import counted
from tabmate.analysis.work import Step, Version, Work, signature_of, tables_in
from tabmate.problems.problem import Fault, Problem

_ENOUGH_ROWS = 5  # with so many, a loop's repeats are seen even if some rows skip it

STILL_THERE = "A fix. The last run still had the fault, though it was smaller or in other code."
_FAILED = "A run that succeeds. The last since the change failed."
_REFUSED = "A run that reaches the code. The last since the change was refused or redirected, with status {status}."
_LESS_WORK = (
    "A run that does the same work. The last since the change left out queries or calls, as a cached or empty page "
    "does. If that is the fix, mark the problem fixed."
)
_FEW_ROWS = "A run with {needed} or more. Its request was seen only with {rows} since the change."
_OTHER_INPUT = "The same request as one that showed it, by the same user, or a change to its own function."
_NO_INPUT = (
    "A run with the same input, which its traces do not record. Run the app with tabmate trace, or mark the problem "
    "fixed."
)
_HARMLESS = (
    "A change to its own function, or another request that shows it. The last one passed before the change too. "
    "If it has gone for good, mark the problem fixed."
)
_SAME_QUERY = (
    "A new query or plan. The same query was quicker, but nothing shows that its table is as large as it was. "
    "If an index did it, mark the problem fixed."
)
_NO_FASTER = "A faster run. The last since the change gained less than half of the time that the problem cost."


def lacking(problem: Problem, fault: Fault, run: Run) -> str:
    """A sentence, or nothing if the run proves the problem gone."""
    finding = problem.finding
    # Its id changes when its code moves to another function. One that was there before is another problem.
    others = (one for one in run.findings if one.problem not in fault.other_problems)
    if any(one.kind == finding.kind and signature_of(one.subject) == _signature(problem) for one in others):
        return STILL_THERE
    if run.work.input in fault.harmless_inputs and not _is_rewritten(problem, fault, run):
        return _HARMLESS
    check = _lacking_for_a_loop if KINDS[finding.kind].proof == "rows" else _lacking_for_an_input
    return _wrong_outcome(problem, fault, run) or check(problem, fault, run)


def is_free_of_it(problem: Problem, fault: Fault, run: Run) -> bool:
    """Whether a run on the faulty code looks as one after a fix would."""
    answer = lacking(problem, fault, run)
    return not answer or (answer == _OTHER_INPUT and KINDS[problem.finding.kind].proof == "rows")


def has_new_plan(problem: Problem, fault: Fault, run: Run) -> bool:
    """Other values may get another plan too, so each part of the digest must differ: the plan's, and the indexes'."""
    then, now = (work.step(_signature(problem)) for work in (fault.work, run.work))
    if not (then and now and then.plan and now.plan):
        return False
    return all(old != new for old, new in zip(then.plan.split("-"), now.plan.split("-"), strict=False))


def fault_from_finding(problem: Problem) -> Fault:
    """For a problem that was stored without its work, as release 0.2.0 did: all that is known is its own call."""
    finding = problem.finding
    tables = tables_in(finding.subject) if finding.subject_is_query else ()
    steps = (Step(signature=_signature(problem), targets=tables, count=finding.count),) if tables else ()
    return Fault(started_at=datetime.min.replace(tzinfo=UTC), work=Work(steps=steps))


def _wrong_outcome(problem: Problem, fault: Fault, run: Run) -> str:
    status, status_then = run.status, problem.http_status
    # A failure in the background, which the request has always had, should not hide that its loop is gone.
    if status >= 500 or any(one.is_failure and one.problem not in fault.other_problems for one in run.findings):
        return _FAILED
    if status < 300:
        return ""
    # A form that is accepted is redirected too. Unlike a visitor who is sent to sign in, it stores something.
    has_stored = any(step.writes and "session" not in step.targets[0] for step in run.work.steps)
    is_accepted = status < 400 and has_stored and not run.route.startswith("GET")
    if is_accepted or (status == status_then and _has_same_input(problem, fault, run)):
        return ""
    return _REFUSED.format(status=status)


def _lacking_for_a_loop(problem: Problem, fault: Fault, run: Run) -> str:
    """A loop is gone if its data now comes some other way, for enough rows. The input may differ."""
    finding, then = problem.finding, fault.work
    signature, rounds = _signature(problem), finding.loop.rows if finding.loop else finding.count
    loop = then.step(signature) or Step(signature=signature, targets=("",), count=rounds)
    left = run.work.step(signature)
    calls_left = (left.count if left else 0) - max(0, loop.count - rounds)  # the statement may also run elsewhere
    others_then = {step.signature for step in then.steps} - {signature}
    new = [step for step in run.work.steps if step.signature not in others_then]
    on_its_table = [step for step in run.work.steps if _fetches_more(step, loop, then, run.work)]
    seldom = [step for step in on_its_table if step.count < min(3, rounds) or step.batch >= _ENOUGH_ROWS > loop.batch]
    has_another_loop = any(step not in seldom for step in on_its_table if step is not left)
    # With a list of keys, or with many rows to write, the loop's own statement is a batch.
    batches = [step for step in seldom if not _is_for_one_row(step, loop) or _items(step) > max(1, _items(loop))]

    source = _source(then, loop, rounds)
    rows = _rows_of(source, run.work.steps, new) if source else None
    is_same_input = _has_same_input(problem, fault, run)
    is_a_search = source and source.targets[0] == loop.targets[0] and run.work.has_query_string and not is_same_input
    if is_a_search or not fault.has_its_work:
        # Any statement seems new if those beside the loop were not stored, as does a search of the loop's own table.
        batches = [step for step in batches if step.batch > 1]
    sizes = [_items(step) for step in batches if _items(step)]
    sizes += [step.rows for step in batches if step.rows is not None] if rows is None else [rows]
    needed = min(_ENOUGH_ROWS, rounds, source.rows if source and source.rows else rounds)

    if sizes and max(sizes) < needed:
        # A sum over a join, in place of the list and its loop, is one row however many there are.
        is_summed = is_same_input and any(_sums(step, source) for step in batches)
        return "" if is_summed else _FEW_ROWS.format(needed=counted(needed, "row"), rows=counted(max(sizes), "row"))
    if batches and not has_another_loop and calls_left <= max(step.count for step in batches):
        return "" if is_same_input or _is_the_same_way(problem, fault, run, has_rows=bool(sizes)) else _OTHER_INPUT
    if calls_left >= 2 or has_another_loop:
        return STILL_THERE
    # Nothing fetches its data. That is a fix where its own code no longer asks, and otherwise a cache or other rows.
    has_its_rows = bool(sizes) and (is_same_input or (source is not None and source.rows == rounds))
    is_lifted_out = calls_left == 1 and is_same_input and _has_changed(problem, fault, run, whole_file=True)
    return "" if is_lifted_out or (has_its_rows and _has_changed(problem, fault, run)) else _LESS_WORK


def _fetches_more(step: Step, loop: Step, then: Work, now: Work) -> bool:
    """Whether it may get what the loop got. One that ran beside the loop does not, though it has a new condition."""
    if loop.targets[0] not in step.targets:
        return False
    if step.signature == loop.signature:
        return True
    same = then.step(step.signature)
    if same:  # its table was already joined, to filter or sort by, and now its columns are read too
        return step.width > same.width and loop.targets[0] in step.targets[1:]
    gone = (one for one in then.steps if one.count < loop.count and not now.step(one.signature))
    alike = (one for one in gone if (one.targets, one.writes, one.count) == (step.targets, step.writes, step.count))
    return not any(step.width <= one.width and (step.batch > 1) == (one.batch > 1) for one in alike)


def _is_for_one_row(step: Step, loop: Step) -> bool:
    """Whether it is the loop's statement, perhaps with more conditions."""
    has_its_keys = bool(loop.keys) and set(loop.keys) <= set(step.keys) and step.targets[0] == loop.targets[0]
    has_more_rows = (step.rows or 0) > max(1, loop.rows or 0)
    return (has_its_keys and not has_more_rows) or step.signature == loop.signature


def _is_the_same_way(problem: Problem, fault: Fault, run: Run, *, has_rows: bool) -> bool:
    """Whether a run with another input went through the loop's code. A query string may choose code that had none."""
    if run.work.has_query_string == fault.work.has_query_string:
        return True
    then, now = _versions(problem, fault, run)
    place = (problem.finding.remedy and problem.finding.remedy.code) or problem.finding.code
    is_in_place = bool(place and place.file and now.has_other_file(then, place.file))
    is_elsewhere = bool(now.code) and not (is_in_place or _has_changed(problem, fault, run))
    return has_rows and not (is_elsewhere and run.work.has_query_string)


def _source(work: Work, loop: Step, rounds: int) -> Step | None:
    """The query whose rows the loop went over: of those before it, the nearest to it in its number of rows."""
    before = work.steps[: work.steps.index(loop)] if loop in work.steps else ()
    lists = [step for step in reversed(before) if not step.writes and (step.rows or 0) > 1]
    return min(lists, key=lambda step: max((step.rows or 1) / rounds, rounds / (step.rows or 1)), default=None)


def _rows_of(source: Step, steps: Sequence[Step], new: Sequence[Step]) -> int | None:
    """The rows that the same query now returns, or else a new one that has taken its place."""
    same = [step for step in steps if step.signature == source.signature]
    candidates = same or [step for step in new if step.targets[0] == source.targets[0]]
    candidates = candidates or [step for step in new if source.targets[0] in step.targets]
    return max((step.rows for step in candidates if step.rows is not None), default=None)


def _items(step: Step) -> int:
    return max(step.batch, (step.rows or 0) if step.writes else 0)


def _sums(step: Step, source: Step | None) -> bool:
    return step.rows == 1 and (source is None or source.targets[0] in step.targets)


def _lacking_for_an_input(problem: Problem, fault: Fault, run: Run) -> str:
    """An error or slow code is gone if the input that showed it no longer does, or if its own code has changed."""
    finding, then, now = problem.finding, fault.work, run.work
    is_rewritten = _is_rewritten(problem, fault, run)
    if not (is_rewritten or _has_same_input(problem, fault, run)):
        return _NO_INPUT if fault.has_its_work and not (fault.inputs or now.input) else _OTHER_INPUT

    own, left = then.step(_signature(problem)), now.step(_signature(problem))
    used = {(target, step.writes) for step in now.steps for target in step.targets}
    expected = _telling_steps(then, own, is_failure=finding.is_failure)
    missing = [step for step in expected if (step.targets[0], step.writes) not in used]
    is_replaced = any(not then.step(step.signature) and step.targets != ("(cache)",) for step in now.steps)
    is_dropped = missing == [own] and bool(now.steps) and finding.is_failure
    if missing and not (is_rewritten and (is_replaced or is_dropped)):
        return _LESS_WORK

    new = [step for step in now.steps if not then.step(step.signature)]
    for step in expected:
        rows = _rows_of(step, now.steps, new) if step.rows and not step.writes else None
        # Time grows with the rows, so the same query must return about as many. A new one may have been given a limit.
        needed = 1 if finding.is_failure or not now.step(step.signature) else ((step.rows or 0) + 1) // 2
        if rows is not None and rows < needed:
            return _FEW_ROWS.format(needed=counted(needed, "row"), rows=counted(rows, "row"))

    proof = KINDS[finding.kind].proof
    if proof == "count" and own and left and left.count > max(1, own.count - finding.count + 1):
        return STILL_THERE
    is_faster = run.request_ms <= problem.request_ms - min(finding.saving_ms, problem.request_ms) / 2
    if proof in ("time", "plan") and not is_faster:
        return _NO_FASTER
    return _SAME_QUERY if proof == "plan" and not is_rewritten and _may_have_shrunk(own, left) else ""


def _may_have_shrunk(own: Step | None, left: Step | None) -> bool:
    """Whether the query is as it was, and either its plan is known and not new, or its rows were not counted."""
    if not (own and left) or left.width < own.width:
        return False
    return bool(own.plan and left.plan) or own.rows is None or left.rows is None


def _telling_steps(work: Work, own: Step | None, *, is_failure: bool) -> list[Step]:
    """The steps that show a run to have reached the fault: its own or else the last, and the one with the most rows.

    Not all of them, since a process's first request also fills its caches.
    """
    # A framework's page for an error may make queries of its own, as Django's does in development.
    only_the_apps = is_failure and any(version.code for version in work.versions.values())
    steps = [step for step in work.steps if step.has_site or not only_the_apps]
    longest = max((step for step in steps if (step.rows or 0) > 1), key=lambda step: step.rows or 0, default=None)
    return list(dict.fromkeys(filter(None, (own or next(reversed(steps), None), longest))))


def _has_same_input(problem: Problem, fault: Fault, run: Run) -> bool:
    if fault.inputs:
        return run.work.input in fault.inputs
    # Release 0.2.0 kept only the paths.
    is_plain = problem.route.startswith("GET") and not run.work.has_query_string
    return not fault.has_its_work and is_plain and run.path in problem.addresses


def _is_rewritten(problem: Problem, fault: Fault, run: Run) -> bool:
    return _has_changed(problem, fault, run) or has_new_plan(problem, fault, run)


def _has_changed(problem: Problem, fault: Fault, run: Run, *, whole_file: bool = False) -> bool:
    """Whether the finding's own function or template has."""
    code = problem.finding.code
    if not (code and code.file):
        return False
    then, now = _versions(problem, fault, run)
    if whole_file:
        return now.has_other_file(then, code.file)
    return now.has_other_function(then, code.file, code.line or 0)


def _versions(problem: Problem, fault: Fault, run: Run) -> tuple[Version, Version]:
    service = problem.finding.service
    return fault.work.versions.get(service, Version()), run.work.versions.get(service, Version())


def _signature(problem: Problem) -> str:
    return signature_of(problem.finding.subject)
