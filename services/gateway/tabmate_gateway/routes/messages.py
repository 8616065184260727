"""The agent without a session, for any OpenAI client and for callers of Agent Beta's function."""

import time
from typing import Any

import structlog
from fastapi import Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from tabmate.bus.feed import Feed
from tabmate.errors import NotFound, TabmateError
from tabmate.jobs.events import Error, Event
from tabmate_gateway.access.caller import Caller
from tabmate_gateway.chat_requests import ChatRequest
from tabmate_gateway.routing import ChatCaller, signed_in_router
from tabmate_gateway.state import Gateway, State
from tabmate_gateway.streaming import PING_SECONDS, EventStream, unless_hung_up, whole
from tabmate_gateway.surfaces.completions import Completion

log = structlog.get_logger()
router = signed_in_router("Messages")


class FunctionFailure(BaseModel):
    error: str


class OpenAIFailure(BaseModel):
    error: dict[str, str | None]


def _responses(failure: type[BaseModel]) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {"text/event-stream": {}}}, "default": {"model": failure}}


@router.post("/functions/v1/{name}", responses=_responses(FunctionFailure))
async def call_function(
    name: str, body: ChatRequest, request: Request, gateway: Gateway, caller: ChatCaller
) -> Response:
    """`{role, content}`, or with `stream` OpenAI's chunks. `name` is `AGENT_NAME`."""
    if name != gateway.settings.agent_name:
        raise NotFound(f"There is no such agent. This one is {gateway.settings.agent_name}.")
    answer = await _answer(body, request, gateway, caller)
    return answer if isinstance(answer, Response) else JSONResponse(answer["choices"][0]["message"])


@router.post("/v1/chat/completions", responses=_responses(OpenAIFailure))
async def complete_chat(body: ChatRequest, request: Request, gateway: Gateway, caller: ChatCaller) -> Response:
    answer = await _answer(body, request, gateway, caller)
    return answer if isinstance(answer, Response) else JSONResponse(answer)


@router.get("/v1/models", responses={"default": {"model": OpenAIFailure}})
async def list_models(gateway: Gateway, caller: ChatCaller) -> dict[str, Any]:
    return {"object": "list", "data": [_model(gateway.settings.agent_name)]}


@router.get("/v1/models/{id:path}", responses={"default": {"model": OpenAIFailure}})
async def read_model(id: str, gateway: Gateway, caller: ChatCaller) -> dict[str, Any]:
    """Any name reaches the same agent, so a client that checks its model's name first always finds it."""
    return _model(id or gateway.settings.agent_name)


def _model(id: str) -> dict[str, Any]:
    return {"id": id, "object": "model", "created": 0, "owned_by": "tabmate"}


async def _answer(body: ChatRequest, request: Request, gateway: State, caller: Caller) -> Response | dict[str, Any]:
    await gateway.limits.admit(caller.id)
    feed = await gateway.bus.open(body.question(caller, str(request.base_url)), cap=gateway.limits.running_cap)
    log.info("Question accepted.", job=feed.id)
    usage = bool(body.stream_options and body.stream_options.include_usage)
    completion = Completion(feed.id, gateway.settings.agent_name, include_usage=usage)
    if not body.stream:
        return completion.whole(_unless_failed(await whole(request, feed)))
    try:
        first = await unless_hung_up(request, _first_events(feed))
        _unless_failed(first[:1])
    except BaseException:
        feed.close()
        raise
    return EventStream(feed, completion.frames, first=first)


async def _first_events(feed: Feed) -> list[Event]:
    """Holding the headers back for a while lets a model that fails outright be an HTTP error, which clients retry."""
    give_up = time.monotonic() + 3 * PING_SECONDS
    async for events in feed:
        if events or time.monotonic() > give_up:
            return events
    return []


def _unless_failed(events: list[Event]) -> list[Event]:
    for event in events:
        if isinstance(event, Error):
            raise TabmateError(event.message, status=event.status)
    return events
