"""The shop put together, and traced with the ordinary OpenTelemetry SDK."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.sqlalchemy import SQLAlchemyInstrumentor
from opentelemetry.instrumentation.urllib import URLLibInstrumentor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from sqlalchemy.exc import OperationalError
from starlette.routing import Mount, Route, Router

import tabmate_probe
from examples.shop import carriers
from examples.shop.database import create_database
from examples.shop.editing import EditablePages
from examples.shop.sessions import TraceSessions


def create_app(url: str, folder: Path, export_to: str | None, pages_file: Path | None = None) -> Router:
    """The shop that is reached at `url`, with its database in `folder`. Once per process, like all instrumentation.

    `pages_file` is a copy of the pages to serve, which may be edited while the shop runs.
    """
    sessions = TraceSessions()
    processors: list[SpanProcessor] = [sessions]
    if export_to:
        # This is all that Tabmate needs of an app. The SDK's own delay of five seconds would feel slow in a sidebar.
        processors.append(BatchSpanProcessor(OTLPSpanExporter(export_to), schedule_delay_millis=200))

    provider = _provider("shop", processors)
    # The probe adds the shop's own lines of code. `tabmate trace` would do this, and all of the set-up around it.
    tabmate_probe.install(provider, root=str((pages_file or Path(__file__)).parent))
    engine = create_database(folder / "shop.db")
    SQLAlchemyInstrumentor().instrument(engine=engine, tracer_provider=provider)
    URLLibInstrumentor().instrument(tracer_provider=provider)

    def shop_of(pages: ModuleType) -> FastAPI:
        shop = _traced(provider)
        shop.state.engine = engine
        shop.state.tracer = provider.get_tracer("shop")
        shop.state.carriers_url = f"{url}/carriers"
        shop.include_router(pages.router)
        shop.include_router(sessions.router)
        shop.add_exception_handler(OperationalError, pages.database_failed)
        shop.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
        return shop

    quotes = _traced(_provider("carriers", processors))
    quotes.include_router(carriers.router)
    if not pages_file:
        return Router([Mount("/carriers", quotes), Mount("", shop_of(import_module("examples.shop.pages")))])
    editable = EditablePages(pages_file, shop_of)
    fix = Route("/admin/fix", editable.toggle_fix, methods=["POST"])
    return Router([Mount("/carriers", quotes), fix, Mount("", editable)])


def _provider(service: str, processors: Sequence[SpanProcessor]) -> TracerProvider:
    provider = TracerProvider(resource=Resource({"service.name": service}), shutdown_on_exit=False)
    for processor in processors:
        provider.add_span_processor(processor)
    return provider


def _traced(provider: TracerProvider) -> FastAPI:
    return FastAPI(
        openapi_url=None,
        telemetry={
            "tracer_provider": provider,
            "operation_spans": False,
            "exclude": lambda scope: scope["path"].startswith(("/admin/", "/static/")),
        },
    )
