"""What is known about a trace once it has been analysed. Code computed every figure, and every text is masked.

Times are milliseconds with three decimals. Lists are sorted worst first. A field named `span`, `spans` or `parent`
holds positions in `TraceReport.spans`. Masked text is still the application's own: escape it wherever it is shown.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from msgspec import Struct
from pydantic import BaseModel

from tabmate.analysis.kinds import KINDS, Gate, is_failure, rank
from tabmate.analysis.kinds import FindingKind as FindingKind
from tabmate.analysis.work import Work

Format = Literal["otlp", "jaeger", "zipkin", "har", "console"]
Outcome = Literal["answered", "redirected", "refused", "failed"]
SpanKind = Literal["internal", "server", "client", "producer", "consumer"]
# Why a span is not one of the app's queries: another span records the same query, or it is a driver's own command.
Aside = Literal["copy", "housekeeping"]


class Code(BaseModel, frozen=True):
    """A place in the application's own source. At least one of the file and the function is known."""

    file: str | None = None
    line: int | None = None
    function: str | None = None

    def __str__(self) -> str:
        """Such as `shop/views.py:42 in order_list`."""
        location = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return " in ".join(filter(None, (location, self.function)))


class Remedy(BaseModel, frozen=True):
    """The change to make, and the line to make it on. A part that is not known is None."""

    subject: str | None = None  # such as `Book.author`
    change: str | None = None  # such as `select_related("author")`
    file: str | None = None
    line: int | None = None
    function: str | None = None

    @property
    def code(self) -> Code | None:
        return Code(file=self.file, line=self.line, function=self.function) if self.file else None

    def __str__(self) -> str:
        """Such as `Change shop/queries.py:41 in shelf: select_related("author")`, or nothing if no change is known."""
        return f"Change {self.code}: {self.change}" if self.code and self.change else self.change or ""


class FunctionTime(BaseModel):
    """Time that no span covers, which the probe's sampler found in one function. The line is its busiest."""

    code: Code
    ms: float


# What a report holds for each span is a plain dataclass, which is several times quicker to make than a model.
@dataclass(slots=True)
class SpanRow:
    """One row of the waterfall. Times count from the start of the trace."""

    id: str  # as recorded, so not always unique: Zipkin's client and server halves share one
    parent: int | None  # the nearest ancestor that has a row
    depth: int
    name: str
    service: str
    kind: SpanKind
    start_ms: float
    duration_ms: float
    self_ms: float
    critical: list[tuple[float, float]]  # from and to: when the request waited for this span's own work
    error: str | None  # None unless it failed, and "" when it failed without a message
    statement: str | None
    attributes: dict[str, str]
    code: Code | None = None
    stack: str | None = None  # of its exception: masked, and on several lines
    own_time: list[FunctionTime] = field(default_factory=list)
    aside: Aside | None = None


@dataclass(slots=True)
class SlowSpan:
    name: str
    service: str
    self_ms: float
    duration_ms: float
    span: int


@dataclass(slots=True)
class SlowQuery:
    """One execution."""

    statement: str
    ms: float
    service: str
    span: int


@dataclass(slots=True)
class PathStep:
    """A span's own time on the critical path."""

    name: str
    service: str
    ms: float
    span: int | None


class Operation(BaseModel):
    """All spans of one name in one service."""

    name: str
    service: str
    count: int
    self_ms: float
    total_ms: float


class Statement(BaseModel):
    """All executions of one statement, whatever their literals."""

    statement: str
    service: str
    count: int
    total_ms: float
    max_ms: float


class Loop(BaseModel, frozen=True):
    """What a loop does for each row, which stays the same however many rows there are."""

    rows: int  # how often its first call ran
    calls_per_row: float
    statements: list[str]  # each statement or request without its values, once for each line that makes it, sorted


