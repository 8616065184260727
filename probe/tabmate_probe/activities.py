"""The spans that are open now, and the threads, tasks and greenlets that work for each.

A context variable cannot be read from another thread, so this is how the sampler learns whose stack is whose.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from time import monotonic
from types import FrameType
from typing import TYPE_CHECKING, Any

from tabmate_probe.sites import Project, Site

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import Span


class Worker:
    """Where code runs: a thread, and within it perhaps a task and a greenlet."""

    __slots__ = ("greenlet", "origin", "task", "thread")

    def __init__(self, task: Any, origin: Site | None = None) -> None:
        self.origin = origin  # the line that handed the work to a thread pool
        self.thread = threading.get_ident()
        self.task = task
        self.greenlet = current_greenlet()

    @property
    def is_awaiting(self) -> bool:
        return self.task is not None and not getattr(self.task.get_coro(), "cr_running", False)

    def awaiting_frames(self) -> list[tuple[FrameType, int]]:
        """Innermost first. The frames of a suspended task are linked by what each awaits, and not by `f_back`."""
        frames = []
        awaited = self.task.get_coro()
        while getattr(awaited, "cr_frame", None) is not None:
            frames.append((awaited.cr_frame, awaited.cr_frame.f_lineno))
            awaited = awaited.cr_await
        return frames[::-1]


class Activity:
    """An open span in which the app's code may run: any but a query or an outgoing call."""

    __slots__ = ("children", "of_request", "outside", "project", "samples", "span", "started", "workers")

    def __init__(self, span: Span, project: Project, outside: set[FrameType], of_request: dict[str, Any]) -> None:
        self.of_request = of_request  # what the hooks keep for the request: all of its activities share it
        self.span = span
        self.project = project
        self.outside = outside  # the app's frames that only started the server, or sent the request from a test
        self.started = monotonic()
        self.workers = [Worker(current_task())]
        self.children: set[int] = set()  # the ids of those that are open
        self.samples: dict[Site, float] = {}  # seconds

    def origin_of_this_thread(self) -> Site | None:
        thread = threading.get_ident()
        return next((worker.origin for worker in self.workers[::-1] if worker.thread == thread), None)

    def awaiting_site(self) -> Site | None:
        """The line at which a task waits, for work that has no frame of the app's on its own stack."""
        for worker in self.workers[::-1]:
            if worker.is_awaiting:
                site = self.project.first_site(worker.awaiting_frames(), self.outside)
                if site:
                    return site
        return None

    def current_site(self, threads: Mapping[int, FrameType]) -> Site | None:
        """Where its time is going now. Whoever handed work on is only waiting, so the newest worker comes first."""
        for frame in self._running_stacks(threads):
            site = self.project.site_above(frame, self.outside)
            if site:
                return site
        return self.awaiting_site()

    def _running_stacks(self, threads: Mapping[int, FrameType]) -> Iterator[FrameType | None]:
        for worker in self.workers[::-1]:
            if not worker.is_awaiting:
                yield threads.get(worker.thread)
                if worker.greenlet is not None:
                    yield worker.greenlet.gr_frame  # set while SQLAlchemy runs in a greenlet of its own


open_activities: dict[int, Activity] = {}  # by span id
# One for each OpenTelemetry that has the probe: Tabmate's private copy, the app's own, or both.
span_id_getters: list[Callable[[], int]] = []


def current_activity() -> Activity | None:
    for current_span_id in span_id_getters:
        if activity := open_activities.get(current_span_id()):
            return activity
    return None


def call_site(project: Project, parent: Activity | None, frame: FrameType) -> Site | None:
    """The line of the app's that makes the call which is starting in `frame`."""
    outside = parent.outside if parent else ()
    site = project.site_above(frame, outside)
    if site:
        return site
    # SQLAlchemy runs an async query in a greenlet, whose stack ends where it was started.
    caller = getattr(current_greenlet(), "parent", None)
    if caller is not None:
        site = project.site_above(caller.gr_frame, outside)
    if site is None and parent:
        site = parent.origin_of_this_thread() or parent.awaiting_site()
    return site


def current_task() -> Any:
    asyncio = sys.modules.get("asyncio")  # importing it would import `ssl`, before gevent can patch that
    # The public `get_running_loop` raises in every thread that has no loop, which costs more than the rest of this.
    loop = asyncio and asyncio._get_running_loop()
    return asyncio.current_task(loop) if asyncio and loop else None


def current_greenlet() -> Any:
    getcurrent = getattr(sys.modules.get("greenlet"), "getcurrent", None)
    return getcurrent() if getcurrent else None
