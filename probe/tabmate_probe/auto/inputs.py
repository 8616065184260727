"""A request's input: its method, address and body, and who sent it. Only a keyed digest of it leaves the app.

Tokens that differ each time that a form is sent are left out. The body is taken only as the app read it.
"""

import functools
import hashlib
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from tabmate_probe.activities import Activity, current_activity

ATTRIBUTE = "tabmate.input"

_FORM_TOKEN = re.compile(r"csrf|xsrf|authenticity|^_token$|^_$", re.IGNORECASE)
_IDLE_COOKIE = re.compile(r"csrf|xsrf|^_(?:ga|gid|gcl|fb|hj|pk)|^messages$", re.IGNORECASE)
_TELLING_HEADER = re.compile(
    r"authorization$|accept$|x-(?!.*(?:csrf|xsrf|request|trace|forward|b3|correlation|real-ip|time|nonce))"
)
_OF_THE_INPUT = ("cookie", "content-length", "transfer-encoding")
_LONGEST_FORM = 65_536
_NO_FIELDS = repr(([], []))
_STREAMED = "_tabmate_streamed"  # on a Django request: a checksum of what has been read from it


class _Body:
    """What an ASGI app has received."""

    def __init__(self) -> None:
        self.start, self.digest = b"", hashlib.sha256()

    def add(self, chunk: bytes) -> None:
        self.digest.update(chunk)
        self.start += chunk[: _LONGEST_FORM - len(self.start)]


class _Asgi(NamedTuple):
    scope: Mapping[str, Any]
    body: _Body


_asgi_request: ContextVar[_Asgi | None] = ContextVar("tabmate_asgi_request", default=None)


def follow_django(base: Any) -> None:
    resolve = base.BaseHandler.resolve_request

    @functools.wraps(resolve)
    def resolve_noted(handler: Any, request: Any) -> Any:
        activity = current_activity()
        if activity:
            activity.of_request[ATTRIBUTE] = request
        return resolve(handler, request)

    base.BaseHandler.resolve_request = resolve_noted
    # Django keeps no body that is read as a stream, as older releases of Django REST framework read JSON.
    requests = sys.modules["django.http.request"].HttpRequest
    requests.read, requests.readline = _digesting(requests.read), _digesting(requests.readline)


def _digesting(read: Callable[..., bytes]) -> Callable[..., bytes]:
    @functools.wraps(read)
    def digesting(request: Any, /, *args: Any, **kwargs: Any) -> bytes:
        chunk = read(request, *args, **kwargs)
        if chunk and isinstance(chunk, bytes):
            # A number, so that the request can still be copied. The size of the chunks does not change it.
            vars(request)[_STREAMED] = zlib.crc32(chunk, vars(request).get(_STREAMED, 0))
        return chunk

    return digesting


def follow_starlette(applications: Any) -> None:
    call = applications.Starlette.__call__

    @functools.wraps(call)
    async def call_noted(app: Any, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await call(app, scope, receive, send)  # type: ignore[no-any-return]
        body = _Body()

        async def receive_noted() -> Any:
            message = await receive()
            body.add(message.get("body") or b"")
            return message

        token = _asgi_request.set(_Asgi(scope, body))
        try:
            await call(app, scope, receive_noted, send)
        finally:
            _asgi_request.reset(token)

    applications.Starlette.__call__ = call_noted


def input_of(request: Activity) -> str | None:
    """As a text to take the digest of. None for another framework, or for a body that the app did not read."""
    flask, django, asgi = sys.modules.get("flask"), request.of_request.get(ATTRIBUTE), _asgi_request.get()
    if django is not None:
        return _of_django(django)
    if flask and flask.has_request_context():
        return _of_flask(flask.request._get_current_object())
    return _of_asgi(asgi) if asgi else None


def _of_flask(request: Any) -> str | None:
    read = vars(request)
    is_form = read.get("form") or read.get("files")
    body = _form(request.form.lists(), request.files.items(multi=True)) if is_form else _bytes(read.get("_cached_data"))
    return _text(request.method, request.path, request.query_string, request.headers.items(), body)


def _of_django(request: Any) -> str | None:
    read = vars(request)
    is_form = read.get("_post") or read.get("_files")
    checksum = zlib.crc32(read["_body"]) if read.get("_body") else read.get(_STREAMED)
    raw = None if checksum is None else str(checksum)
    body = _form(request.POST.lists(), request.FILES.items()) if is_form else raw
    query = request.META.get("QUERY_STRING", "").encode(errors="replace")
    # `request.headers` would first go through all of `META`, which may hold the process's whole environment.
    headers = [(name, value) for key, value in request.META.items() if (name := _header_in_meta(key))]
    return _text(request.method, request.path, query, headers, body)


@functools.lru_cache(maxsize=1024)
def _header_in_meta(key: str) -> str:
    """The header's name, if it bears on the input."""
    name = key.removeprefix("HTTP_").replace("_", "-").lower()
    is_a_header = key.startswith("HTTP_") or key == "CONTENT_LENGTH"
    return name if is_a_header and (name in _OF_THE_INPUT or _TELLING_HEADER.match(name)) else ""


def _of_asgi(request: _Asgi) -> str | None:
    scope, body = request
    headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in scope["headers"]]
    is_form = "urlencoded" in dict(headers).get("content-type", "") and len(body.start) < _LONGEST_FORM
    text = (
        _form(parse_qsl(body.start.decode("latin-1"), keep_blank_values=True)) if is_form else body.digest.hexdigest()
    )
    return _text(scope["method"], scope["path"], scope.get("query_string", b""), headers, text if body.start else None)


def _text(method: str, path: str, query: bytes, headers: Iterable[tuple[str, str]], body: str | None) -> str | None:
    named = {name.lower(): value for name, value in headers}
    if body is None and (named.get("content-length", "0") not in ("", "0") or "transfer-encoding" in named):
        return None
    cookies = sorted(map(str.strip, named["cookie"].split(";"))) if "cookie" in named else ()
    sender = [cookie for cookie in cookies if cookie and not _IDLE_COOKIE.search(cookie.partition("=")[0])]
    sender += sorted([f"{name}: {value}" for name, value in named.items() if _TELLING_HEADER.match(name)])
    fields = _form(parse_qsl(query.decode("latin-1"), keep_blank_values=True)) if query else _NO_FIELDS
    return repr((method, path, fields, sender, body))


def _form(fields: Iterable[tuple[str, Any]], files: Iterable[tuple[str, Any]] = ()) -> str:
    """A file goes by its name, and by its size where that is known."""
    kept = sorted(((name, value) for name, value in fields if not _FORM_TOKEN.search(name)), key=lambda one: one[0])
    return repr((kept, [(name, repr(file), getattr(file, "size", None)) for name, file in files]))


def _bytes(body: bytes | None) -> str | None:
    return hashlib.sha256(body).hexdigest() if body else None
