"""The gateway as an ASGI application."""

import re
from collections.abc import AsyncIterator, MutableMapping
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import structlog
from fastapi import FastAPI

from tabmate.runtime.settings import Settings
from tabmate.runtime.telemetry import is_tracing
from tabmate_gateway.access.origins import guard_origins
from tabmate_gateway.failures import Failure, handle_failures
from tabmate_gateway.routes import (
    agent,
    console,
    exports,
    health,
    interactions,
    mcp,
    me,
    memories,
    messages,
    metrics,
    page,
    passages,
    problems,
    questions,
    sessions,
    sightings,
    traces,
    usage,
    voice,
    waterfall,
)
from tabmate_gateway.routes.polls import PollRoute
from tabmate_gateway.state import State

log = structlog.get_logger()

_CALLS_A_MODEL = re.compile(r"/(questions|transcriptions|transcripts|completions)$|^/functions/")

# A request is matched against these in order, so the busiest come first.
_ROUTERS = (
    questions.router,
    interactions.router,
    exports.router,
    sightings.router,
    page.router,
    sessions.router,
    messages.router,
    voice.router,
    memories.router,
    passages.router,
    problems.router,
    traces.router,
    mcp.router,
    usage.router,
    me.router,
    agent.router,
    waterfall.pages,
    waterfall.router,
    metrics.router,
    health.router,
    health.probes,
    console.router,
)


def create_app(settings: Settings) -> FastAPI:
    state = State(settings)
    for warning in state.folder.warnings:
        log.warning(warning)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with state.connected():
            yield

    app = FastAPI(
        title="Tabmate",
        summary="The backend for a copilot in a browser tab.",
        version=version("tabmate"),
        lifespan=lifespan,
        redoc_url=None,
        telemetry={
            "tracing": is_tracing(),  # or FastAPI would look for a provider at every request
            "operation_spans": False,
            "metrics": False,
            "logs": False,
            "exclude": _is_not_traced,
        },
        responses={"default": {"model": Failure, "description": "One plain sentence that says what went wrong."}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.gateway = state
    app.router.routes.insert(0, PollRoute(state))
    for router in _ROUTERS:
        app.include_router(router)
    handle_failures(app)
    guard_origins(app, settings)
    _describe_bearer(app)
    return app


def _is_not_traced(scope: MutableMapping[str, Any]) -> bool:
    """Only what calls a model is traced. Polls would drown it, and tracing an export to ourselves would never end."""
    return not _CALLS_A_MODEL.search(scope["path"])


def _describe_bearer(app: FastAPI) -> None:
    describe = app.openapi
    bearer = {"type": "http", "scheme": "bearer", "description": "With sign-in on: an access token or an API key."}

    def with_bearer() -> dict[str, object]:
        description = describe()
        description["components"]["securitySchemes"] = {"bearer": bearer}
        return description

    app.openapi = with_bearer  # type: ignore[method-assign]
