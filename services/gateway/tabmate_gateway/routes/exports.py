"""OTLP/HTTP: where an OpenTelemetry exporter sends its spans."""

from fastapi import Request, Response

from tabmate.errors import TabmateError
from tabmate.jobs.traces import GatherSpans
from tabmate.stores.traces.limits import MAX_BYTES
from tabmate_gateway.routing import ExportCaller, signed_in_router
from tabmate_gateway.state import Gateway
from tabmate_gateway.surfaces import otlp

router = signed_in_router("Traces", max_body=MAX_BYTES)

_EXPORT = {"requestBody": {"required": True, "content": {kind: {} for kind in otlp.MEDIA_TYPES}}}


@router.post(otlp.PATH, openapi_extra=_EXPORT)
async def export_traces(request: Request, gateway: Gateway, caller: ExportCaller) -> Response:
    """OTLP/HTTP, gzipped or not. With sign-in it needs an API key. Replies and errors are OTLP's own."""
    users, media_type = gateway.sign_in.users, otlp.media_type(request)
    if media_type not in otlp.MEDIA_TYPES:
        raise TabmateError(f"The content type must be {' or '.join(otlp.MEDIA_TYPES)}.", status=415)
    if request.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip"):
        raise TabmateError("The only compression that can be read is gzip.", status=415)
    job = GatherSpans(user=caller.id, protobuf=media_type == otlp.PROTOBUF, users=users)
    # The reply waits for the spans to be read, so that a bad export is refused. They are analysed later.
    rejected = await gateway.bus.call(job, await request.body())
    return otlp.accepted(request, int(str(rejected)))
