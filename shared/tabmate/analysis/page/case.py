"""What a page's detector is given, and what it yields. It sees none of the server's spans."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from tabmate.analysis.formats.page_report import Action, Frame
from tabmate.analysis.kinds import FindingKind, Gate
from tabmate.analysis.page.timeline import Part
from tabmate.analysis.report import Loop
from tabmate.analysis.thresholds import Thresholds


@dataclass(frozen=True, kw_only=True)
class PageFault:
    """A finding, in milliseconds and with the parts of the report that show it."""

    kind: FindingKind
    subject: str
    cause: str = ""  # what tells it from others of its kind in the same function
    parts: Sequence[Part]
    total_ms: float = 0
    saving_ms: float = 0
    detail: str
    advice: str = ""  # where there is better than its kind's
    frame: Frame | None = None  # its line
    sources: Sequence[str] = ()  # see `PageWork.sources`
    unhandled: bool = False
    gate: Gate | None = None  # where it is not its kind's
    loop: Loop | None = None
    change: str = ""  # to make at its line


@dataclass(frozen=True)
class PageCase:
    action: Action
    route: str
    limits: Thresholds
    earlier: list[PageFault] = field(default_factory=list)  # of the detectors that have run


PageDetector = Callable[[PageCase], Iterator[PageFault]]
