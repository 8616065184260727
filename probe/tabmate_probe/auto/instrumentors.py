"""Starting the private copy of each stock instrumentor, with what some of them need to work unattended."""

import functools
import importlib
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tabmate_probe.auto import streamed_bodies
from tabmate_probe.auto.libraries import PRIVATE_COPY, Library
from tabmate_probe.auto.otel import trace
from tabmate_probe.auto.tracer import UNRECORDED, current_trace
from tabmate_probe.faults import contained


def instrument(library: Library, module: Any) -> None:
    special = {"flask": _instrument_flask, "starlette": _instrument_starlette}
    special.get(library.package, _instrument)(library, module)


def _instrument(library: Library, _module: object = None) -> None:
    module_name, class_name = library.instrumentor.split(":")
    with _without_warnings():
        getattr(_instrumentation(module_name), class_name)().instrument()


def _instrumentation(name: str) -> Any:
    return importlib.import_module(f"{PRIVATE_COPY}.instrumentation.{name}")


@contextmanager
def _without_warnings() -> Iterator[None]:
    """A suite may turn warnings into errors. `catch_warnings` would make Python show the app's own warnings anew."""
    filters: Any = warnings.filters
    ignore_all = ("ignore", None, Warning, None, 0)
    filters.insert(0, ignore_all)
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(ignore_all)


def _instrument_flask(_library: Library, flask: Any) -> None:
    """Each app as it is made. The stock way puts a subclass in the place of `flask.Flask`."""
    with _without_warnings():
        instrument_app = _instrumentation("flask").FlaskInstrumentor.instrument_app
    initialise = flask.Flask.__init__

    @functools.wraps(initialise)
    def initialise_traced(app: Any, *args: Any, **kwargs: Any) -> None:
        initialise(app, *args, **kwargs)
        with contained("trace Flask"), _without_warnings():
            instrument_app(app)

    flask.Flask.__init__ = initialise_traced
    finalize = flask.Flask.finalize_request

    @functools.wraps(finalize)
    def finalize_and_follow(*args: Any, **kwargs: Any) -> Any:
        response = finalize(*args, **kwargs)
        streamed_bodies.follow_flask(response)
        return response

    flask.Flask.finalize_request = finalize_and_follow


def _instrument_starlette(_library: Library, applications: Any) -> None:
    """Around the whole app, FastAPI's too. The stock way rebuilds the middleware, and upsets the app's own."""
    call = applications.Starlette.__call__

    async def call_app(scope: Any, receive: Any, send: Any) -> None:
        span = trace.get_current_span()
        handled_outside = sys.exc_info()[1]

        async def send_noting_errors(message: Any) -> None:
            # Starlette sends its 500 while it handles the exception, and the span ends with that response.
            error = sys.exc_info()[1]
            if message.get("status") == 500 and error and error is not handled_outside:
                span.record_exception(error)
            await send(message)

        # Its background tasks run after the response, and so after the span's end.
        unfinished = request.unfinished if (request := current_trace()) else set()
        unfinished.add(send_noting_errors)
        try:
            await call(scope["app"], scope, receive, send_noting_errors)
        finally:
            unfinished.discard(send_noting_errors)

    @functools.cache
    def traced(framework: str) -> Any:
        with contained("trace Starlette"), _without_warnings():
            return _instrumentation("asgi").OpenTelemetryMiddleware(
                call_app,
                excluded_urls=importlib.import_module(f"{PRIVATE_COPY}.util.http").get_excluded_urls(framework.upper()),
                default_span_details=_instrumentation(framework)._get_default_span_details,
                tracer=trace.get_tracer(f"{PRIVATE_COPY}.instrumentation.{framework}"),
            )
        return call_app

    @functools.wraps(call)
    async def call_traced(app: Any, scope: Any, receive: Any, send: Any) -> None:
        if _is_excluded_by_fastapi(app, scope):
            with trace.use_span(UNRECORDED):
                await call(app, scope, receive, send)
            return
        scope["app"] = app
        await traced("fastapi" if "fastapi" in sys.modules else "starlette")(scope, receive, send)

    applications.Starlette.__call__ = call_traced


def _is_excluded_by_fastapi(app: Any, scope: Any) -> bool:
    """As in `FastAPI(telemetry={"exclude": …})`."""
    with contained("follow the app's exclusions"):
        exclude = getattr(app, "_telemetry", {}).get("exclude")
        return bool(exclude and scope["type"] != "lifespan" and exclude(scope))
    return False
