"""What the page did, the extension's poll for news, and a session's traces."""

from typing import Annotated

from fastapi import Query, Request
from pydantic import BaseModel, Field

from tabmate.analysis.formats.page_report import is_page_report
from tabmate.analysis.limits import MAX_BYTES
from tabmate.errors import BadInput
from tabmate.jobs.traces import RecordInteraction, Upload
from tabmate_gateway.news import news_for
from tabmate_gateway.page_reports import take_relayed
from tabmate_gateway.routing import ChatCaller, signed_in_router
from tabmate_gateway.sightings import sighting_in
from tabmate_gateway.state import Gateway
from tabmate_gateway.streaming import unless_hung_up
from tabmate_gateway.surfaces.problems import TraceItem

router = signed_in_router("Traces", max_body=MAX_BYTES)

# The extension polls with the first, and records a request that had no body as the second.
_NOTHING = (b"", b"null", b"{}")
_ANY_JSON = {"requestBody": {"required": False, "content": {"application/json": {"schema": {}}}}}
_ANY_FILE = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}


class Summary(BaseModel):
    summary: str = Field(description="Markdown. Empty when there is nothing to say.")


class SessionTraces(BaseModel):
    traces: list[TraceItem]


class Uploaded(Summary, SessionTraces):
    pass


@router.post("/sessions/{id}/interactions", openapi_extra=_ANY_JSON)
async def interact(id: str, request: Request, gateway: Gateway, caller: ChatCaller) -> Summary:
    """A trace gives the problems that are new to the session. Other JSON is kept as context. No body is a poll."""
    body = await request.body()  # a trace is never parsed here: that can take seconds
    if len(body) < 16 and body.strip() in _NOTHING:
        return Summary(summary=await news_for(gateway, await gateway.sessions.use(id, caller.id, "poll")))
    if is_page_report(body):
        await take_relayed(body, request, await gateway.sessions.use(id, caller.id, "read"), gateway)
        return Summary(summary="")
    session = await gateway.sessions.use(id, caller.id)
    sighting = sighting_in(body, request, session)
    if sighting:
        await gateway.sightings.add(sighting)
        return Summary(summary="")
    job = RecordInteraction(user=caller.id, session=id)
    summary = await unless_hung_up(request, gateway.bus.call(job, body, cap=gateway.limits.running_cap))
    return Summary(summary=str(summary))


@router.post("/sessions/{id}/traces", openapi_extra=_ANY_FILE)
async def upload_traces(
    id: str,
    request: Request,
    gateway: Gateway,
    caller: ChatCaller,
    example: Annotated[bool, Query(description="Leave it out of the problems and routes.")] = False,
) -> Uploaded:
    """A file in OTLP, Jaeger, Zipkin or HAR. Its findings are given even if the session has heard them before."""
    body = await request.body()
    session = await gateway.sessions.use(id, caller.id)
    if not body:
        raise BadInput("This file is empty.")
    job = RecordInteraction(user=caller.id, session=id, is_file=True, is_example=example)
    result = await unless_hung_up(request, gateway.bus.call(job, body, cap=gateway.limits.running_cap))
    upload = Upload.model_validate(result)
    traces = await gateway.traces.among([caller.id], upload.records)
    return Uploaded(summary=upload.summary, traces=[TraceItem.of(trace, session.base_url) for trace in traces])


@router.get("/sessions/{id}/traces")
async def list_session_traces(id: str, gateway: Gateway, caller: ChatCaller) -> SessionTraces:
    """The session's latest hundred traces, newest first."""
    session = await gateway.sessions.use(id, caller.id, "read")
    traces = await gateway.traces.of_session(caller.id, id)
    return SessionTraces(traces=[TraceItem.of(trace, session.base_url) for trace in traces])
