"""A problem as JSON lists it, for the API and for `tabmate check` alike."""

from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel, Field

from tabmate.analysis.check.verdict import Verdict
from tabmate.analysis.report import Code, FindingKind, Remedy
from tabmate.problems import life
from tabmate.problems.problem import Audience, Problem, Status


class ProblemItem(BaseModel):
    id: str
    kind: FindingKind
    title: str
    service: str
    route: str
    in_page: bool = Field(description="It lies in the browser, and `route` is the page's.")
    subject: str
    subject_is_query: bool
    code: Code | None = Field(description="The line that runs it.")
    remedy: Remedy | None = Field(description="The change to make, and the line to make it on.")
    count: int = Field(description="Of traces.")
    first_seen: datetime
    last_seen: datetime
    saving_ms: float = Field(description="The time at stake in all these traces. A fix may save less.")
    mean_saving_ms: float
    status: Status
    muted_for: Audience | None = Field(description="Only a maintainer can undo a mute for everyone.")
    trend: list[int] = Field(description="Its count on each of the last 30 days (UTC), oldest first.")
    trend_hours: list[int] = Field(description="The same for the last 24 hours.")

    @classmethod
    def of(cls, problem: Problem, **more: object) -> Self:
        finding, now = problem.finding, datetime.now(UTC)
        return cls(
            id=problem.id,
            kind=finding.kind,
            title=finding.title,
            service=finding.service,
            route=problem.route,
            in_page=problem.is_in_a_page,
            subject=finding.subject,
            subject_is_query=finding.subject_is_query,
            code=finding.code,
            remedy=finding.remedy,
            count=problem.count,
            first_seen=problem.first_seen,
            last_seen=problem.last_seen,
            saving_ms=round(problem.lost_ms, 3),
            mean_saving_ms=round(problem.lost_ms / problem.count, 3),
            status=problem.status,
            muted_for=problem.muted_for,
            trend=life.daily_counts(problem, now),
            trend_hours=life.hourly_counts(problem, now),
            **more,
        )


class CheckedProblem(ProblemItem):
    new: bool = Field(description="It fails the check.")
    timed: bool = Field(description="A faster machine might not show it.")
    on_purpose: bool = Field(description="The app means to do it, so it never fails the check.")
    tests: list[str] = Field(description="The tests whose requests showed it.")
    detail: str
    advice: str
    plan: str | None = Field(description="Of a slow query, on several lines and without its values.")

    @classmethod
    def judged(cls, verdict: Verdict) -> Self:
        """The worst occurrence speaks for the problem."""
        occurrences = sorted(verdict.occurrences, key=lambda one: one[1].started_at)
        worst, (_, first) = verdict.worst, occurrences[0]
        problem = life.new_problem(worst, first, first.started_at)
        for finding, run in occurrences:
            life.count_occurrence(problem, finding, run, run.started_at)
        problem.finding, problem.route = worst, verdict.route
        detail = worst.detail
        if verdict.growth:
            detail = f"This loop has grown. {verdict.growth} {detail}"
        standing = {"new": verdict.new, "timed": verdict.timed, "on_purpose": verdict.on_purpose}
        return cls.of(problem, **standing, tests=verdict.tests, detail=detail, advice=worst.advice, plan=worst.plan)
