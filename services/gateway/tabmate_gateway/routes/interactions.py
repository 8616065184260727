"""What the page did, the extension's poll for news, and the traces that have come of both."""

from datetime import datetime

from fastapi import Request
from pydantic import BaseModel, Field

from tabmate.jobs.traces import RecordInteraction
from tabmate.stores.traces.limits import MAX_BYTES
from tabmate.stores.traces.store import TRACES_PER_USER
from tabmate_gateway.news import news_for
from tabmate_gateway.routing import ChatCaller, signed_in_router
from tabmate_gateway.state import Gateway
from tabmate_gateway.streaming import unless_hung_up

router = signed_in_router("Traces", max_body=MAX_BYTES)

# The extension polls with the first, and records a request that had no body as the second.
_NOTHING = (b"", b"null", b"{}")
_ANY_JSON = {"requestBody": {"required": False, "content": {"application/json": {"schema": {}}}}}


class Told(BaseModel):
    summary: str = Field(description="Markdown. Empty when there is nothing to say.")


class ListedTrace(BaseModel):
    trace_id: str
    name: str
    started_at: datetime
    request_ms: float
    findings: int
    waterfall: str = Field(description="A page that anyone who has this address may open, until it expires.")


class Traces(BaseModel):
    traces: list[ListedTrace]


@router.post("/sessions/{id}/interactions", openapi_extra=_ANY_JSON)
async def interact(id: str, request: Request, gateway: Gateway, caller: ChatCaller) -> Told:
    """OTLP, Jaeger, Zipkin or HAR gives its top findings. Other JSON is kept as context. No body is a poll for news."""
    body = await request.body()  # never parsed here: that can take seconds
    if len(body) < 16 and body.strip() in _NOTHING:
        return Told(summary=await news_for(gateway, await gateway.sessions.use(id, caller.id, "poll")))
    session = await gateway.sessions.use(id, caller.id)
    job = RecordInteraction(user=caller.id, session=id, base_url=session.base_url)
    return Told(summary=str(await unless_hung_up(request, gateway.bus.call(job, body, cap=gateway.limits.running_cap))))


@router.get("/sessions/{id}/traces")
async def list_traces(id: str, gateway: Gateway, caller: ChatCaller) -> Traces:
    """The session's traces, newest first."""
    session = await gateway.sessions.use(id, caller.id, "read")
    listed = [
        ListedTrace(
            trace_id=trace.summary.trace_id,
            name=trace.summary.name,
            started_at=trace.summary.started_at,
            request_ms=trace.summary.request_ms,
            findings=len(trace.summary.findings),
            waterfall=f"{session.base_url}waterfalls/{trace.token}",
        )
        for trace in await gateway.traces.recent(caller.id, id, TRACES_PER_USER)
    ]
    return Traces(traces=listed)
