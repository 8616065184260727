"""Following a request's work into thread pools and other tasks, where no span starts to say whose it is."""

import functools
import importlib
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tabmate_probe.activities import Worker, current_activity
from tabmate_probe.faults import contained

# Told of each new task, since what a request began may go on to make one after the request has ended.
task_watchers: list[Callable[[Any], None]] = []


def follow_thread_pools() -> None:
    """The standard pool, which also serves asyncio and Django."""
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @functools.wraps(submit)
    def submit_followed(pool: ThreadPoolExecutor, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return submit(pool, _followed(function), *args, **kwargs)

    ThreadPoolExecutor.submit = submit_followed  # type: ignore[method-assign, assignment]


def follow_new_loops(asyncio: Any) -> None:
    """Those that are made for one request, as for an async view under WSGI."""
    initialise = asyncio.BaseEventLoop.__init__

    @functools.wraps(initialise)
    def initialise_followed(loop: Any) -> None:
        initialise(loop)
        if current_activity():
            loop.set_task_factory(_create_task)

    asyncio.BaseEventLoop.__init__ = initialise_followed


def follow_tasks(loop: Any) -> None:
    """A loop that has a task factory of the app's keeps it."""
    if loop.get_task_factory() is None:
        loop.set_task_factory(_create_task)
    # Looked for here and not as it is imported, since pytest loads AnyIO ahead of any import hook.
    if "anyio" in sys.modules:
        _follow_anyio()


@functools.cache
def _follow_anyio() -> None:
    """Its threads run the plain `def` routes of FastAPI and Starlette."""
    to_thread: Any = importlib.import_module("anyio.to_thread")
    run_sync = to_thread.run_sync

    @functools.wraps(run_sync)
    async def run_followed(func: Any, *args: Any, **kwargs: Any) -> Any:
        return await run_sync(_followed(func), *args, **kwargs)

    to_thread.run_sync = run_followed


def _followed(function: Callable[..., Any]) -> Callable[..., Any]:
    activity = current_activity()
    if activity is None:
        return function
    # Read now, since the thread may make its call before the task that handed it on has begun to wait.
    origin = None
    with contained("find the line that used a thread pool"):
        origin = activity.project.site_above(sys._getframe(1), activity.outside)

    def run(*args: Any, **kwargs: Any) -> Any:
        worker = Worker(task=None, origin=origin)
        activity.workers.append(worker)
        try:
            return function(*args, **kwargs)
        finally:
            activity.workers.remove(worker)

    return run


def _create_task(loop: Any, coroutine: Any, **options: Any) -> Any:
    import asyncio

    # uvloop passes options that this Python's tasks may not know, set to None.
    task = asyncio.Task(coroutine, loop=loop, **{name: value for name, value in options.items() if value is not None})
    activity = current_activity()
    if activity is not None:
        worker = Worker(task)
        activity.workers.append(worker)
        task.add_done_callback(lambda _: activity.workers.remove(worker))
    for watch in task_watchers:
        watch(task)
    return task
