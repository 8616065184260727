"""Writing down each request's response, queries and writes, where the framework hands the response over."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from tabmate_probe.auto.imports import when_imported
from tabmate_probe.auto.orm.results import Origin, origin_watchers
from tabmate_probe.auto.queries import Query, after_query, statement_watchers
from tabmate_probe.auto.test_names import current_test
from tabmate_probe.trial import records

_WSGI_APPS = {"flask.app": "Flask.wsgi_app", "falcon.app": "App.__call__", "pyramid.router": "Router.__call__"}
_ASGI_APPS = {"starlette.applications": "Starlette.__call__"}
# Headers about how and when the response was made, which a fix is meant to change. The body has its own length.
_OF_THE_RUN = re.compile(
    r"quer(?:y|ies)|sql|statement|\bdb\b|database"
    r"|timing|time\b|duration|elapsed|trace|request-id|djdt|^date$|^content-length$"
)
_COMMENTS = r"(?:[\s(]|/\*(?:[^*]|\*(?!/))*\*/|--[^\n]*\n)*"
_READ = re.compile(
    _COMMENTS + r"(?:select|show|explain|begin|savepoint|release|with(?!.*\b(?:insert|update|delete|merge)\b))\b",
    re.IGNORECASE | re.DOTALL,
)
_INSERT = re.compile(_COMMENTS + r"insert\b", re.IGNORECASE)
_SHORTEST_TEXT, _TEXT_KEPT = 6, 60  # a shorter one is found in a body by chance

_request = ContextVar("tabmate_exchange", default="")
_numbers = itertools.count()


def record() -> None:
    after_query.append(_record_query)
    statement_watchers.append(_record_stored)
    origin_watchers.append(_record_origins)
    when_imported("django.core.handlers.base", _record_django)
    for apps, wrap in ((_WSGI_APPS, _recording_wsgi), (_ASGI_APPS, _recording_asgi)):
        for module, method in apps.items():
            when_imported(module, functools.partial(_replace, method, wrap))


def _replace(name: str, wrap: Callable[[Any], Any], module: Any) -> None:
    class_name, method_name = name.split(".")
    app = getattr(module, class_name)
    method = getattr(app, method_name)
    setattr(app, method_name, functools.wraps(method)(wrap(method)))


def _begin() -> str:
    request = f"{os.getpid()}.{next(_numbers)}"
    records.record("request", current_test(), request)
    return request


@contextmanager
def _serving(request: str) -> Iterator[None]:
    token = _request.set(request)
    try:
        yield
    finally:
        _request.reset(token)


def _record_query(query: Query) -> None:
    if query.statement and _request.get():
        written = "" if _READ.match(query.statement) else f"{query.statement} {query.parameters!r}"
        records.record("query", f"{query.span_id:016x}", _request.get(), written.encode(errors="replace"))


def _record_stored(statement: object, parameters: object) -> None:
    """By the texts of a random fixture, its rows can be told apart in a response."""
    if isinstance(statement, str) and _INSERT.match(statement) and (texts := list(_texts_in(parameters))):
        records.record("stored", "\0".join(texts), str(os.getpid()))


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
    elif isinstance(value, str | UUID):
        text = str(value)[:_TEXT_KEPT].encode(errors="replace").decode()
        yield text if len(text) >= _SHORTEST_TEXT else ""  # each keeps its place, whatever its length in this run


def _record_origins(origins: tuple[Origin, ...]) -> None:
    if origins and _request.get():
        records.record("built", "\n".join(f"{one.file}:{one.line}" for one in origins), _request.get())


def _record_head(request: str, status: object, headers: Iterable[tuple[str, str]]) -> None:
    kept = sorted(f"{name.lower()}: {value}" for name, value in headers if not _OF_THE_RUN.search(name.lower()))
    records.record("head", "\n".join([str(status), *kept]), request)


def _record_body(request: str, part: bytes) -> bytes:
    if part:
        records.record("body", request=request, data=part)
    return part


def _streamed(request: str, parts: Iterable[bytes], *, has_length: bool) -> Iterator[bytes]:
    """One that states its length has an end, and so is read whether or not the test reads it."""
    records.record("stream", request=request)
    return iter(list(_recorded(request, parts))) if has_length else _recorded(request, parts)


def _recorded(request: str, parts: Iterable[bytes]) -> Iterator[bytes]:
    """A streamed response makes its queries as it is read."""
    remaining = iter(parts)
    while True:
        with _serving(request):
            part = next(remaining, None)
        if part is None:
            records.record("end", request=request)
            return
        yield _record_body(request, part)


async def _recorded_async(request: str, parts: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    while True:
        with _serving(request):
            part = await anext(parts, None)
        if part is None:
            records.record("end", request=request)
            return
        yield _record_body(request, part)


def _record_django(handlers: Any) -> None:
    """Its test client calls the handler, and neither WSGI nor ASGI."""
    get_response, get_response_async = handlers.BaseHandler.get_response, handlers.BaseHandler.get_response_async

    def recorded(request: str, response: Any) -> Any:
        cookies = [("set-cookie", cookie.OutputString()) for cookie in response.cookies.values()]
        _record_head(request, response.status_code, [*response.items(), *cookies])
        if not response.streaming:
            _record_body(request, response.content)
        elif getattr(response, "is_async", False):
            records.record("stream", request=request)
            response.streaming_content = _recorded_async(request, response.streaming_content)
        else:
            has_length = response.has_header("content-length")
            response.streaming_content = _streamed(request, response.streaming_content, has_length=has_length)
        return response

    def respond(*args: Any) -> Any:
        with _serving(request := _begin()):
            return recorded(request, get_response(*args))

    async def respond_async(*args: Any) -> Any:
        with _serving(request := _begin()):
            return recorded(request, await get_response_async(*args))

    handlers.BaseHandler.get_response, handlers.BaseHandler.get_response_async = respond, respond_async


class _WsgiBody:
    def __init__(self, request: str, parts: Iterable[bytes], *, has_length: bool) -> None:
        self._parts, self._recorded = parts, _streamed(request, parts, has_length=has_length)

    def __iter__(self) -> Iterator[bytes]:
        return self._recorded

    def close(self) -> None:
        getattr(self._parts, "close", lambda: None)()


def _recording_wsgi(call: Callable[..., Any]) -> Callable[..., Any]:
    def respond(app: Any, environ: Any, start_response: Any) -> Any:
        request = _begin()
        names: set[str] = set()

        def start(status: str, headers: list[tuple[str, str]], *rest: Any) -> Any:
            _record_head(request, status, headers)
            names.update(name.lower() for name, _ in headers)
            return start_response(status, headers, *rest)

        with _serving(request):
            parts = call(app, environ, start)
        return _WsgiBody(request, parts, has_length="content-length" in names)

    return respond


def _recording_asgi(call: Callable[..., Any]) -> Callable[..., Any]:
    async def respond(app: Any, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http" or _request.get():  # an app that is mounted in another
            await call(app, scope, receive, send)
            return
        request = _begin()

        async def send_recorded(message: Any) -> None:
            if message["type"] == "http.response.start":
                headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in message["headers"]]
                _record_head(request, message["status"], headers)
            _record_body(request, message.get("body", b""))
            await send(message)

        with _serving(request):
            await call(app, scope, receive, send_recorded)

    return respond
