"""The shop put together. It needs no tracing of its own, since the demo runs it as `tabmate trace` does."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from sqlalchemy import Engine
from sqlalchemy.exc import OperationalError
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.routing import BaseRoute, Mount, Route, Router

from examples.shop import carriers
from examples.shop.editing import EditablePages


def create_app(url: str, engine: Engine, pages_file: Path | None = None, *, serve_traces: bool = False) -> Router:
    """The shop that is reached at `url`. `pages_file` has the pages to serve, and may be edited while the shop runs."""
    tracing = None
    if serve_traces:
        from examples.shop.own_tracing import OwnTracing

        tracing = OwnTracing(engine, (pages_file or Path(__file__)).parent)

    def new_app(service: str) -> FastAPI:
        return tracing.new_app(service) if tracing else FastAPI(openapi_url=None)

    def shop_of(pages: ModuleType) -> FastAPI:
        shop = new_app("shop")
        shop.state.engine = engine
        shop.state.carriers_url = f"{url}/carriers"
        shop.include_router(pages.router)
        shop.add_exception_handler(OperationalError, pages.database_failed)
        return shop

    quotes = new_app("carriers")
    quotes.include_router(carriers.router)
    static = ExceptionMiddleware(StaticFiles(directory=Path(__file__).parent / "static"))  # which answers the 404s
    routes: list[BaseRoute] = [Mount("/carriers", quotes), Mount("/static", static)]
    if not pages_file:
        return Router([*routes, Mount("", shop_of(import_module("examples.shop.pages")))])
    editable = EditablePages(pages_file, shop_of)
    return Router([*routes, Route("/admin/fix", editable.toggle_fix, methods=["POST"]), Mount("", editable)])
