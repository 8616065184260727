"""Problems and traces as the API gives them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel, Field

from tabmate.analysis.report import Code, FindingKind
from tabmate.markdown.findings import TITLES
from tabmate.stores.problems import Fix, Problem, Status, StatusChange
from tabmate.stores.traces.entries import ListedTrace, Origin


class TraceItem(BaseModel):
    id: str = Field(description="The same as `trace_id`, unless that is not unique, as in a HAR file.")
    trace_id: str
    origin: Origin
    name: str
    service: str
    route: str
    started_at: datetime
    request_ms: float
    failed: bool
    findings: int
    kinds: list[FindingKind]
    problems: list[str]
    waterfall: str = Field(description="A page for those who may see the trace, until it expires.")

    @classmethod
    def of(cls, trace: ListedTrace, base_url: str) -> Self:
        entry = trace.entry
        return cls(
            id=entry.id,
            trace_id=entry.trace_id,
            origin=entry.origin,
            name=entry.name,
            service=entry.service,
            route=entry.route,
            started_at=entry.started_at,
            request_ms=entry.request_ms,
            failed=entry.failed,
            findings=len(entry.kinds),
            kinds=list(dict.fromkeys(entry.kinds)),
            problems=entry.problems,
            waterfall=f"{base_url}waterfalls/{trace.token}",
        )


class ProblemItem(BaseModel):
    id: str
    kind: FindingKind
    title: str
    service: str
    route: str
    subject: str
    subject_is_query: bool
    code: Code | None
    count: int = Field(description="Of traces.")
    first_seen: datetime
    last_seen: datetime
    saving_ms: float = Field(description="The time lost in all: what a fix would have saved these traces.")
    mean_saving_ms: float
    status: Status
    trend: list[int] = Field(description="Its count on each of the last 30 days (UTC), oldest first.")
    trend_hours: list[int] = Field(description="The same for the last 24 hours.")

    @classmethod
    def of(cls, problem: Problem, **more: object) -> Self:
        finding, now = problem.finding, datetime.now(UTC)
        return cls(
            id=problem.id,
            kind=finding.kind,
            title=TITLES[finding.kind],
            service=finding.service,
            route=problem.route,
            subject=finding.subject,
            subject_is_query=finding.subject_is_query,
            code=finding.code,
            count=problem.count,
            first_seen=problem.first_seen,
            last_seen=problem.last_seen,
            saving_ms=round(problem.lost_ms, 3),
            mean_saving_ms=round(problem.lost_ms / problem.count, 3),
            status=problem.status,
            trend=problem.daily_counts(now),
            trend_hours=problem.hourly_counts(now),
            **more,
        )


class ProblemInFull(ProblemItem):
    detail: str = Field(description="The figures of the latest trace that showed it.")
    advice: str
    request_ms: float = Field(description="How long that request took.")
    clean_runs: int = Field(description="The runs of its request without it, since it was last seen.")
    fix: Fix | None
    history: list[StatusChange]
    examples: list[TraceItem]

    @classmethod
    def with_examples(cls, problem: Problem, examples: Sequence[ListedTrace], base_url: str) -> Self:
        return cls.of(
            problem,
            detail=problem.finding.detail,
            advice=problem.finding.advice,
            request_ms=problem.request_ms,
            clean_runs=len(problem.clean_ms),
            fix=problem.fix,
            history=problem.history,
            examples=[TraceItem.of(example, base_url) for example in examples],
        )
