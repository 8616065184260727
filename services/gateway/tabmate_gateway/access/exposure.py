"""Keeps a gateway that has no sign-in off the network, unless `ALLOW_ANONYMOUS` says that this is meant."""

import ipaddress

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tabmate.errors import SetupError
from tabmate.runtime.settings import Settings
from tabmate_gateway.access.origins import host_name, is_address

_WHAT_TO_SET = "Set OPENID_URL or API_KEYS, or set ALLOW_ANONYMOUS=true if that is what you want."


def check_exposure(settings: Settings, host: str) -> None:
    """Refuse to serve a network without sign-in by accident."""
    if not (settings.sign_in or settings.allow_anonymous or _is_loopback(host)):
        raise SetupError(
            f"Listening on {host or 'every address'} with no sign-in would let anyone on the network use the copilot. "
            f"{_WHAT_TO_SET}"
        )


def published_host(mapping: str) -> str:
    """The address in a container's `[ADDRESS:][PORT:]PORT`. It is empty for every address."""
    parts = mapping.rsplit(":", 2)
    return parts[0] if len(parts) == 3 else ""


class LoopbackOnly:
    """For a container that was told that it is published on loopback, which a second compose file can make untrue.

    A request to another of the machine's addresses shows that, and is refused. One to a name meets `ALLOWED_HOSTS`.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = host_name(Headers(scope=scope).get("host", "").lower()) if scope["type"] == "http" else ""
        if is_address(name) and not _is_loopback(name):
            detail = f"With no sign-in, this copilot is only for the machine that it runs on. {_WHAT_TO_SET}"
            await JSONResponse({"detail": detail}, 403)(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
