"""Problems and traces as the API gives them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field

from tabmate.analysis.report import FindingKind
from tabmate.problems.items import ProblemItem
from tabmate.problems.problem import Fix, Problem, StatusChange
from tabmate.problems.proof import waiting_for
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
    http_status: int | None = Field(description="Of a page's action, the highest that the app gave its requests.")
    failed: bool
    example: bool = Field(description="It is counted in no problem and no route.")
    findings: int
    kinds: list[FindingKind]
    served_kinds: list[FindingKind] = Field(description="Of a page's action, those in the server's traces within it.")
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
            http_status=entry.listed_status or None,
            failed=entry.failed,
            example=entry.is_example,
            findings=len(entry.kinds),
            kinds=list(dict.fromkeys(entry.kinds)),
            served_kinds=entry.served_kinds,
            problems=[] if entry.is_example else entry.problems,
            waterfall=f"{base_url}waterfalls/{trace.token}",
        )


class ProblemInFull(ProblemItem):
    detail: str = Field(description="The figures of the latest trace that showed it.")
    advice: str
    plan: str | None = Field(description="Of a slow query, on several lines and without its values.")
    steps: list[str] = Field(description="What a user last did in the page before it showed, oldest first.")
    request_ms: float = Field(description="How long that request took.")
    clean_runs: int = Field(description="The runs since a change that did the same work without it.")
    waiting_for: str | None = Field(description="What is missing before it can be called fixed.")
    fix: Fix | None
    history: list[StatusChange]
    examples: list[TraceItem]

    @classmethod
    def with_examples(cls, problem: Problem, examples: Sequence[ListedTrace], base_url: str) -> Self:
        return cls.of(
            problem,
            detail=problem.finding.detail,
            advice=problem.finding.advice,
            plan=problem.finding.plan,
            steps=list(map(str, problem.steps)),
            request_ms=problem.request_ms,
            clean_runs=len(problem.clean_ms),
            waiting_for=waiting_for(problem),
            fix=problem.fix,
            history=problem.history,
            examples=[TraceItem.of(example, base_url) for example in examples],
        )
