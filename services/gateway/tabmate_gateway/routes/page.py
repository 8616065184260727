"""The page script, and where it sends its reports."""

import gzip
import hashlib
from functools import cache

from fastapi import APIRouter, Request, Response

from tabmate.agent_folder.page_rules import REPORT_PATH
from tabmate.analysis.formats.page_report import MAX_REPORT_BYTES
from tabmate_gateway.bodies import BodyLimit, LimitedRequest
from tabmate_gateway.page_reports import take_direct
from tabmate_gateway.routing import bearer_token
from tabmate_gateway.state import Gateway
from tabmate_probe.page import page_script

router = APIRouter(tags=["Traces"])

_LIMIT = BodyLimit(MAX_REPORT_BYTES, f"A page's report may have {MAX_REPORT_BYTES:,} bytes.")
_FOR_ANY_PAGE = {"Cross-Origin-Resource-Policy": "cross-origin", "Access-Control-Allow-Origin": "*"}


@router.get("/page.js", response_class=Response, responses={200: {"content": {"text/javascript": {}}}})
async def read_page_script(request: Request, gateway: Gateway) -> Response:
    """For a page that `tabmate trace` does not serve."""
    script, zipped, etag = _script(gateway.folder.manifest.options.read_page)
    headers = {"ETag": f"W/{etag}", "Cache-Control": "no-cache", "Vary": "Accept-Encoding", **_FOR_ANY_PAGE}
    if etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        script, headers["Content-Encoding"] = zipped, "gzip"
    return Response(script, media_type="text/javascript", headers=headers)


@router.post(REPORT_PATH, status_code=202, openapi_extra={"security": [{"bearer": []}, {}]})
async def report_page(request: Request, response: Response, gateway: Gateway) -> dict[str, str]:
    """What the page script saw. With sign-in it needs an API key, and without, a page of your own."""
    response.headers["Cross-Origin-Resource-Policy"] = "cross-origin"
    if not gateway.settings.sign_in:
        gateway.page_access.require_own_page(request.headers.get("origin"))
    elif request.headers.get("sec-fetch-mode") == "no-cors":
        return {}  # the extension relays it, and a refusal would be an error in the page's console
    caller = await gateway.sign_in.caller(bearer_token(request))
    caller.require("export")
    with LimitedRequest(request, _LIMIT, gateway.body_budget, caller.id) as limited:
        await take_direct(await limited.body(), caller.id, gateway)
    return {}


@cache
def _script(read_page: bool) -> tuple[bytes, bytes, str]:
    """As it is, compressed, and its tag."""
    script = page_script(read_page=read_page)
    return script, gzip.compress(script), f'"{hashlib.sha256(script).hexdigest()[:20]}"'
