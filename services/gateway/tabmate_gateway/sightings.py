"""From the extension's requests to sightings."""

import re
import time
from typing import Literal

from fastapi import Request
from pydantic import BaseModel, Field, ValidationError

from tabmate.stores.sessions import Session
from tabmate.stores.sightings import Browser, Sighting
from tabmate_gateway.state import State
from tabmate_probe.masking.addresses import mask_path

_LONGEST_PATH = 1000
_LARGEST_ECHO = 8192
_OLDEST_ECHO_SECONDS = 20  # the extension gives up on it after 15
_EXTENSION = re.compile(r"[\w-]+-extension://")


class _Echoed(BaseModel):
    kind: Literal["page", "form", "call"]
    origin: str = Field(max_length=300)
    path: str = Field(max_length=_LONGEST_PATH)
    at: float = Field(allow_inf_nan=False)


class Echo(BaseModel):
    tabmate_sighting: _Echoed


def echo(kind: Literal["page", "form", "call"], origin: str, path: str) -> Echo:
    return Echo(tabmate_sighting=_Echoed(kind=kind, origin=origin[:300], path=path[:_LONGEST_PATH], at=time.time()))


def sighting_in(body: bytes, request: Request, session: Session) -> Sighting | None:
    """None if the body is something else."""
    if len(body) > _LARGEST_ECHO or b"tabmate_sighting" not in body:
        return None
    try:
        echoed = Echo.model_validate_json(body).tabmate_sighting
    except ValidationError:
        return None
    now = time.time()
    # For `/` and `/orders` the extension gives "/": JavaScript's substring(1, 0) swaps its ends.
    folder = "" if echoed.path == "/" else echoed.path
    return Sighting(
        session=session.id,
        user=session.user,
        kind=echoed.kind,
        at=min(max(echoed.at, now - _OLDEST_ECHO_SECONDS), now),  # the caller could have written any time
        origin=echoed.origin,
        folder=mask_path(folder),
        browser=browser_of(request),
    )


async def note_start(request: Request, session: Session, gateway: State) -> None:
    """The request that opens the copilot is not sighted, so the session's start stands in for it."""
    origin = request.headers.get("origin", "")
    is_a_web_page = origin.startswith("http")  # such as the console
    if _EXTENSION.match(origin):
        await gateway.sightings.open_tab(session.id)
    if gateway.folder.manifest.has_sighting_rules and not is_a_web_page:
        start = Sighting(
            session=session.id, user=session.user, kind="start", at=time.time(), browser=browser_of(request)
        )
        await gateway.sightings.add(start)


def browser_of(request: Request) -> Browser:
    return Browser.of(request.client.host if request.client else "", request.headers.get("user-agent", ""))
