"""The waterfall page. A link opened from the sidebar carries no sign-in, so its token is the key."""

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

from tabmate_gateway.state import Gateway
from tabmate_gateway.waterfall import ASSETS, expired_page, page

router = APIRouter(prefix="/waterfalls", include_in_schema=False)

_FILES = StaticFiles(directory=ASSETS, check_dir=False)


@router.get("/{token}")
async def waterfall(token: str, gateway: Gateway) -> Response:
    packed = await gateway.traces.packed_report(token)
    return page(packed) if packed else expired_page()


@router.get("/assets/{name}")
async def waterfall_asset(name: str, request: Request) -> Response:
    response = await _FILES.get_response(name, request.scope)
    response.headers["Cache-Control"] = "no-cache"  # after an upgrade, no old script may meet a new one
    return response
