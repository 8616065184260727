"""A trace's waterfall: for those who may see the trace, and for anyone who has a link that one of them has shared."""

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from tabmate.errors import NotFound, NotSignedIn
from tabmate.stores.traces.store import Shown
from tabmate_gateway import waterfall
from tabmate_gateway.access.caller import Caller
from tabmate_gateway.routing import WATERFALL_SCOPES, WaterfallCaller, bearer_token, signed_in_router
from tabmate_gateway.state import Gateway

pages = APIRouter(prefix="/waterfalls", include_in_schema=False)
router = signed_in_router("Waterfalls")

_FILES = StaticFiles(directory=waterfall.ASSETS, check_dir=False)
_GONE = "This waterfall has expired, was deleted, or is somebody else's. Its owner can share it with you."


class Share(BaseModel):
    url: str | None = Field(description="Opens the waterfall with no sign-in. Null while it is not shared.")


@pages.get("/assets/{name}")
async def waterfall_asset(name: str, request: Request) -> Response:
    response = await _FILES.get_response(name, request.scope)
    response.headers["Cache-Control"] = "no-cache"  # after an upgrade, no old script may meet a new one
    return response


@pages.get("/frame")
async def waterfall_frame() -> Response:
    return waterfall.empty_page()


@pages.get("/{token}")
async def waterfall_page(token: str, request: Request, gateway: Gateway, share: str = "") -> Response:
    linked = ""
    if share:
        may_see = await gateway.traces.is_shared_with(token, share)
    else:
        try:
            caller = await gateway.sign_in.caller(bearer_token(request))
        except NotSignedIn:
            return waterfall.sign_in_page()
        caller.require(*WATERFALL_SCOPES)
        may_see = await gateway.traces.may_see(caller.viewer, token)
        token, linked = await gateway.traces.widest(caller.viewer, token)
    packed = await gateway.traces.packed_report(token) if may_see else None
    return waterfall.page(packed, linked) if packed else waterfall.expired_page()


@router.get("/waterfalls/{token}/data", include_in_schema=False)
async def waterfall_data(token: str, gateway: Gateway, caller: WaterfallCaller) -> Response:
    token, linked = await _shown(token, gateway, caller)
    packed = await gateway.traces.packed_report(token)
    if not packed:
        raise NotFound(_GONE)
    return waterfall.data(packed, linked)


@router.get("/waterfalls/{token}/share")
async def read_share(token: str, request: Request, gateway: Gateway, caller: WaterfallCaller) -> Share:
    token, _ = await _shown(token, gateway, caller)
    return _share(request, token, await gateway.traces.share_secret(token))


@router.put("/waterfalls/{token}/share")
async def share_waterfall(token: str, request: Request, gateway: Gateway, caller: WaterfallCaller) -> Share:
    """Makes a second link, which needs no sign-in. A waterfall that is shared already keeps that link."""
    token, _ = await _shown(token, gateway, caller)
    secret = await gateway.traces.share(token)
    if not secret:
        raise NotFound(_GONE)
    return _share(request, token, secret)


@router.delete("/waterfalls/{token}/share")
async def stop_sharing(token: str, gateway: Gateway, caller: WaterfallCaller) -> Share:
    """Ends the shared link for good: sharing again makes another."""
    token, _ = await _shown(token, gateway, caller)
    await gateway.traces.stop_sharing(token)
    return Share(url=None)


async def _shown(token: str, gateway: Gateway, caller: Caller) -> Shown:
    if not await gateway.traces.may_see(caller.viewer, token):
        raise NotFound(_GONE)
    return await gateway.traces.widest(caller.viewer, token)


def _share(request: Request, token: str, secret: str | None) -> Share:
    return Share(url=f"{request.base_url}waterfalls/{token}?share={secret}" if secret else None)
