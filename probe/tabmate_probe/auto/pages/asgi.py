"""A browser's requests of an ASGI app."""

import sys
from typing import Any

from tabmate_probe.activities import current_task
from tabmate_probe.auto.pages import own_paths
from tabmate_probe.auto.pages.headers import Headers
from tabmate_probe.auto.pages.visit import Pages, Visit, current_visit

__tracebackhide__ = True  # for pytest

_SEEN = "tabmate.seen"
_OF_A_BROWSER = (b"sec-fetch-dest", b"upgrade-insecure-requests")
_WITHOUT_A_BODY = ("http.response.pathsend", "http.response.zerocopysend")  # the server would send a file itself


async def serve(pages: Pages, app: Any, scope: Any, receive: Any, send: Any) -> None:
    if scope["type"] != "http" or _SEEN in scope:
        await app(scope, receive, send)
    elif (path := scope["path"].removeprefix(scope.get("root_path", ""))) in own_paths.PATHS:
        await _answer(pages, path, scope, receive, send)
    elif any(name in _OF_A_BROWSER for name, _ in scope["headers"]):
        await _visit(pages, app, scope, receive, send)
    else:
        await app(scope, receive, send)


async def _answer(pages: Pages, path: str, scope: Any, receive: Any, send: Any) -> None:
    request = _request(scope)
    reply = own_paths.refusal(scope["method"], path, request)
    if not reply:
        body, has_more = b"", scope["method"] == "POST"
        while has_more and len(body) <= own_paths.LONGEST_REPORT:
            message = await receive()
            body, has_more = body + message.get("body", b""), message.get("more_body", False)
        in_thread = sys.modules["asyncio"].to_thread if current_task() else sys.modules["trio"].to_thread.run_sync
        reply = await in_thread(own_paths.answer, pages, path, request, body)
    await send({"type": "http.response.start", "status": reply.status, "headers": _encoded(reply.headers)})
    await send({"type": "http.response.body", "body": reply.body})


async def _visit(pages: Pages, app: Any, scope: Any, receive: Any, send: Any) -> None:
    scope[_SEEN] = True
    visit = Visit(pages, scope["method"], scope.get("scheme", "http"), _request(scope))
    if conditions := visit.conditions():
        kept = [(name, value) for name, value in scope["headers"] if name.decode("latin-1") not in conditions]
        scope["headers"] = kept + _encoded([(name, value) for name, value in conditions.items() if value])
    if visit.is_navigation and scope.get("extensions"):
        scope["extensions"] = {name: one for name, one in scope["extensions"].items() if name not in _WITHOUT_A_BODY}
    start: dict[str, Any] = {}
    has_started = False

    async def send_added_to(message: Any) -> None:
        nonlocal has_started
        if message["type"] == "http.response.start":
            start.update(message)
            headers = visit.respond(message["status"], _decoded(message.get("headers", ())))
            message = None
        elif message["type"] == "http.response.body":
            headers, body = visit.feed(message.get("body", b""), is_last=not message.get("more_body"))
            message = {**message, "body": body} if has_started or headers is not None or not start else None
        else:
            headers = None
        if headers is not None:
            has_started = True
            await send({**start, "headers": _encoded(headers)})
        if message:
            await send(message)

    token = current_visit.set(visit)
    try:
        await app(scope, receive, send_added_to)
    finally:
        current_visit.reset(token)
        visit.settle()


def _request(scope: Any) -> dict[str, str]:
    headers = _decoded(scope["headers"])
    # HTTP/2 sends each cookie in a header of its own.
    return dict(headers) | {"cookie": "; ".join(value for name, value in headers if name == "cookie")}


def _decoded(headers: Any) -> Headers:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers]


def _encoded(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode("latin-1"), value.encode("latin-1")) for name, value in headers]
