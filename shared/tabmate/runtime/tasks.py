"""Background work that lasts exactly as long as a block."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

_ASK_AGAIN_SECONDS = 1


@asynccontextmanager
async def running(*work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run these beside the block and cancel them after it. If one fails, so does the block."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(coroutine) for coroutine in work]
            try:
                yield
            finally:
                for task in tasks:
                    cancel(task)
    except BaseExceptionGroup as failures:
        raise failures.exceptions[0] from None


def cancel(task: asyncio.Task[Any]) -> None:
    """Cancel until it ends. A library can swallow one cancellation, and whoever waits for the task would then hang."""
    if task.cancel():
        task.get_loop().call_later(_ASK_AGAIN_SECONDS, cancel, task)
