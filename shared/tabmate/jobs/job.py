"""What every job has. Each feature declares its own as a subclass, with a `kind` to tell it by."""

import uuid
from typing import ClassVar, Literal, get_args

from pydantic import BaseModel, Field

from tabmate.runtime.telemetry import current_traceparent

Queue = Literal["questions", "transcriptions", "interactions"]
QUEUES: tuple[Queue, ...] = get_args(Queue)

SERVICES: dict[Queue, str] = {
    "questions": "llm-worker",
    "transcriptions": "transcriber",
    "interactions": "interactions",
}
"""The service that works on each queue, which is also the name of the queue's consumer group."""


class Job(BaseModel, frozen=True):
    queue: ClassVar[Queue]
    seconds: ClassVar[int] = 60
    """From submission to the deadline, waiting included."""
    deletes: ClassVar[bool] = False
    """Whether it frees memory, so that even a full Redis admits it."""

    version: Literal[1] = 1
    kind: str
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    user: str
    traceparent: str | None = Field(default_factory=current_traceparent)
