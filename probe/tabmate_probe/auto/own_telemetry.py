"""What Tabmate reads from an OpenTelemetry of the app's: its service, its exclusions, and the spans only it makes.

Nothing flows the other way. The app's provider, sampler, context and exporters hold what they hold without Tabmate.
"""

import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any
from urllib.parse import unquote, urlsplit

from tabmate_probe.auto.libraries import is_traced_by_tabmate
from tabmate_probe.auto.otel import context, trace
from tabmate_probe.auto.tracer import UNRECORDED, Span
from tabmate_probe.faults import contained

_TWIN = "_tabmate_twin"
_COPIED = ("set_attribute", "set_attributes", "add_event", "update_name", "end")
_OPTIONS = ("name", "context", "kind", "attributes")  # of `start_span`, in order
_MOST_EXCLUDED = 1000

_excluded: dict[tuple[bool, str], None] = {}  # whether it is a request to the app, and its address; oldest first


def resource() -> Mapping[str, Any]:
    """That of the app's provider, if it names the service."""
    provider = getattr(sys.modules.get("opentelemetry.trace"), "_TRACER_PROVIDER", None)  # the getter may load one
    attributes: Mapping[str, Any] = getattr(getattr(provider, "resource", None), "attributes", {})
    return {} if str(attributes.get("service.name", "unknown_service")).startswith("unknown_service") else attributes


def is_suppressed() -> bool:
    """Whether the app's OpenTelemetry has asked not to be traced here, as it does while it exports."""
    apps_context: Any = sys.modules.get("opentelemetry.context")
    key = getattr(apps_context, "_SUPPRESS_INSTRUMENTATION_KEY", None)
    return bool(key and apps_context.get_value(key))


def follow_exclusions(http: Any) -> None:
    """Each of the app's instrumentors asks an `ExcludeList`, whether its addresses came from code or a variable."""
    url_disabled = http.ExcludeList.url_disabled

    @functools.wraps(url_disabled)
    def url_disabled_noted(excluded: object, url: str) -> Any:
        is_disabled = url_disabled(excluded, url)
        if is_disabled:
            with contained("follow the app's exclusions"):
                _exclude(url)
        return is_disabled

    http.ExcludeList.url_disabled = url_disabled_noted


def follow_starlettes_exclusions(middleware: Any) -> None:
    """Starlette has a middleware of its own, with its own list."""
    call = middleware.OpenTelemetryMiddleware.__call__

    @functools.wraps(call)
    async def call_noted(instance: Any, scope: Any, receive: Any, send: Any) -> None:
        with contained("follow the app's exclusions"):
            url = str(middleware.URL(scope=scope)) if scope["type"] == "http" else ""
            if url and any(pattern.search(url) for pattern in instance._excluded_urls):
                _exclude(url)
        await call(instance, scope, receive, send)

    middleware.OpenTelemetryMiddleware.__call__ = call_noted


def is_excluded(span: Span) -> bool:
    if not _excluded or span.kind not in (trace.SpanKind.SERVER, trace.SpanKind.CLIENT):
        return False
    return _address(_url(span), is_request=span.kind is trace.SpanKind.SERVER) in _excluded


def _exclude(url: str) -> None:
    """Tabmate's span is the outer one for a request, and has begun. For a call it is the inner one, and will begin."""
    span: Any = trace.get_current_span()
    address = _address(url, is_request=True)
    if getattr(span, "kind", None) is trace.SpanKind.SERVER and _address(_url(span), is_request=True) == address:
        context.attach(trace.set_span_in_context(UNRECORDED))  # its instrumentor restores the context at its end
    else:
        address = _address(url, is_request=False)
    _excluded.pop(address, None)
    _excluded[address] = None
    if len(_excluded) > _MOST_EXCLUDED:
        _excluded.pop(next(iter(_excluded)), None)


def _url(span: Span) -> str:
    return str(span.attributes.get("http.url") or span.attributes.get("http.target") or "")


def _address(url: str, *, is_request: bool) -> tuple[bool, str]:
    parts = urlsplit(url)
    return is_request, unquote(parts.path) if is_request else f"{parts.hostname}{unquote(parts.path)}"


