"""A browser's requests of a WSGI app."""

from collections.abc import Callable, Iterable, Iterator
from http import HTTPStatus
from typing import Any

from tabmate_probe.auto.pages import own_paths
from tabmate_probe.auto.pages.headers import Headers
from tabmate_probe.auto.pages.visit import Pages, Visit, current_visit

__tracebackhide__ = True  # for pytest

_SEEN = "tabmate.seen"


def serve(pages: Pages, app: Any, environ: dict[str, Any], start_response: Any) -> Any:
    path = environ.get("PATH_INFO")
    is_a_browser = "HTTP_SEC_FETCH_DEST" in environ or "HTTP_UPGRADE_INSECURE_REQUESTS" in environ
    if not (is_a_browser or path in own_paths.PATHS) or _SEEN in environ:
        return app(environ, start_response)
    environ[_SEEN] = True
    method = environ["REQUEST_METHOD"]
    request = {key[5:].lower().replace("_", "-"): value for key, value in environ.items() if key.startswith("HTTP_")}
    if path in own_paths.PATHS:
        request["content-length"] = environ.get("CONTENT_LENGTH", "")
        reply = own_paths.refusal(method, path, request)
        if not reply:
            body = environ["wsgi.input"].read(int(request["content-length"])) if method == "POST" else b""
            reply = own_paths.answer(pages, path, request, body)
        start_response(f"{reply.status} {HTTPStatus(reply.status).phrase}", reply.headers)
        return [reply.body]
    visit = Visit(pages, method, environ["wsgi.url_scheme"], request)
    for name, value in visit.conditions().items():
        key = f"HTTP_{name.upper().replace('-', '_')}"
        environ.pop(key, None)
        if value:
            environ[key] = value
    return _Response(visit, start_response).of(app, environ)


class _Response:
    def __init__(self, visit: Visit, start_response: Any) -> None:
        self._visit, self._start_response = visit, start_response
        self._status = ""
        self._error: tuple[Any, ...] = ()
        self._write: Any = None
        self._body: Iterable[bytes] = ()
        self._is_untouched = False

    def of(self, app: Any, environ: dict[str, Any]) -> Any:
        try:
            self._body = self._visiting(app, environ, self._start)
        except BaseException:
            self._visit.settle()
            raise
        if self._is_untouched:
            return self._body
        if type(self._body) in (list, tuple):  # a server counts the length of one piece itself
            return [self._fed(b"".join(self._body), is_last=True)]
        return self

    def __iter__(self) -> Iterator[bytes]:
        pieces = self._visiting(iter, self._body)
        while (piece := self._visiting(next, pieces, None)) is not None:
            piece = self._fed(piece)
            if self._write:  # no piece, not even an empty one, may come before the headers
                yield piece
        if last := self._fed(b"", is_last=True):
            yield last

    def close(self) -> None:
        self._visit.settle()
        if hasattr(self._body, "close"):
            self._body.close()

    def _visiting(self, function: Callable[..., Any], *arguments: Any) -> Any:
        token = current_visit.set(self._visit)
        try:
            return function(*arguments)
        finally:
            current_visit.reset(token)

    def _start(self, status: str, headers: Headers, *error: Any, **named: Any) -> Any:
        error = (*error, *named.values())
        if self._write:  # the server knows whether it is too late for another response
            self._visit.respond(500, [])
            return self._start_response(status, headers, *error)
        self._status, self._error = status, error
        now = self._visit.respond(int(status[:3]), headers)
        self._is_untouched = now is not None
        if now is None:
            return self._write_fed
        self._write = self._start_response(status, now, *error)
        return self._write

    def _write_fed(self, piece: bytes) -> None:
        if piece := self._fed(piece):
            self._write(piece)

    def _fed(self, piece: bytes, *, is_last: bool = False) -> bytes:
        headers, piece = self._visit.feed(piece, is_last=is_last)
        if headers is not None:
            self._write = self._start_response(self._status, headers, *self._error)
        return piece
