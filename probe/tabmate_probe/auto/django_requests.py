"""The span of a Django request, made around the handler and not by a middleware.

The stock middleware is synchronous, and so moves an async view to another task. It also checks the Host header before
the app's own middleware can answer, and keeps its state in `request.META`.
"""

import functools
import importlib
import sys
from contextlib import suppress
from typing import Any

from tabmate_probe.auto import streamed_bodies
from tabmate_probe.auto.libraries import OWN_HEADER, PRIVATE_COPY
from tabmate_probe.auto.otel import context, propagate, trace
from tabmate_probe.auto.tracer import UNRECORDED
from tabmate_probe.faults import contained

__tracebackhide__ = True  # for pytest

_OWN_HEADER = f"HTTP_{OWN_HEADER.upper().replace('-', '_')}"
_tracer = trace.get_tracer(f"{PRIVATE_COPY}.instrumentation.django")
_excluded = importlib.import_module(f"{PRIVATE_COPY}.util.http").get_excluded_urls("DJANGO")


def follow(base: Any) -> None:
    """`base` is the module `django.core.handlers.base`."""
    respond, respond_async = base.BaseHandler.get_response, base.BaseHandler.get_response_async

    @functools.wraps(respond)
    def respond_traced(handler: Any, request: Any) -> Any:
        span, token = _enter(request)
        try:
            return _noted(span, respond(handler, request))
        finally:
            _leave(request, span, token)

    @functools.wraps(respond_async)
    async def respond_traced_async(handler: Any, request: Any) -> Any:
        span, token = _enter(request)
        try:
            return _noted(span, await respond_async(handler, request))
        finally:
            _leave(request, span, token)

    base.BaseHandler.get_response, base.BaseHandler.get_response_async = respond_traced, respond_traced_async
    sys.modules["django.core.signals"].got_request_exception.connect(_record_exception)


def _enter(request: Any) -> tuple[Any, Any]:
    """The span, which is now the current one, and the token that undoes that."""
    span = UNRECORDED
    with contained("trace Django"):
        span = _start(request)
    return span, context.attach(trace.set_span_in_context(span))


def _leave(request: Any, span: Any, token: Any) -> None:
    with contained("trace Django"):
        if span.is_recording() and (match := _match(request)):
            _name(span, request.method, match)
    span.end()
    context.detach(token)


def _start(request: Any) -> Any:
    meta = request.META
    host = meta.get("HTTP_HOST") or meta.get("SERVER_NAME", "")
    url = f"{request._get_scheme()}://{host}{request.get_full_path()}"
    if _excluded.url_disabled(url.partition("?")[0]):
        return UNRECORDED
    attributes = {
        "http.method": request.method,
        "http.url": url,
        "http.user_agent": meta.get("HTTP_USER_AGENT") or None,
        "http.request.header.accept": [meta["HTTP_ACCEPT"]] if meta.get("HTTP_ACCEPT") else None,
        "net.peer.ip": meta.get("REMOTE_ADDR") or None,
    }
    if trace.get_current_span().get_span_context().is_valid:  # it is mounted in another app
        return _tracer.start_span(request.method, attributes=attributes)
    parent = meta.get(_OWN_HEADER) or meta.get("HTTP_TRACEPARENT")
    caller = propagate.extract({"traceparent": parent}) if parent else None
    return _tracer.start_span(request.method, caller, trace.SpanKind.SERVER, attributes)


def _match(request: Any) -> Any:
    """Also for a request that a middleware has answered: its route says which parts of its path are secrets."""
    if request.resolver_match:
        return request.resolver_match
    urls = sys.modules["django.urls"]
    with suppress(urls.Resolver404):
        return urls.resolve(request.path_info, getattr(request, "urlconf", None))
    return None


def _name(span: Any, method: str, match: Any) -> None:
    span.update_name(f"{method} {match.route or match.url_name or ''}".strip())
    if match.route:
        span.set_attribute("http.route", match.route)


def _noted(span: Any, response: Any) -> Any:
    with contained("trace Django"):
        span.set_attribute("http.status_code", response.status_code)
        if content_type := response.get("Content-Type"):
            span.set_attribute("http.response.header.content_type", [content_type])
        if response.status_code >= 500:
            span.set_status(trace.StatusCode.ERROR)
        streamed_bodies.follow_django(span, response)
    return response


def _record_exception(**_: object) -> None:
    with contained("trace Django"):
        if error := sys.exc_info()[1]:
            trace.get_current_span().record_exception(error)