def follow_current_span(api: Any) -> None:
    """When the app makes a span the current one, its twin becomes so in Tabmate's trace."""
    use_span = api.use_span

    @contextmanager
    def use_both(span: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        twin = getattr(span, _TWIN, None)
        with (
            trace.use_span(twin, record_exception=False, set_status_on_exception=False) if twin else nullcontext(),
            use_span(span, *args, **kwargs) as used,
        ):
            try:
                yield used
            except Exception as error:
                if twin and not span.is_recording():  # else the span is told, and tells its twin
                    twin.record_exception(error)
                    twin.set_status(trace.StatusCode.ERROR)
                raise

    api.use_span = functools.wraps(use_span)(use_both)


def copy_spans_without_sdk(api: Any) -> None:
    """An app that has set no provider may still make spans, through the API alone. It sees them unrecorded, as ever."""
    initialise = api.ProxyTracer.__init__

    class Copying(api.NoOpTracer):  # type: ignore[misc]
        scope = ""

        def start_span(self, *args: Any, **kwargs: Any) -> Any:
            # A span of its own, since the API hands out the same one each time.
            span = api.NonRecordingSpan(super().start_span(*args, **kwargs).get_span_context())
            with contained("copy a span of the app's"):
                _add_twin(span, self.scope, dict(zip(_OPTIONS, args, strict=False)) | kwargs)
            return span

        @contextmanager
        def start_as_current_span(self, *args: Any, end_on_exit: bool = True, **kwargs: Any) -> Iterator[Any]:
            with api.use_span(self.start_span(*args, **kwargs), end_on_exit=end_on_exit) as span:
                yield span

    @functools.wraps(initialise)
    def initialise_copying(tracer: Any, *args: Any, **kwargs: Any) -> None:
        initialise(tracer, *args, **kwargs)
        with contained("copy a span of the app's"):
            if not is_traced_by_tabmate(tracer._instrumenting_module_name):
                tracer._noop_tracer = Copying()
                tracer._noop_tracer.scope = tracer._instrumenting_module_name

    api.ProxyTracer.__init__ = initialise_copying


def copy_spans(app_sdk: Any) -> None:
    """Give each span that only the app makes a twin in Tabmate's trace, also one that its sampler drops."""
    start_span = app_sdk.Tracer.start_span

    @functools.wraps(start_span)
    def start_both(tracer: Any, *args: Any, **kwargs: Any) -> Any:
        span = start_span(tracer, *args, **kwargs)
        with contained("copy a span of the app's"):
            scope = tracer._instrumentation_scope.name
            if not is_traced_by_tabmate(scope):
                _add_twin(span, scope, dict(zip(_OPTIONS, args, strict=False)) | kwargs)
        return span

    app_sdk.Tracer.start_span = start_both


def _add_twin(span: Any, scope: str, options: dict[str, Any]) -> None:
    kind = trace.SpanKind[options["kind"].name] if options.get("kind") else trace.SpanKind.INTERNAL
    if kind is trace.SpanKind.SERVER and trace.get_current_span().get_span_context().is_valid:
        return  # Tabmate has its own span for this request
    twin = _tracer(scope).start_span(
        options["name"], kind=kind, attributes=options.get("attributes"), start_time=options.get("start_time")
    )
    setattr(span, _TWIN, twin)
    for name in _COPIED:
        setattr(span, name, _tee(getattr(span, name), getattr(twin, name)))

    def set_status(status: Any, description: str | None = None) -> None:
        code = getattr(status, "status_code", status)
        twin.set_status(trace.StatusCode[code.name], getattr(status, "description", description))

    span.set_status = _tee(span.set_status, set_status)


def _tee(own: Callable[..., Any], copy: Callable[..., Any]) -> Callable[..., Any]:
    def both(*args: Any, **kwargs: Any) -> Any:
        with contained("copy a span of the app's"):
            copy(*args, **kwargs)
        return own(*args, **kwargs)

    return both


_tracer = functools.cache(trace.get_tracer)
