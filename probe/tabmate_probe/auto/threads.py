"""A thread or a pool's job belongs to the request that began it, and until it has ended that request is not whole."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tabmate_probe import handoffs
from tabmate_probe.auto.otel import context
from tabmate_probe.auto.tracer import current_trace

__tracebackhide__ = True  # for pytest

_ORIGIN = "_tabmate_origin"  # on a thread: the context and the trace in which it was started


def follow() -> None:
    threading.Thread.start = _starting(threading.Thread.start)  # type: ignore[method-assign]
    for threads in (threading.Thread, threading.Timer):
        threads.run = _running(threads.run)  # type: ignore[method-assign]
    ThreadPoolExecutor.submit = _submitting(ThreadPoolExecutor.submit)  # type: ignore[method-assign]
    handoffs.task_watchers.append(_await)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_share_the_trace)


def _share_the_trace() -> None:
    """The new process may add spans to it."""
    if trace := current_trace():
        trace.is_shared = True


def _starting(start: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(start)
    def start_in_context(thread: threading.Thread) -> None:
        trace = current_trace()
        setattr(thread, _ORIGIN, (context.get_current(), trace))
        # One with a `run` of its own, such as AnyIO's, is given no context unless that calls its base's.
        if trace and type(thread).run in (threading.Thread.run, threading.Timer.run):
            trace.unfinished.add(id(thread))
        start(thread)

    return start_in_context


def _running(run: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(run)
    def run_in_context(thread: threading.Thread) -> Any:
        origin, trace = vars(thread).pop(_ORIGIN, None) or (context.get_current(), None)
        if trace:
            trace.unfinished.add(id(thread))
        token = context.attach(origin)
        try:
            return run(thread)
        finally:
            context.detach(token)
            if trace:
                trace.unfinished.discard(id(thread))

    return run_in_context


def _submitting(submit: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(submit)
    def submit_in_context(pool: ThreadPoolExecutor, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        origin = context.get_current()

        def run_in_context(*args: Any, **kwargs: Any) -> Any:
            token = context.attach(origin)
            try:
                return function(*args, **kwargs)
            finally:
                context.detach(token)

        outside = context.attach(context.Context())  # a thread that the pool starts now will serve other requests too
        try:
            future = submit(pool, run_in_context, *args, **kwargs)
        finally:
            context.detach(outside)
        _await(future)
        return future

    return submit_in_context


def _await(future: Any) -> None:
    if trace := current_trace():
        trace.unfinished.add(future)
        future.add_done_callback(trace.unfinished.discard)