class Finding(BaseModel):
    kind: FindingKind
    subject: str  # the statement, request or span name that it is about
    subject_is_query: bool
    service: str
    count: int  # of calls, however many spans record each
    total_ms: float  # the durations of its calls, summed; for a bottleneck the self time
    saving_ms: float  # the time at stake: about the most that a fix could take off the critical path
    detail: str  # a sentence with the figures, without the subject; may name spans or quote an error
    advice: str  # a fixed sentence, with nothing from the trace in it
    spans: list[int]
    code: Code | None = None  # the line that runs it
    remedy: Remedy | None = None
    plan: str | None = None  # of a slow query, on several lines and without its values
    problem: str = ""  # the same for this cause in this place in any trace; empty in reports of the first release
    unhandled: bool = False  # a request or a task failed with it
    gate: Gate = "timed"  # its kind's, except that a short loop is `timed`, and what is unhandled `always`
    loop: Loop | None = None

    @property
    def title(self) -> str:
        return KINDS[self.kind].title

    @property
    def change(self) -> str:
        """Its remedy in words, or nothing if no change is known."""
        return str(self.remedy or "")

    @property
    def is_failure(self) -> bool:
        return is_failure(self.kind, self.unhandled)

    @property
    def rank(self) -> tuple[bool, bool]:
        return rank(self.kind, self.unhandled)


class UserStep(BaseModel, frozen=True):
    """One thing that a user did. It holds nothing that was typed."""

    kind: Literal["page", "click", "key", "type", "submit"]
    label: str  # a page's address, or a control's label

    def __str__(self) -> str:
        """Such as `Open /orders` or `Click "Save"`."""
        verb = {"page": "Open", "click": "Click", "key": "Press", "type": "Type in", "submit": "Submit"}[self.kind]
        return f'{verb} "{self.label}"' if self.label and self.kind != "page" else f"{verb} {self.label}".rstrip()


class ActionSummary(BaseModel, frozen=True):
    """The load of a page, or the user's act, that a trace is of."""

    kind: Literal["load", "click", "key", "type", "submit", "background"]
    label: str
    page: str
    steps: list[UserStep]  # the last in its tab, oldest first


class ServedRequest(BaseModel):
    """A request of a page's, which is also a trace of its own. Its findings are counted there, and only shown here."""

    trace_id: str
    name: str
    route: str
    service: str
    span: int | None
    findings: list[Finding]


class TraceSummary(BaseModel):
    """A trace without its rows: small enough to read before every question."""

    version: Literal[1] = 1
    trace_id: str
    name: str
    service: str
    route: str = ""  # the name without its ids, as in `GET /orders/{id}`; empty in reports of the first release
    started_at: datetime
    span_count: int
    error_count: int
    duration_ms: float  # from the earliest start to the latest end, as recorded
    request_ms: float  # what the caller waited, and so the length of the critical path; shares are of this
    slowest_spans: list[SlowSpan]
    slowest_queries: list[SlowQuery]
    operations: list[Operation]  # by self time
    functions: list[FunctionTime] = []
    statements: list[Statement]  # by total time
    findings: list[Finding]  # failures first, then by saving
    caveats: list[str]
    work: Work = Work()  # empty in reports of releases before 0.3.0
    action: ActionSummary | None = None  # only in a page's trace, as is the next
    served: list[ServedRequest] = []

    @property
    def all_findings(self) -> list[Finding]:
        """To show, and never to count: its own, and then the first of each problem that its requests had."""
        served = (finding for request in reversed(self.served) for finding in request.findings)
        return [*self.findings, *{finding.problem: finding for finding in served}.values()]


class TraceReport(TraceSummary):
    critical_path: list[PathStep]
    spans: list[SpanRow]  # parents before children, siblings by start; the 10,000 that matter most


class Timing(Struct, frozen=True, gc=False):
    """The little that a later request to the same route is compared with."""

    key: str  # tells one trace from another, which its id does not: every HAR file has a `page_1`
    route: str
    request_ms: float
    self_ms: list[tuple[str, str, float]]  # service, span name and self time of the main operations
    span_count: int = 0
    outcome: Outcome = "answered"  # which is assumed of those that release 0.2.0 stored


class Report(BaseModel):
    """What `tabmate analyze --json` prints."""

    version: Literal[1] = 1
    format: Format
    traces: list[TraceReport]
