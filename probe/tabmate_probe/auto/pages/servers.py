"""Where the app is wrapped: in the server, so outside all of its caches and compression, and unseen by test clients.

Under a server that has no such place, the framework's outermost call is wrapped instead.
"""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

from tabmate_probe.auto.imports import when_imported
from tabmate_probe.auto.plan import Plan

__tracebackhide__ = True  # for pytest

_OTHER_SERVERS = ("cheroot", "daphne", "gevent.pywsgi", "granian", "gunicorn", "hypercorn", "mod_wsgi", "uwsgi")

Wrap = Callable[[Any], Any]


def hook_servers(plan: Plan) -> None:
    @functools.cache
    def pages() -> Any:
        visit = importlib.import_module(f"{__package__}.visit")
        importlib.import_module("tabmate_probe.request_facts").holders.append(visit.hold_span)
        return visit.Pages(plan.page_relay, plan.page_notice)

    @functools.cache
    def server(interface: str) -> Any:
        return functools.partial(importlib.import_module(f"{__package__}.{interface}").serve, pages())

    def wsgi(app: Any) -> Any:
        return functools.partial(server("wsgi"), app)

    def asgi(app: Any) -> Any:
        return functools.partial(server("asgi"), app)

    hooks: list[tuple[str, Callable[..., None], tuple[Any, ...]]] = [
        ("wsgiref.handlers", _wrap_argument, (wsgi, "BaseHandler.run", 1, "application")),
        ("werkzeug.serving", _wrap_argument, (wsgi, "make_server", 2, "app")),
        ("waitress.server", _wrap_argument, (wsgi, "create_server", 0, "application")),
        ("gunicorn.workers.base", _wrap_in_gunicorn, (wsgi,)),
        ("uvicorn.config", _wrap_in_uvicorn, (asgi,)),
        ("django.core.handlers.wsgi", _wrap_wsgi_class, (wsgi, "WSGIHandler")),
        ("flask.app", _wrap_wsgi_class, (wsgi, "Flask")),
        ("falcon.app", _wrap_wsgi_class, (wsgi, "App")),
        ("pyramid.router", _wrap_wsgi_class, (wsgi, "Router")),
        ("django.core.handlers.asgi", _wrap_asgi_class, (asgi, "ASGIHandler")),
        ("starlette.applications", _wrap_asgi_class, (asgi, "Starlette")),
    ]
    if plan.send_at_once:
        hooks += [(f"playwright.{api}", _follow_playwright, (plan.page_relay,)) for api in ("sync_api", "async_api")]
    for module, hook, arguments in hooks:
        when_imported(module, functools.partial(hook, *arguments))


def _follow_playwright(relay: str, api: Any) -> None:
    importlib.import_module(f"{__package__}.browser_tests").follow(relay, api)


def _wrap_argument(wrap: Wrap, name: str, position: int, keyword: str, module: Any) -> None:
    class_name, _, name = name.rpartition(".")
    owner = getattr(module, class_name) if class_name else module
    function = getattr(owner, name)

    @functools.wraps(function)
    def with_wrapped_app(*args: Any, **kwargs: Any) -> Any:
        if keyword in kwargs:
            kwargs[keyword] = wrap(kwargs[keyword])
        elif position < len(args):
            args = (*args[:position], wrap(args[position]), *args[position + 1 :])
        return function(*args, **kwargs)

    setattr(owner, name, with_wrapped_app)


def _wrap_in_gunicorn(wrap: Wrap, base: Any) -> None:
    load = base.Worker.load_wsgi

    @functools.wraps(load)
    def load_wrapped(worker: Any) -> None:
        load(worker)
        if type(worker).__name__ in ("SyncWorker", "ThreadWorker", "GeventWorker", "EventletWorker"):  # not ASGI's
            worker.wsgi = wrap(worker.wsgi)

    base.Worker.load_wsgi = load_wrapped


def _wrap_in_uvicorn(wrap: Wrap, module: Any) -> None:
    load = module.Config.load

    @functools.wraps(load)
    def load_wrapped(config: Any) -> None:
        load(config)
        config.loaded_app = wrap(config.loaded_app)

    module.Config.load = load_wrapped


def _is_under_another_server() -> bool:
    return not sys.modules.keys().isdisjoint(_OTHER_SERVERS)


def _wrap_wsgi_class(wrap: Wrap, name: str, module: Any) -> None:
    call = getattr(module, name).__call__

    @functools.wraps(call)
    def call_wrapped(app: Any, environ: Any, start_response: Any) -> Any:
        if _is_under_another_server():
            return wrap(functools.partial(call, app))(environ, start_response)
        return call(app, environ, start_response)

    getattr(module, name).__call__ = call_wrapped


def _wrap_asgi_class(wrap: Wrap, name: str, module: Any) -> None:
    call = getattr(module, name).__call__

    @functools.wraps(call)
    async def call_wrapped(app: Any, scope: Any, receive: Any, send: Any) -> None:
        inner = functools.partial(call, app)
        await (wrap(inner) if _is_under_another_server() else inner)(scope, receive, send)

    getattr(module, name).__call__ = call_wrapped
