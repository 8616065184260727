"""Playwright under `tabmate check`: a page reports its last action before it is closed, and its traces get a test."""

import functools
import inspect
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from tabmate_probe.auto.pages.policy import REPORTS
from tabmate_probe.auto.sender import post
from tabmate_probe.auto.test_names import current_test

__tracebackhide__ = True  # for pytest

_FLUSH = "async () => (await window[Symbol.for('tabmate')]?.flush(), true)"
_FLUSH_MS, _PAUSE_MS, _MOST_PAUSES = 8000, 50, 20
_INJECTED_ACTION = re.compile(r'"is_injected":true,.*"action":\{')
_TRACE_ID = re.compile(r'"([0-9a-f]{32})"')


def follow(relay: str, api: Any) -> None:
    """`api` is `playwright.sync_api` or `playwright.async_api`."""
    tests = _Tests(relay)
    _around(api.Browser, "new_context", after=tests.watch)
    _around(api.BrowserType, "launch_persistent_context", after=tests.watch)
    _around(api.Browser, "new_page", after=lambda page: tests.watch(page.context))
    _around(api.Page, "close", before=lambda page: tests.flush([page]))
    _around(api.BrowserContext, "close", before=lambda context: tests.flush(context.pages))
    _around(
        api.Browser, "close", before=lambda one: tests.flush([page for each in one.contexts for page in each.pages])
    )


class _Tests:
    def __init__(self, relay: str) -> None:
        self._relay = relay
        self._traces: dict[str, set[str]] = defaultdict(set)  # by test
        self._actions: list[str] = []  # a test's own routes may keep them from the app. A repeat counts once
        self._unanswered: set[Any] = set()

    def watch(self, context: Any) -> None:
        def note(request: Any) -> None:
            with suppress(Exception):
                if request.url.endswith(REPORTS):
                    self._traces[current_test()].update(_TRACE_ID.findall(request.post_data or ""))
                    self._actions += filter(_INJECTED_ACTION.search, [request.post_data or ""])
                elif request.resource_type in ("fetch", "xhr"):
                    self._unanswered.add(request)

        context.on("request", note)
        context.on("response", lambda response: self._unanswered.discard(response.request))
        context.on("requestfailed", lambda request: self._unanswered.discard(request))  # noqa: PLW0108

    def flush(self, pages: list[Any]) -> Iterator[Callable[[], Any]]:
        """The calls to make, or to await. A server that is killed in mid-request would lose that request's span."""
        for page in pages:
            for _ in range(_MOST_PAUSES):
                if not self._unanswered:
                    break
                yield functools.partial(page.wait_for_timeout, _PAUSE_MS)
            self._unanswered.clear()
            for frame in page.frames:
                if frame.url.startswith("http"):
                    yield functools.partial(frame.wait_for_function, _FLUSH, timeout=_FLUSH_MS)
        while self._actions:
            post(f"{self._relay}/page", self._actions.pop(0).encode(), _FLUSH_MS / 1000)
        if self._traces:
            post(f"{self._relay}/tests", json.dumps(self._traces, default=list).encode(), _FLUSH_MS / 1000)
            self._traces.clear()


def _around(
    owner: Any,
    name: str,
    before: Callable[[Any], Iterator[Callable[[], Any]]] = lambda _: iter(()),
    after: Callable[[Any], None] = lambda _: None,
) -> None:
    method = getattr(owner, name)

    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        for step in before(self):
            with suppress(Exception):  # the page may have gone, or be stuck
                step()
        after(result := method(self, *args, **kwargs))
        return result

    async def call_async(self: Any, *args: Any, **kwargs: Any) -> Any:
        for step in before(self):
            with suppress(Exception):
                await step()
        after(result := await method(self, *args, **kwargs))
        return result

    setattr(owner, name, functools.wraps(method)(call_async if inspect.iscoroutinefunction(method) else call))
