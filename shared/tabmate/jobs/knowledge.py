"""A passage of the team's documents, which the llm-worker holds and the gateway shows."""

from typing import ClassVar, Literal

from pydantic import BaseModel, Field

from tabmate.jobs.job import Job, Queue

NO_SUCH_PASSAGE = "This passage is no longer in the team's documents. Its file or heading may have been renamed."


class Passage(BaseModel, frozen=True):
    id: str
    file: str = Field(description="Its path inside `knowledge/`.")
    heading: str = Field(description="With those that it stands under. Empty if it has none.")
    text: str
    section: str = Field("", description="All that stands under its heading. Empty if that is too long to send.")
    is_markdown: bool = Field(False, description="False for plain text, and for a PDF's.")


class ReadPassage(Job, frozen=True):
    """The result is the passage, as the documents now have it."""

    queue: ClassVar[Queue] = "questions"
    seconds: ClassVar[int] = 60

    kind: Literal["read_passage"] = "read_passage"
    passage: str
