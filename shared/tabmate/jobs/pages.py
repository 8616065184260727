"""The interactions service's job for what the page script reports."""

from typing import ClassVar, Literal

from tabmate.jobs.job import Job, Queue


class RecordAction(Job, frozen=True):
    """The payload is a page's report that has an action, and `user` passed it on. Nobody waits for it."""

    queue: ClassVar[Queue] = "interactions"

    kind: Literal["record_action"] = "record_action"
    exporters: frozenset[str]
    """Those who may have exported the server's traces that it names."""
    session: str | None = None
    """The one whose extension relayed it."""
