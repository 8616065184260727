"""What is remembered of a user, and what the gateway may ask the llm-worker about it."""

from datetime import datetime
from typing import ClassVar, Literal

from pydantic import BaseModel, Field

from tabmate.jobs.job import Job, Queue

MemoryKind = Literal["fact", "exchange"]

MAX_TEXT = 4_000
MAX_BATCH = 1_000


class Memory(BaseModel, frozen=True):
    """A fact that was stored on purpose, or a question with its answer."""

    id: str
    text: str
    kind: MemoryKind
    created_at: datetime


class SearchResult(Memory, frozen=True):
    matches: bool = Field(True, description="False when it has no word of the query, and is not close in meaning.")


class MemoryJob(Job, frozen=True):
    queue: ClassVar[Queue] = "questions"
    seconds: ClassVar[int] = 120

    owner: str | None = None
    """Whose memory it is about, where that is not the user's own."""


class AddMemories(MemoryJob, frozen=True):
    """The payload is a JSON list of texts, and the result a memory for each."""

    kind: Literal["add_memories"] = "add_memories"


class SearchMemories(MemoryJob, frozen=True):
    """The result is search results, best first."""

    kind: Literal["search_memories"] = "search_memories"
    query: str
    limit: int


class ListMemories(MemoryJob, frozen=True):
    """The result is memories, newest first."""

    kind: Literal["list_memories"] = "list_memories"
    limit: int
    before: datetime | None


class ForgetMemory(MemoryJob, frozen=True):
    """The result is the memories that went with it."""

    deletes: ClassVar[bool] = True

    kind: Literal["forget_memory"] = "forget_memory"
    memory: str


class PreviewForgetting(MemoryJob, frozen=True):
    """The result is the memories that would be deleted with a memory or a chat, oldest first. Nothing is deleted."""

    kind: Literal["preview_forgetting"] = "preview_forgetting"
    of: Literal["memory", "chat"]
    target: str
    """The id of the memory, or of the session."""


class ForgetAllMemories(MemoryJob, frozen=True):
    deletes: ClassVar[bool] = True

    kind: Literal["forget_all_memories"] = "forget_all_memories"
