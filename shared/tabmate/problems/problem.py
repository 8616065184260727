"""A problem, as one scope knows it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from tabmate.analysis.fingerprint import Place
from tabmate.analysis.report import Finding, UserStep
from tabmate.analysis.runs import ANY_PAGE
from tabmate.analysis.work import Version, Work

Status = Literal["open", "muted", "fixed"]
Audience = Literal["everyone", "you"]


class Example(BaseModel, frozen=True):
    record: str
    saving_ms: float


class Fix(BaseModel, frozen=True):
    at: datetime
    clean_runs: int
    before_ms: float = Field(description="The median of the last five requests that showed the problem.")
    after_ms: float | None = Field(description="The median of the clean runs, unless a person marked it fixed.")
    by: str | None = Field(default=None, description="The person who marked it fixed.")


class StatusChange(BaseModel, frozen=True):
    at: datetime
    event: Literal["found", "fixed", "reopened", "muted", "unmuted"]
    by: str | None = None  # a person
    audience: Audience | None = Field(default=None, description="For whom it was muted or unmuted.")


class Fault(BaseModel, frozen=True):
    """The latest run that showed a problem, which later runs are compared with."""

    started_at: datetime
    work: Work
    has_its_work: bool = False  # if not, `work` was made up from the finding
    inputs: tuple[str, ...] = ()  # of the latest few runs that showed it
    harmless_inputs: tuple[str, ...] = ()  # of the latest few that would have proved a fix, had the code changed
    other_problems: tuple[str, ...] = ()

    def on(self, versions: dict[str, Version]) -> "Fault":
        """The same fault, taken to be in this code."""
        return self.model_copy(update={"work": self.work.model_copy(update={"versions": versions})})


class Problem(BaseModel):
    version: Literal[1, 2] = 2  # version 1 has no `fault`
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
    linked: list[str] = []  # the records of the traces that its bug reports link to
    addresses: list[str] = []  # the latest few paths that showed it
    steps: list[UserStep] = []  # what a user last did before it showed
    sessions: list[str] = []  # the latest few that met it

    faulty_ms: list[float] = []  # how long the latest few requests with it took
    clean_ms: list[float] = []  # the runs that count towards its fix
    clean_versions: dict[str, Version] = {}  # the code of the last of those
    fault: Fault | None = None
    lacking: str = ""  # why the last run without it did not count
    comes_and_goes: bool = False  # since it was last seen, the same input has passed on the same code
    relapses: int = 0  # how often it came back on code that had run without it
    fix: Fix | None = None
    history: list[StatusChange] = []

    muted_for: Audience | None = Field(None, exclude=True)  # as the one who reads it sees it

    @property
    def muted(self) -> bool:
        return self.muted_for is not None

    @property
    def kept_records(self) -> list[str]:
        """Of the traces that last as long as it does."""
        return [*(example.record for example in self.examples), *self.linked]

    @property
    def status(self) -> Status:
        if self.muted:
            return "muted"
        return "fixed" if self.fix else "open"

    @property
    def is_in_a_page(self) -> bool:
        return bool(self.fault and self.fault.work.page)

    @property
    def watched_route(self) -> str:
        """The route whose runs may prove it fixed."""
        return ANY_PAGE if self.is_in_a_page else self.route

    @property
    def place(self) -> Place:
        return Place.of(self.finding, self.route)

    @property
    def searchable(self) -> str:
        finding = self.finding
        parts = self.id, finding.kind, finding.service, self.route, finding.subject, finding.detail
        return " ".join([*parts, str(finding.code or ""), *self.addresses, finding.title])
