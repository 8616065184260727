"""A question with its answer, as it is stored."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from tabmate.jobs.events import EndReason

FORGOTTEN = "(Forgotten.)"

Decision = Literal["approved", "declined"]


class Call(BaseModel, frozen=True):
    """A tool call and its result are one value, so that no trimming can part them."""

    name: str
    arguments: str
    result: str


class Turn(BaseModel, frozen=True):
    version: Literal[1] = 1
    id: str = ""
    question: str
    answer: str
    """The Markdown that the user saw."""
    calls: list[Call] = []
    reason: EndReason = "done"
    error: str = ""
    """Why the answer failed."""
    decision: Decision | None = None
    """Set when the question was only a yes or a no to the calls that the answer before proposed."""
    read_page: bool = False
    """Whether the model had the page's text, or an earlier answer that had. So the answer may quote it."""
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))

    def blank(self) -> "Turn":
        return self.model_copy(update={"question": FORGOTTEN, "answer": FORGOTTEN, "calls": []})
