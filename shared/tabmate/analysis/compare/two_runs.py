"""Two runs side by side, for the console and the sidebar: their work, findings, queries and operations."""

from collections.abc import Iterable, Iterator
from typing import Literal

from pydantic import BaseModel, Field

from tabmate.analysis.compare.efforts import Effort, other_work
from tabmate.analysis.compare.pairing import Change, Spent, changes
from tabmate.analysis.page.work import act_in
from tabmate.analysis.report import Finding, FindingKind, TraceReport

_LISTED = 50


class FindingChange(BaseModel):
    kind: FindingKind
    subject: str
    change: Literal["both", "gone", "new", "only_before", "only_after"] = Field(
        description="It is `gone` or `new` only if the other run had the occasion to show it."
    )


class RunComparison(BaseModel):
    other_work: str | None = Field(description="How the runs' work differed. If it did, less time is no improvement.")
    findings: list[FindingChange]
    queries: list[Change] = Field(description="By their whole time. The 50 that changed most, the largest first.")
    operations: list[Change] = Field(description="The same, by their own time.")


def compare_runs(before: TraceReport, after: TraceReport) -> RunComparison:
    earlier, later = Effort.of_report(before), Effort.of_report(after)
    if _what_ran(before) != _what_ran(after):
        difference, is_mended = (
            f"They are different {'actions' if before.action and after.action else 'requests'}.",
            False,
        )
    else:
        difference = other_work(earlier, later)
        is_mended = (earlier.outcome, later.outcome) == ("failed", "answered")
    return RunComparison(
        other_work=difference or None,
        findings=list(_findings(before, after, is_same_work=not difference, is_mended=is_mended)),
        queries=changes(_queries(before), _queries(after))[:_LISTED],
        operations=changes(_operations(before), _operations(after))[:_LISTED],
    )


def _what_ran(report: TraceReport) -> tuple[str, str, str]:
    """The load of a page and every click on it have one route."""
    return report.service, report.route or report.name, act_in(report.work.input) if report.action else ""


def _findings(
    before: TraceReport, after: TraceReport, *, is_same_work: bool, is_mended: bool
) -> Iterator[FindingChange]:
    """A failure is new whatever work it cut short, and gone once the request is answered."""
    for one in before.findings:
        is_gone = is_same_work or (is_mended and one.is_failure)
        change = "both" if _is_among(one, after.findings) else "gone" if is_gone else "only_before"
        yield FindingChange(kind=one.kind, subject=one.subject, change=change)
    for one in after.findings:
        if not _is_among(one, before.findings):
            is_new = is_same_work or (one.is_failure and _what_ran(before) == _what_ran(after))
            yield FindingChange(kind=one.kind, subject=one.subject, change="new" if is_new else "only_after")


def _is_among(finding: Finding, others: Iterable[Finding]) -> bool:
    return any(
        (one.problem and one.problem == finding.problem) or (one.kind, one.subject) == (finding.kind, finding.subject)
        for one in others
    )


def _queries(report: TraceReport) -> Iterator[Spent]:
    """An ORM's span and its driver's, one within the other, are one query."""
    for row in report.spans:
        if row.statement and (row.parent is None or not report.spans[row.parent].statement):
            yield Spent(row.service, row.statement, row.duration_ms)


def _operations(report: TraceReport) -> Iterator[Spent]:
    """The request's own span is named for its route, so that two ids in a path are one operation."""
    for position, row in enumerate(report.spans):
        yield Spent(row.service, row.name if position else report.route or row.name, row.self_ms)
