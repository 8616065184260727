"""A problem, as one scope knows it."""

from collections import Counter
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from tabmate.analysis.report import Finding
from tabmate.stores.traces.entries import route_key

Status = Literal["open", "muted", "fixed"]

TREND_HOURS = 24
TREND_DAYS = 30
_HOUR, _DAY = 3600, 24 * 3600
_CHANGES_KEPT = 20


class Example(BaseModel, frozen=True):
    record: str
    saving_ms: float


class Fix(BaseModel, frozen=True):
    at: datetime
    clean_runs: int
    before_ms: float = Field(description="The median of the last five requests that showed the problem.")
    after_ms: float = Field(description="The median of the clean runs.")


class StatusChange(BaseModel, frozen=True):
    at: datetime
    event: Literal["found", "fixed", "reopened"]


class Problem(BaseModel):
    version: Literal[1] = 1
    id: str
    request_service: str  # the finding may lie in another, which this one called
    route: str
    first_seen: datetime

    # From the latest trace that showed it
    last_seen: datetime
    finding: Finding
    request_ms: float
    http_status: int

    count: int = 0  # of traces
    lost_ms: float = 0
    by_hour: dict[int, int] = {}  # counts, by hours and by days since the epoch
    by_day: dict[int, int] = {}
    examples: list[Example] = []
    addresses: list[str] = []  # the latest few paths that showed it
    sessions: list[str] = []  # the latest few that met it

    faulty_ms: list[float] = []  # how long the latest few requests with it took
    clean_ms: list[float] = []  # the runs without it since it was last seen
    relapses: int = 0  # how often it came back after a clean run
    fix: Fix | None = None
    history: list[StatusChange] = []

    muted: bool = Field(False, exclude=True)  # for the one who reads it

    @property
    def status(self) -> Status:
        if self.muted:
            return "muted"
        return "fixed" if self.fix else "open"

    @property
    def route_key(self) -> str:
        return route_key(self.request_service, self.route)

    @property
    def searchable(self) -> str:
        finding = self.finding
        parts = self.id, finding.kind, finding.service, self.route, finding.subject, finding.detail
        return " ".join([*parts, str(finding.code or ""), *self.addresses])

    def add_to_trend(self, now: datetime) -> None:
        self.by_hour = _with_one_more(self.by_hour, int(now.timestamp() // _HOUR), TREND_HOURS)
        self.by_day = _with_one_more(self.by_day, int(now.timestamp() // _DAY), TREND_DAYS)

    def uncount(self, counted_at: float) -> None:
        """Take back one trace, which is taken to have cost as much as the others."""
        self.lost_ms -= self.lost_ms / self.count
        self.count -= 1
        self.by_hour = dict(Counter(self.by_hour) - Counter([int(counted_at // _HOUR)]))
        self.by_day = dict(Counter(self.by_day) - Counter([int(counted_at // _DAY)]))

    def hourly_counts(self, now: datetime) -> list[int]:
        return _series(self.by_hour, int(now.timestamp() // _HOUR), TREND_HOURS)

    def daily_counts(self, now: datetime) -> list[int]:
        return _series(self.by_day, int(now.timestamp() // _DAY), TREND_DAYS)

    def mark_fixed(self, fix: Fix) -> None:
        self.fix = fix
        self._add_to_history(StatusChange(at=fix.at, event="fixed"))

    def reopen(self, now: datetime) -> None:
        self.fix, self.clean_ms = None, []
        self._add_to_history(StatusChange(at=now, event="reopened"))

    def merged_with(self, other: Self) -> Self:
        """One problem from two scopes. The one that saw it last says how it stands."""
        earlier, later = sorted((self, other), key=lambda problem: problem.last_seen)
        totals = {
            "first_seen": min(self.first_seen, other.first_seen),
            "count": self.count + other.count,
            "lost_ms": self.lost_ms + other.lost_ms,
            "by_hour": dict(Counter(self.by_hour) + Counter(other.by_hour)),
            "by_day": dict(Counter(self.by_day) + Counter(other.by_day)),
            "examples": [*later.examples, *earlier.examples],
        }
        return later.model_copy(update=totals)

    def _add_to_history(self, change: StatusChange) -> None:
        found, *changes = [*self.history, change]
        self.history = [found, *changes[-_CHANGES_KEPT:]]


def _with_one_more(counts: dict[int, int], period: int, periods_kept: int) -> dict[int, int]:
    if period not in counts:
        counts = {earlier: count for earlier, count in counts.items() if earlier > period - periods_kept}
    counts[period] = counts.get(period, 0) + 1
    return counts


def _series(counts: dict[int, int], last: int, length: int) -> list[int]:
    return [counts.get(period, 0) for period in range(last - length + 1, last + 1)]
