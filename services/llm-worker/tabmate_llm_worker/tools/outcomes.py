"""What a tool call comes to. Each outcome has a `text`, which is what the model reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from tabmate.jobs.events import Event


@dataclass(frozen=True)
class Success:
    text: str


@dataclass(frozen=True)
class Shown:
    """A success that the user sees too, straight from code: blocks of text, a chart, a flow."""

    text: str
    events: Sequence[Event]


@dataclass(frozen=True)
class Failure:
    reason: str
    from_tool: bool = False
    """Whether the words are the tool's own and not Tabmate's. They may hold anything, so no user is shown them."""

    @property
    def text(self) -> str:
        return f"Error: {self.reason}"


@dataclass(frozen=True)
class CutOff:
    """A call that may have changed something, and whose end nobody saw. The user is told so by code."""

    reason: str

    @property
    def text(self) -> str:
        return f"Error: {self.reason}"


@dataclass(frozen=True)
class Planned:
    steps: Sequence[str]
    text: str = "The user has been shown the plan."


@dataclass(frozen=True)
class NeedsApproval:
    shown: str
    """The arguments that it would run with, as JSON."""
    text: str = (
        "Not run. The user was asked to approve this call. If their next message is not yes, it is cancelled, "
        "and only a new call of the tool asks them again."
    )


Outcome = Success | Shown | Failure | CutOff | Planned | NeedsApproval
