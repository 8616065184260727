"""For `--serve-traces`: the shop runs the ordinary OpenTelemetry SDK itself, and keeps its spans for the extension."""

from pathlib import Path

from fastapi import FastAPI
from opentelemetry.instrumentation.sqlalchemy import SQLAlchemyInstrumentor
from opentelemetry.instrumentation.urllib import URLLibInstrumentor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from sqlalchemy import Engine

import tabmate_probe
from examples.shop.sessions import TraceSessions


class OwnTracing:
    """Once per process, like all instrumentation."""

    def __init__(self, engine: Engine, root: Path) -> None:
        self._sessions = TraceSessions()
        self._providers = {service: self._provider(service) for service in ("shop", "carriers")}
        provider = self._providers["shop"]
        tabmate_probe.install(provider, root=str(root))  # adds the shop's own lines of code
        SQLAlchemyInstrumentor().instrument(engine=engine, tracer_provider=provider)
        URLLibInstrumentor().instrument(tracer_provider=provider)

    def new_app(self, service: str) -> FastAPI:
        app = FastAPI(
            openapi_url=None,
            telemetry={
                "tracer_provider": self._providers[service],
                "operation_spans": False,
                "exclude": lambda scope: scope["path"].startswith("/admin/"),
            },
        )
        app.include_router(self._sessions.router)
        return app

    def _provider(self, service: str) -> TracerProvider:
        provider = TracerProvider(resource=Resource({"service.name": service}), shutdown_on_exit=False)
        provider.add_span_processor(self._sessions)
        return provider
