"""Replies to an exporter, in the encoding of its request, as the OTLP specification asks."""

from collections.abc import Mapping

from fastapi import Request, Response
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tabmate.errors import TabmateError

TRACES, LOGS, METRICS = PATHS = ("/v1/traces", "/v1/logs", "/v1/metrics")
PROTOBUF, JSON = MEDIA_TYPES = ("application/x-protobuf", "application/json")


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def accepted(request: Request, rejected_spans: int = 0) -> Response:
    """With nothing rejected the reply is empty, and so the same for logs and metrics."""
    reply = ExportTraceServiceResponse()
    if rejected_spans:
        reply.partial_success.rejected_spans = rejected_spans
        reply.partial_success.error_message = (
            "Some spans could not be read or had no trace id, or were past a limit. `tabmate status` says which."
        )
    return _encoded(request, reply, 200, {})


def refused(request: Request, error: TabmateError, headers: Mapping[str, str]) -> Response:
    return _encoded(request, Status(message=error.message), error.status, headers)


def _encoded(request: Request, message: Message, status: int, headers: Mapping[str, str]) -> Response:
    if media_type(request) == PROTOBUF:
        return Response(message.SerializeToString(), status, headers, PROTOBUF)
    return Response(MessageToJson(message, indent=None), status, headers, JSON)
