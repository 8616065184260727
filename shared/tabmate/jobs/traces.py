"""The interactions service's jobs."""

import time
from typing import ClassVar, Literal

from pydantic import BaseModel, Field

from tabmate.jobs.job import Job, Queue
from tabmate.runtime.users import Users

# Not sampled. A Tabmate that exports its own spans to itself would otherwise trace each export, and export that.
_UNTRACED = f"00-{1:032x}-{1:016x}-00"


class RecordInteraction(Job, frozen=True):
    """The payload is what the page sent, and the result is what the sidebar should say of it."""

    queue: ClassVar[Queue] = "interactions"

    kind: Literal["record_interaction"] = "record_interaction"
    session: str
    is_file: bool = False
    """Somebody chose it, so it must be a trace, and the result is an `Upload` that has all of its findings."""
    is_example: bool = False
    """It is of no real app, so it is neither compared with other traces nor counted among them."""


class Upload(BaseModel):
    summary: str
    records: list[str]


class GatherSpans(Job, frozen=True):
    """The payload is one OTLP export by `user`, and the result is how many of its spans were rejected."""

    queue: ClassVar[Queue] = "interactions"

    kind: Literal["gather_spans"] = "gather_spans"
    traceparent: str | None = _UNTRACED
    protobuf: bool
    users: Users
    received_at: float = Field(default_factory=time.time)


class GatherExceptions(Job, frozen=True):
    """The payload is one OTLP export of logs by `user`. Its exceptions are put with their traces."""

    queue: ClassVar[Queue] = "interactions"

    kind: Literal["gather_exceptions"] = "gather_exceptions"
    traceparent: str | None = _UNTRACED
    protobuf: bool
