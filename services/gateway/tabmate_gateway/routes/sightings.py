"""The address that a manifest's rules have the extension fetch after each request of its tab."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from tabmate_gateway.sightings import Echo, echo

router = APIRouter(tags=["Traces"])


@router.get("/seen")
async def seen(
    request: Request,
    response: Response,
    kind: Literal["page", "form", "call"] = "page",
    origin: str = "",
    path: str = "",
) -> Echo:
    """Echoes its parameters, with the time. This has no sign-in, so it stores nothing.

    The extension posts the reply to its session's `/interactions`, and there it becomes a sighting.
    """
    response.headers["Cache-Control"] = "no-store"
    # The extension does not escape what it fills in, so a `&` or a `+` there belongs to the path.
    _, is_last, as_sent = request.scope["query_string"].decode("latin-1").partition("&path=")
    return echo(kind, origin, as_sent if is_last else path)
