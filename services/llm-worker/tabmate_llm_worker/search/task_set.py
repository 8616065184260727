"""Work that outlasts the call that started it, and ends with the worker."""

import asyncio
from collections.abc import Coroutine
from typing import Any, Self, TypeVar

from tabmate.runtime.tasks import cancel

T = TypeVar("T")


class TaskSet:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        while self._tasks:
            for task in self._tasks:
                cancel(task)
            await asyncio.wait(self._tasks)

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    async def within(self, seconds: float, work: Coroutine[Any, Any, T]) -> T:
        """Stops waiting on time but lets the work finish: a late write still lands, and a slow load is not wasted."""
        async with asyncio.timeout(seconds):
            return await asyncio.shield(self.start(work))

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # whoever gave up waiting has logged that
