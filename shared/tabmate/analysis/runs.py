"""One run of a request, reduced to what is counted into problems and compared with other runs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from tabmate.analysis.report import Finding, TraceSummary, UserStep
from tabmate.analysis.work import Work

ANY_PAGE = "(any page)"  # in place of a route, since one script serves many pages


@dataclass(frozen=True)
class Run:
    service: str
    route: str
    path: str  # masked
    status: int  # the HTTP status, or 0
    started_at: datetime
    request_ms: float
    findings: Sequence[Finding]
    work: Work
    steps: Sequence[UserStep] = ()

    @property
    def watched_route(self) -> str:
        """See `Problem.watched_route`."""
        return ANY_PAGE if self.work.page else self.route

    @classmethod
    def of(cls, trace: TraceSummary, path: str, status: int) -> Self:
        route = trace.route or trace.name
        steps = trace.action.steps if trace.action else ()
        return cls(
            trace.service, route, path, status, trace.started_at, trace.request_ms, trace.findings, trace.work, steps
        )


def percentile(values: Iterable[float], share: float) -> float:
    """By the nearest rank, so always one of the values."""
    ordered = sorted(values)
    return ordered[math.ceil(share * len(ordered)) - 1]
