"""OTLP/HTTP: where an OpenTelemetry exporter sends its spans."""

from fastapi import HTTPException, Request, Response

from tabmate.analysis.limits import MAX_BYTES
from tabmate.errors import TabmateError, Unavailable
from tabmate.jobs.traces import GatherSpans
from tabmate.stores.exports import Reason
from tabmate_gateway.routing import ExportCaller, signed_in_router
from tabmate_gateway.state import Gateway
from tabmate_gateway.surfaces import otlp

router = signed_in_router("Traces", max_body=MAX_BYTES)

MAX_LAG_SECONDS = 5

_REASONS: dict[int, Reason] = {400: "unreadable", 408: "unreadable", 413: "over_limit", 429: "over_limit"}
_EXPORT = {"requestBody": {"required": True, "content": {kind: {} for kind in otlp.MEDIA_TYPES}}}


@router.post(otlp.PATH, openapi_extra=_EXPORT)
async def export_traces(request: Request, gateway: Gateway, caller: ExportCaller) -> Response:
    """OTLP/HTTP, gzipped or not. With sign-in it needs an API key. Replies and errors are OTLP's own."""
    users, media_type = gateway.sign_in.users, otlp.media_type(request)
    if media_type not in otlp.MEDIA_TYPES:
        raise TabmateError(f"The content type must be {' or '.join(otlp.MEDIA_TYPES)}.", status=415)
    if request.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip"):
        raise TabmateError("The only compression that can be read is gzip.", status=415)
    try:
        if await gateway.exports.lag_seconds() > MAX_LAG_SECONDS:
            raise Unavailable("The analysis of traces is behind. Try again shortly, or sample fewer.", retry_after=2)
        body = await request.body()
        # The reply waits for the spans to be read and put aside, so what is acknowledged will be analysed.
        job = GatherSpans(user=caller.id, protobuf=media_type == otlp.PROTOBUF, users=users)
        rejected = await gateway.bus.call(job, body)
    except (TabmateError, HTTPException) as refusal:
        status = refusal.status if isinstance(refusal, TabmateError) else refusal.status_code
        await gateway.exports.count(_REASONS.get(status, "behind"), exports_refused=1)
        raise
    return otlp.accepted(request, int(str(rejected)))
