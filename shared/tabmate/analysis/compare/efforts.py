"""The first question of every comparison: did both runs do the same work? If not, their times say little."""

from dataclasses import dataclass
from typing import Self

from tabmate.analysis.activity.failures import has_failed
from tabmate.analysis.report import Outcome, TraceReport
from tabmate.analysis.runs import Run
from tabmate.analysis.trace import Trace
from tabmate.analysis.wording import counted
from tabmate.analysis.work import PageWork, Work

_ENDINGS: dict[Outcome, str] = {
    "answered": "was answered",
    "redirected": "was redirected",
    "refused": "was refused",
    "failed": "failed",
}
_ROWS_RATIO = 2  # a list that gains or loses a few rows is still the same list
_NAMED = 3
_UNKNOWN = Work()


@dataclass(frozen=True)
class Effort:
    """What a run did. Where its work is not known, only the outcome is compared."""

    outcome: Outcome
    ms: float
    status: int = 0
    work: Work = _UNKNOWN

    @classmethod
    def of_run(cls, run: Run) -> Self:
        is_unhandled = any(finding.unhandled for finding in run.findings)
        return cls(_outcome(run.status, is_unhandled and not run.status), run.request_ms, run.status, run.work)

    @classmethod
    def of_report(cls, report: TraceReport) -> Self:
        request = next((row for row in report.spans if row.parent is None), None)
        text = request.attributes.get("status", "") if request else ""
        status = int(text) if len(text) == 3 and text.isdecimal() else 0
        return cls(
            _outcome(status, bool(request and request.error is not None)), report.request_ms, status, report.work
        )


def outcome_of(trace: Trace) -> Outcome:
    return _outcome(trace.first.span.status, has_failed(trace.first))


def _outcome(status: int, is_flagged: bool) -> Outcome:
    if 400 <= status < 500:
        return "refused"
    if status >= 500 or is_flagged:
        return "failed"
    return "redirected" if status >= 300 else "answered"


def other_work(before: Effort, after: Effort) -> str:
    """A sentence on how the runs' work differed, or nothing if no difference was recorded."""
    if before.outcome != after.outcome:
        return f"The earlier run {_ending(before)}, and the later {_ending(after)}."
    if before.work.page and after.work.page:
        return _unlike_endings(before.work.page, after.work.page) or _fewer_requests(before.work, after.work)
    return _other_rows(before.work, after.work) or _fewer_rounds(before.work, after.work) or _left_out(before, after)


def _ending(run: Effort) -> str:
    return _ENDINGS[run.outcome] + (f" with status {run.status}" if run.status else "")


def _unlike_endings(before: PageWork, after: PageWork) -> str:
    if before.has_failed != after.has_failed:
        return f"In the {'earlier' if before.has_failed else 'later'} run a request failed or was refused."
    if not (before.is_whole and after.is_whole):
        return f"The {'later' if before.is_whole else 'earlier'} run was cut short, by leaving or by the next act."
    return ""


def _fewer_requests(before: Work, after: Work) -> str:
    """Of a page: it left out a request, or most of a loop, and made no new one in its place."""
    counts = {step.signature: step.count for step in after.steps}
    is_less = any(step.count > counts.get(step.signature, 0) * _ROWS_RATIO for step in before.steps)
    if not is_less or any(not before.step(signature) for signature in counts):
        return ""
    then, now = sum(step.count for step in before.steps), sum(counts.values())
    return f"The page made {counted(then, 'request')} in the earlier run, and {now:,} in the later."


def _other_rows(before: Work, after: Work) -> str:
    for then in before.steps:
        now = after.step(then.signature)
        # A loop that became one call with a list of keys gets the same rows, all at once.
        if now and then.rows is not None and now.rows is not None and then.count == now.count:
            fewer, more = sorted((then.rows, now.rows))
            if more >= fewer * _ROWS_RATIO and more > fewer + 1:
                return (
                    f"A query on {then.targets[0]} had {counted(then.rows, 'row')} in the earlier run, "
                    f"and {now.rows:,} in the later."
                )
    return ""


def _fewer_rounds(before: Work, after: Work) -> str:
    """With no count of rows: a loop that still runs, but far less often, and with nothing new in its place."""
    if any(step.rows is not None or not before.step(step.signature) for step in after.steps):
        return ""
    for then in before.steps:
        now = after.step(then.signature)
        if now and now.count > 1 and now.batch <= max(1, then.batch) and then.count > now.count * _ROWS_RATIO:
            return (
                f"A call to {then.targets[0]} ran {then.count:,} times in the earlier run, and {now.count:,} in the "
                "later, as it does for fewer rows."
            )
    return ""


def _left_out(before: Effort, after: Effort) -> str:
    """A join or a batch still names its tables. A call that is new and costs time is a regression, not other work."""
    if after.ms >= before.ms:
        return ""
    used = {target for step in after.work.steps for target in step.targets}
    missing = list(dict.fromkeys(step.targets[0] for step in before.work.steps if step.targets[0] not in used))
    names = ", ".join(missing[:_NAMED]) + (" and others" if len(missing) > _NAMED else "")
    return f"The later run left out all calls to {names}, as a cached or empty page does." if missing else ""
