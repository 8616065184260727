"""What the extension reads when a copilot is added."""

from typing import Any

from fastapi import APIRouter, Request, Response

from tabmate.agent_folder.manifest import SIGHTING_URL
from tabmate.agent_folder.page_rules import with_page_rules
from tabmate_gateway.state import Gateway

router = APIRouter(tags=["Agent"])


@router.get("/manifest.json")
async def manifest(request: Request, gateway: Gateway) -> dict[str, Any]:
    """The agent's manifest, as the extension reads it."""
    served = gateway.folder.served_manifest(gateway.settings)
    for rule in served.get("onHttpRequest", ()):
        for action in rule["actions"]:
            call = action.get("recordInteraction", {}).get("httpRequest")
            if call and call["url"].startswith(SIGHTING_URL):
                call["url"] = f"{request.base_url}seen?{call['url'].removeprefix(SIGHTING_URL)}"
    rules = with_page_rules(served.get("onHttpRequest", []), gateway.folder.manifest, str(request.base_url))
    return served | {"onHttpRequest": rules}


@router.get("/logo.png", response_class=Response, responses={200: {"content": {"image/png": {}}}})
async def logo(gateway: Gateway) -> Response:
    return Response(gateway.folder.logo, media_type="image/png", headers={"Cache-Control": "max-age=300"})
