"""The console's static files. All that it does, it does through the public routes."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

from tabmate.analysis.kinds import LABELS
from tabmate.runtime.settings import Settings
from tabmate_gateway.state import Gateway

router = APIRouter(include_in_schema=False)

_FILES = StaticFiles(directory=Path(__file__).parents[1] / "console", check_dir=False)
# Trusted Types turns any later slip that would parse a model's text as HTML into an error.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; frame-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; connect-src 'self'"
)


@router.api_route("/", methods=["GET", "HEAD"])
async def console(request: Request, gateway: Gateway) -> Response:
    return await console_file("index.html", request, gateway)


@router.get("/console/kinds.json")
async def kinds() -> Mapping[str, object]:
    return LABELS


@router.get("/console/{path:path}")
async def console_file(path: str, request: Request, gateway: Gateway) -> Response:
    response = await _FILES.get_response(path, request.scope)
    response.headers.update(
        {
            "Content-Security-Policy": f"{_POLICY} {_identity_provider(gateway.settings)}".rstrip(),
            "Cache-Control": "no-cache",  # after an upgrade, no old script may meet a new one
            "Referrer-Policy": "same-origin",  # a sign-in returns here with its code in the address
            "X-Content-Type-Options": "nosniff",
        }
    )
    return response


def _identity_provider(settings: Settings) -> str:
    """The one other origin that the page may call, to sign in."""
    if not settings.openid_url:
        return ""
    address = urlsplit(settings.manifest_openid_url or settings.openid_url)
    return f"{address.scheme}://{address.netloc}"
