"""OTLP/HTTP: where an OpenTelemetry exporter sends its spans, logs and metrics."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException, Request, Response

from tabmate.analysis.limits import MAX_BYTES
from tabmate.errors import TabmateError, Unavailable
from tabmate.jobs.traces import GatherExceptions, GatherSpans
from tabmate.stores.exports import Reason
from tabmate_gateway.routing import ExportCaller, signed_in_router
from tabmate_gateway.state import Gateway, State
from tabmate_gateway.surfaces import otlp

router = signed_in_router("Traces", max_body=MAX_BYTES)

MAX_LAG_SECONDS = 5

_REASONS: dict[int, Reason] = {400: "unreadable", 408: "unreadable", 413: "over_limit", 429: "over_limit"}
_EXPORT = {"requestBody": {"required": True, "content": {kind: {} for kind in otlp.MEDIA_TYPES}}}


@router.post(otlp.TRACES, openapi_extra=_EXPORT)
async def export_traces(request: Request, gateway: Gateway, caller: ExportCaller) -> Response:
    """OTLP/HTTP, gzipped or not. With sign-in it needs an API key. Replies and errors are OTLP's own."""
    is_protobuf = _is_protobuf(request)
    async with _counting_refusals(gateway):
        body = await _body(request, gateway)
        # The reply waits for the spans to be read and put aside, so what is acknowledged will be analysed.
        job = GatherSpans(user=caller.id, protobuf=is_protobuf, users=gateway.sign_in.users)
        return otlp.accepted(request, int(str(await gateway.bus.call(job, body))))


@router.post(otlp.LOGS, openapi_extra=_EXPORT)
async def export_logs(request: Request, gateway: Gateway, caller: ExportCaller) -> Response:
    """As `/v1/traces`. An exception is joined to its span, and every other record is dropped."""
    job = GatherExceptions(user=caller.id, protobuf=_is_protobuf(request))
    async with _counting_refusals(gateway):
        await gateway.bus.call(job, await _body(request, gateway))
    return otlp.accepted(request)


@router.post(otlp.METRICS, openapi_extra=_EXPORT)
async def export_metrics(request: Request, caller: ExportCaller) -> Response:
    """Accepted and dropped, since an SDK sends metrics by default and would report a refusal."""
    await request.body()
    return otlp.accepted(request)


def _is_protobuf(request: Request) -> bool:
    media_type = otlp.media_type(request)
    if media_type not in otlp.MEDIA_TYPES:
        raise TabmateError(f"The content type must be {' or '.join(otlp.MEDIA_TYPES)}.", status=415)
    if request.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip"):
        raise TabmateError("The only compression that can be read is gzip.", status=415)
    return media_type == otlp.PROTOBUF


async def _body(request: Request, gateway: State) -> bytes:
    if await gateway.exports.lag_seconds() > MAX_LAG_SECONDS:
        raise Unavailable("The analysis of traces is behind. Try again shortly, or sample fewer.", retry_after=2)
    return await request.body()


@asynccontextmanager
async def _counting_refusals(gateway: State) -> AsyncIterator[None]:
    try:
        yield
    except (TabmateError, HTTPException) as refusal:
        status = refusal.status if isinstance(refusal, TabmateError) else refusal.status_code
        await gateway.exports.count(_REASONS.get(status, "behind"), exports_refused=1)
        raise
