"""Before a route runs, the caller is identified and checked, and only then is the body read, up to a limit."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute

from tabmate.runtime.settings import Scope
from tabmate_gateway.access.caller import Caller
from tabmate_gateway.bodies import BodyLimit, LimitedRequest
from tabmate_gateway.state import State

_MAX_BODY = 2 * 2**20  # holds the longest question even when every character of it is escaped


@dataclass(frozen=True)
class _CallerWith:
    any_of: tuple[Scope, ...]

    async def __call__(self, request: Request) -> Caller:
        caller: Caller = request.state.caller
        return caller


# Each route of a `signed_in_router` takes one of these, which says what its caller must be allowed to do.
ChatCaller = Annotated[Caller, Depends(_CallerWith(("chat",)))]
ProblemsCaller = Annotated[Caller, Depends(_CallerWith(("problems",)))]
ExportCaller = Annotated[Caller, Depends(_CallerWith(("export",)))]
MetricsCaller = Annotated[Caller, Depends(_CallerWith(("metrics",)))]
WATERFALL_SCOPES: tuple[Scope, ...] = ("problems", "chat")  # the routes of both give links to waterfalls
WaterfallCaller = Annotated[Caller, Depends(_CallerWith(WATERFALL_SCOPES))]
ConsoleCaller = Annotated[Caller, Depends(_CallerWith(("chat", "problems")))]


def signed_in_router(
    tag: str, *, max_body: int = _MAX_BODY, too_large: str = "", shown_in_console: bool = False
) -> APIRouter:
    """A router whose routes all need a caller, when sign-in is on.

    A link that is clicked carries no token. If the routes are `shown_in_console`, it leads there, to sign in.
    """
    limit = BodyLimit(max_body, too_large or f"The request is larger than {max_body // 2**20} MB.")

    class Route(APIRoute):
        def __init__(self, *args: Any, openapi_extra: dict[str, Any] | None = None, **kwargs: Any) -> None:
            security: dict[str, Any] = {"security": [{"bearer": []}, {}]}
            super().__init__(*args, openapi_extra=security | (openapi_extra or {}), **kwargs)

        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()
            scopes = _scopes_of(self)

            async def guarded(request: Request) -> Response:
                if shown_in_console and _is_clicked_link(request):
                    return _to_console(self.path.format_map(request.path_params))
                state: State = request.app.state.gateway
                caller = await state.sign_in.caller(bearer_token(request))
                caller.require(*scopes)
                request.state.caller = caller
                with LimitedRequest(request, limit, state.body_budget, caller.id) as limited:
                    if limited.may_be_large and self.path.startswith("/sessions/{id}"):
                        await state.sessions.use(request.path_params["id"], caller.id, "read")
                    return await handle(limited)

            return guarded

    return APIRouter(tags=[tag], route_class=Route, strict_content_type=False)


def _scopes_of(route: APIRoute) -> tuple[Scope, ...]:
    """FastAPI reads the body before it calls a dependency, so the scope is taken from the signature instead."""
    for dependency in route.dependant.dependencies:
        if isinstance(dependency.call, _CallerWith):
            return dependency.call.any_of
    raise TypeError(f"The route {route.path} must take a caller, such as `caller: ChatCaller`.")


def _is_clicked_link(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "") and "authorization" not in request.headers


def _to_console(path: str) -> Response:
    """By a relative address, which also holds behind a proxy that adds a prefix."""
    root = "../" * (path.count("/") - 1) or "./"
    return RedirectResponse(f"{root}#{path}")


def bearer_token(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None
