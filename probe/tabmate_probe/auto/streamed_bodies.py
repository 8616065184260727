"""A body that is made while it is sent, such as a CSV export.

In Django and Flask a request's span would end when the view returns, before the body's first query. Here
the span stays open until the body has ended, and is the current one while each piece is made.
"""

from __future__ import annotations

import atexit
import functools
import weakref
from collections.abc import AsyncIterator, Iterable
from time import time_ns
from typing import Any

from tabmate_probe.auto.otel import context, trace
from tabmate_probe.faults import contained

_unfinished: weakref.WeakSet[_Body] = weakref.WeakSet()


def follow_django(span: Any, response: Any) -> None:
    with contained("follow a streamed response"):
        # A file is left to the server, which can send it faster. Django before 4.2 has no `is_async`.
        is_made_by_code = response.streaming and getattr(response, "file_to_stream", None) is None
        if is_made_by_code and _is_worth_following(span, response):
            if getattr(response, "is_async", False):
                response.streaming_content = _AsyncBody(span, response.streaming_content)
            else:
                response.streaming_content = _SyncBody(span, response.streaming_content)


def follow_flask(response: Any) -> None:
    with contained("follow a streamed response"):
        span = trace.get_current_span()
        if response.is_streamed and not response.direct_passthrough and _is_worth_following(span, response):
            response.response = _SyncBody(span, response.response)


def _is_worth_following(span: Any, response: Any) -> bool:
    """An event stream may never end, and its request would then never be reported."""
    is_endless = response.headers.get("Content-Type", "").startswith(("text/event-stream", "multipart/x-mixed-replace"))
    return bool(span.is_recording() and response.status_code < 300 and not is_endless)


class _Body:
    """Ends the span once the framework has asked for that, and the body has been read, closed or dropped."""

    def __init__(self, span: Any) -> None:
        self._span = span
        self._end = _DeferredEnd(span)
        _unfinished.add(self)
        _finish_at_exit()

    def finish(self) -> None:
        with contained("end a streamed response"):
            self._end.allow()

    __del__ = finish

    def _enter(self) -> Any:
        return context.attach(trace.set_span_in_context(self._span))

    def _leave(self, token: Any, error: BaseException | None = None) -> None:
        context.detach(token)
        self._end.time = time_ns()
        if isinstance(error, Exception) and not isinstance(error, StopIteration | StopAsyncIteration):
            self._span.record_exception(error)
            self._span.set_status(trace.StatusCode.ERROR)
        if error:
            self.finish()


class _SyncBody(_Body):
    def __init__(self, span: Any, pieces: Iterable[Any]) -> None:
        self._source = pieces
        self._pieces: Any = None
        super().__init__(span)

    def __iter__(self) -> _SyncBody:
        return self

    def __next__(self) -> Any:
        token = self._enter()
        try:
            if self._pieces is None:
                self._pieces = iter(self._source)  # a query set runs its query here
            piece = next(self._pieces)
        except BaseException as error:
            self._leave(token, error)
            raise
        self._leave(token)
        return piece

    def close(self) -> None:
        try:
            if hasattr(self._source, "close"):
                self._source.close()
        finally:
            self.finish()


class _AsyncBody(_Body):
    def __init__(self, span: Any, pieces: AsyncIterator[Any]) -> None:
        self._pieces = pieces
        super().__init__(span)

    def __aiter__(self) -> _AsyncBody:
        return self

    async def __anext__(self) -> Any:
        token = self._enter()
        try:
            piece = await anext(self._pieces)
        except BaseException as error:
            self._leave(token, error)
            raise
        self._leave(token)
        return piece

    close = _Body.finish


class _DeferredEnd:
    """Stands in for a span's `end`. It holds no body, so that a body which is dropped can be collected."""

    def __init__(self, span: Any) -> None:
        self.time = 0  # of the last work for the request. A test may never read the body, and drop it much later
        self._span = span
        self._is_asked = self._is_allowed = False
        span.end = self._ask

    def _ask(self, end_time: int | None = None) -> None:
        self.time = end_time or time_ns()
        self._is_asked = True
        self._end_if_due()

    def allow(self) -> None:
        self._is_allowed = True
        self._end_if_due()

    def _end_if_due(self) -> None:
        if self._is_asked and self._is_allowed and vars(self._span).pop("end", None):
            self._span.end(self.time)


@functools.cache
def _finish_at_exit() -> None:
    """Registered after the sender's own handler, and so run before it."""

    @atexit.register
    def finish_all() -> None:
        for body in list(_unfinished):
            body.finish()
