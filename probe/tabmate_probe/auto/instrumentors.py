"""Starting each stock instrumentor when the app imports its library, with what some of them need to work unattended."""

import contextvars
import functools
import importlib
import sys
import warnings
from typing import Any

from opentelemetry.trace import TracerProvider

from tabmate_probe.auto.imports import when_imported
from tabmate_probe.auto.libraries import LIBRARIES, Library
from tabmate_probe.faults import contained

_DJANGO_MIDDLEWARE = "opentelemetry.instrumentation.django.middleware.otel_middleware._DjangoMiddleware"
# The instrumentor declines SQLAlchemy 2.1, whose events are those of 2.0.
_ANY_VERSION = {"sqlalchemy"}


def instrument_on_import(provider: TracerProvider) -> None:
    for library in LIBRARIES:
        hook = _instrument_django if library.package == "django" else _instrument
        when_imported(library.module, functools.partial(hook, library, provider))
    when_imported("sqlite3", _trace_sqlite_shortcuts)
    when_imported("aiosqlite", _carry_context_into_aiosqlite)


def _instrument(library: Library, provider: TracerProvider, _module: object = None) -> None:
    module_name, class_name = f"opentelemetry.instrumentation.{library.instrumentor}".split(":")
    # A test suite may turn warnings into errors, and these are not its own.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        instrumentor_class = getattr(importlib.import_module(module_name), class_name, None)
        if instrumentor_class is None:
            return  # the app is in the middle of importing it, to use it itself
        instrumentor = instrumentor_class()
        if not instrumentor.is_instrumented_by_opentelemetry:
            instrumentor.instrument(tracer_provider=provider, skip_dep_check=library.package in _ANY_VERSION)
            _give_way_to_the_app(instrumentor)


def _give_way_to_the_app(instrumentor: Any) -> None:
    """An instrumentor is a singleton that starts once. If the app starts it too, the app's options must count."""

    def instrument(**options: Any) -> Any:
        del instrumentor.instrument
        with contained("hand an instrumentor over to the app"):
            instrumentor.uninstrument()
        return instrumentor.instrument(**options)

    instrumentor.instrument = instrument


def _instrument_django(library: Library, provider: TracerProvider, handlers: Any) -> None:
    """Wait until a handler loads its middleware: any earlier, the instrumentor may configure empty settings."""
    load_middleware = handlers.BaseHandler.load_middleware
    settings = handlers.settings

    @functools.wraps(load_middleware)
    def load_with_tracing(*args: Any, **kwargs: Any) -> Any:
        own = settings.MIDDLEWARE
        if _DJANGO_MIDDLEWARE not in own:
            with contained("trace Django"):
                settings.MIDDLEWARE = list(own)
                _instrument(library, provider)
                settings.MIDDLEWARE = [_DJANGO_MIDDLEWARE, *own]
        try:
            return load_middleware(*args, **kwargs)
        finally:
            settings.MIDDLEWARE = own

    handlers.BaseHandler.load_middleware = load_with_tracing


def _trace_sqlite_shortcuts(sqlite3: Any) -> None:
    """The stock instrumentor sees only cursors, and so misses `connection.execute(…)`, which most apps write."""
    proxy_class: Any = importlib.import_module("wrapt").ObjectProxy

    class Connection(proxy_class):  # type: ignore[misc]
        def execute(self, *args: Any) -> Any:
            return self.cursor().execute(*args)

        def executemany(self, *args: Any) -> Any:
            return self.cursor().executemany(*args)

        def backup(self, target: Any, **options: Any) -> Any:
            return self.__wrapped__.backup(_unwrapped(target), **options)

        def __enter__(self) -> Any:
            self.__wrapped__.__enter__()
            return self

    def connect(wrapped: Any, _instance: object, args: Any, kwargs: Any) -> Any:
        connection = wrapped(*args, **kwargs)
        # A subclass may have an `execute` of its own.
        return Connection(connection) if connection.__class__ is sqlite3.Connection else connection

    for module in (sqlite3, sqlite3.dbapi2):
        sys.modules["wrapt"].wrap_function_wrapper(module, "connect", connect)


def _unwrapped(proxy: Any) -> Any:
    while hasattr(proxy, "__wrapped__"):
        proxy = proxy.__wrapped__
    return proxy


def _carry_context_into_aiosqlite(aiosqlite: Any) -> None:
    """It runs all of a connection's queries on one thread, which would count them to the request that opened it."""
    execute = aiosqlite.Connection._execute

    @functools.wraps(execute)
    async def execute_in_context(connection: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        return await execute(connection, contextvars.copy_context().run, function, *args, **kwargs)

    aiosqlite.Connection._execute = execute_in_context
