"""The llm-worker's jobs."""

from typing import ClassVar, Literal

from pydantic import BaseModel, Field, JsonValue

from tabmate.jobs.job import Job, Queue

MAX_QUESTION = 100_000


class Message(BaseModel, frozen=True):
    role: Literal["system", "user", "assistant"]
    content: str


class Asker(BaseModel, frozen=True):
    """What sign-in says about the user, beside their id."""

    name: str = ""
    email: str | None = None
    roles: frozenset[str] = frozenset()
    is_maintainer: bool = False
    sees_problems: bool = True
    """False for an API key that may only chat."""


class Question(Job, frozen=True):
    """Answered with a stream of events."""

    queue: ClassVar[Queue] = "questions"
    seconds: ClassVar[int] = 600

    kind: Literal["question"] = "question"
    text: str
    asker: Asker = Asker()
    """Missing from a job that release 0.1.0 queued."""
    session: str | None = None
    """Its history is the context, and the turn is added to it."""
    trace: str = ""
    """The id of the trace that it is about, if that is not the session's latest."""
    problem: str = ""
    """The id of the problem that it is about."""
    approval: str | None = None
    """The id of the answer that the user replies to. A yes then counts only if that is the session's last."""
    messages: list[Message] = Field(default_factory=list)
    """Without a session: what the caller sent before the question."""
    sampling: dict[str, JsonValue] = Field(default_factory=dict)
    """The caller's own `temperature`, `max_tokens` and the like."""
    base_url: str = ""
    """Without a session, which has its own: where the caller reached the gateway, for links."""
    memory_owner: str | None = None
    """Whose memory it uses, where that is not the user's: OpenAI's `user` field names someone behind the caller."""
    has_memory: bool = True
    """False when the request names nobody, so that it may come from any of the people behind the caller."""

    @property
    def memory_user(self) -> str | None:
        return (self.memory_owner or self.user) if self.has_memory else None


class Summarise(Job, frozen=True):
    """Fold the turns that have left a session's prompt into its rolling summary."""

    queue: ClassVar[Queue] = "questions"
    seconds: ClassVar[int] = 300

    kind: Literal["summarise"] = "summarise"
    session: str
    turns: int
    """How many turns, from the first, the summary is to cover."""
