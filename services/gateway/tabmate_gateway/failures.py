"""The one place where an error becomes a response: a plain sentence, in the shape that the route's clients expect."""

from collections.abc import Mapping
from typing import Any

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from redis.exceptions import OutOfMemoryError, RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tabmate.errors import BadInput, NotFound, TabmateError, Unavailable, describe
from tabmate.runtime import metrics
from tabmate.runtime.connection import DISK_FULL, REDIS_FULL, cannot_write_to_disk
from tabmate_gateway.surfaces import completions, otlp

log = structlog.get_logger()

_SENTENCES = {
    "Not Found": "There is nothing at this address.",
    "Method Not Allowed": "This address takes another method.",
}
_RESPONSES_PATH = "/v1/responses"  # where some of OpenAI's clients go by default
_NO_RESPONSES_API = "Tabmate serves chat completions, not the Responses API. In the Vercel AI SDK, call `.chat(model)`."


class Failure(BaseModel):
    detail: str


def handle_failures(app: FastAPI) -> None:
    for kind in (TabmateError, HTTPException, RequestValidationError, RedisError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _respond)


async def _respond(request: Request, cause: Exception) -> Response:
    error = NotFound(_NO_RESPONSES_API) if request.url.path == _RESPONSES_PATH else as_sentence(cause)
    metrics.REFUSALS.labels(error.status).inc()
    headers = dict(cause.headers or {}) if isinstance(cause, HTTPException) else {}
    if error.retry_after or error.status == 503:
        headers["Retry-After"] = str(error.retry_after or 5)
    if error.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if request.url.path in otlp.PATHS:
        return otlp.refused(request, error, headers)
    return JSONResponse(_shaped(request.url.path, error), error.status, headers)


def as_sentence(cause: Exception) -> TabmateError:
    match cause:
        case TabmateError():
            return cause
        case HTTPException():
            return TabmateError(_SENTENCES.get(cause.detail, cause.detail), status=cause.status_code)
        case RequestValidationError():
            return BadInput(_invalid(cause.errors()[0]))
        case OutOfMemoryError():
            return Unavailable(REDIS_FULL)
        case RedisError() if cannot_write_to_disk(cause):
            return Unavailable(DISK_FULL)
        case RedisError():
            log.warning("A request failed at Redis.", reason=type(cause).__name__)
            return Unavailable("The copilot cannot reach its Redis. Try again shortly.")
        case ClientDisconnect():
            return BadInput("The request was cut off.")
    return TabmateError("Something went wrong in the copilot. Its log has the cause.")


def _invalid(problem: Mapping[str, Any]) -> str:
    if tuple(problem["loc"]) == ("body",) and problem["type"] != "value_error":
        return "The body must be a JSON object, sent as application/json."
    return describe([{**problem, "loc": problem["loc"][1:]}])


def _shaped(path: str, error: TabmateError) -> dict[str, Any]:
    if path.startswith("/functions/"):
        return {"error": error.message}
    if path.startswith(("/v1/chat", "/v1/models", _RESPONSES_PATH)):
        return completions.error(error.message, error.status)
    return {"detail": error.message}
