"""What happened in a run: every request, every fault, and each promise that was broken."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

CALLS = "calls.txt"
CRASHED = 66
FLOOD_EVENTS = 8000

Outcome = Literal["open", "right", "refused", "failed", "cut", "wrong"]
"""`refused` and `failed` are clear errors, before and after acceptance. Whatever text came before them was right."""


@dataclass(eq=False)
class Request:
    kind: Literal["answer", "transcription", "trace"]
    name: str
    gateway: str = ""
    session: str = ""
    job: str = ""
    expected: str = ""
    tool: str = ""
    told_of_cut_off: bool = False
    """Whether its answer began by saying that the call may have taken effect."""
    resumable: bool = False
    resumed: int = 0
    outcome: Outcome = "open"
    detail: str = ""
    began: float = field(default_factory=time.monotonic)
    first_text: float = math.inf
    ended: float = math.inf
    longest_pause: float = 0
    audited: bool = False


@dataclass(eq=False)
class Episode:
    """One fault, from when it strikes until all has recovered."""

    fault: str
    began: float = field(default_factory=time.monotonic)
    ended: float = math.inf
    excuses: Callable[[Request], bool] = lambda _: False
    """Which of the requests that it meets need not come out right. Nothing excuses a wrong one."""
    forgets: Callable[[Request], bool] = lambda _: False
    """Which of them Redis may have forgotten."""
    victims: set[int] = field(default_factory=set)
    """The processes whose tool calls it may have cut off."""

    def meets(self, request: Request) -> bool:
        return request.began <= self.ended and request.ended >= self.began


@dataclass
class Bound:
    limit: float
    worst: float = 0
    count: int = 0
    missed: int = 0


@dataclass
class Ledger:
    requests: list[Request] = field(default_factory=list)
    episodes: list[Episode] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    bounds: dict[str, Bound] = field(default_factory=dict)
    """Kept apart from `broken`, because a machine that is short of CPU misses these with no fault in the code."""

    def require(self, holds: object, complaint: str) -> None:
        if not holds:
            self.broken.append(complaint)

    def timed(self, name: str, seconds: float, limit: float) -> None:
        bound = self.bounds.setdefault(name, Bound(limit))
        bound.worst = max(bound.worst, seconds)
        bound.count += 1
        bound.missed += seconds > limit

    def met_by(self, episode: Episode) -> list[Request]:
        return [request for request in self.requests if episode.meets(request)]

    def meeting(self, request: Request) -> list[Episode]:
        return [episode for episode in self.episodes if episode.meets(request)]

    def right(self, kind: str) -> int:
        return sum(request.kind == kind and request.outcome == "right" for request in self.requests)
