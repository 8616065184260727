"""How a model call can fail, and what to tell the user. A provider's own words may quote a key, so they stay here."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

from tabmate.errors import BadInput

_TOO_LONG = re.compile(
    r"context.(length|size|window|limit)|maximum context|(prompt|input|request) is too long|too many (input )?tokens"
    r"|reduce the length|input token count|request too large",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"api.key.(not valid|invalid|expired)|(valid|incorrect) api.key", re.IGNORECASE)
_FILTERED = re.compile(r"content_filter|invalid_prompt|bio_policy|policy_violation")
_BAD_GENERATIONS = ("tool_use_failed", "output_parse_failed")  # Groq's 400 for a model's slip, which a retry fixes
_ABOUT_THE_REQUEST = (400, 402, 404, 405, 413, 422, 500, 501)
_IDENTIFIER = re.compile(r"[\w.\[\]]{1,80}", re.ASCII)
_LONGEST_COMPLAINT = 2000
_SENTENCES = {
    401: "The model provider refused the copilot's API key.",
    402: "The model provider says that the account is out of credit.",
    403: "The model provider does not let the copilot's API key use this model.",
    404: "The model provider does not know this model, or its address is wrong.",
    429: "The model provider is over its rate limit. Try again shortly.",
}
FILTERED = "The model provider's content filter stopped this answer."


class ContextTooLong(BadInput):
    def __init__(self) -> None:
        super().__init__("This is more than the model can read at once. Try a shorter question.")


@dataclass(eq=False)
class CallFailed(Exception):
    sentence: str
    """For the user."""
    retry: bool
    status: int = 0
    retry_after: float = 0
    too_long: bool = False
    code: str | None = None
    parameter: str | None = None
    complaint: str = field(default="", repr=False)
    """What the provider said, if that may tell how to ask better."""

    def __str__(self) -> str:
        return self.sentence


class Stalled(CallFailed):
    def __init__(self) -> None:
        super().__init__("The model stopped answering. Try again shortly.", retry=True)


def broke_off() -> CallFailed:
    return CallFailed("The connection to the model provider failed. Try again shortly.", retry=True)


def refusal(status: int, error: Any, headers: Mapping[str, str] | None = None) -> CallFailed:
    """`error` is the `error` member of the provider's reply, or else the whole reply."""
    fields = _fields(error)
    words = str(error)[:_LONGEST_COMPLAINT]
    code = _identifier(fields.get("code")) or _identifier(fields.get("type"))
    failed = partial(CallFailed, code=code, parameter=_identifier(fields.get("param")))

    if code in _BAD_GENERATIONS:
        return failed("The model could not write a valid tool call. Try again.", retry=True, status=status)
    if status == 400 and _FILTERED.search(words):
        return failed(FILTERED, retry=False, status=status)
    if "insufficient_quota" in words:  # OpenAI sends it as a 429, but waiting does not help
        status = 402
    if status == 400 and _BAD_KEY.search(words):  # Gemini and xAI
        status = 401

    is_passing = status in (408, 409, 429) or status >= 500
    if is_passing:
        sentence = f"The model provider is failing (HTTP {status}). Try again shortly."
    else:
        sentence = f"The model provider refused the request (HTTP {status})."
    return failed(
        _SENTENCES.get(status, sentence),
        retry=is_passing,
        status=status,
        retry_after=_wait(headers or {}),
        too_long=status == 413 or (status in (400, 422, 500) and bool(_TOO_LONG.search(words))),
        complaint=f"HTTP {status} {words}" if status in _ABOUT_THE_REQUEST else "",
    )


def refusal_in_stream(error: Any) -> CallFailed:
    """An error that follows a 200. OpenRouter and Groq name the real status in it, and OpenAI gives only a code."""
    fields = _fields(error)
    for name in ("code", "status", "status_code"):
        value = str(fields.get(name))
        if re.fullmatch(r"[45]\d\d", value):
            return refusal(int(value), error)
    if fields.get("code") == "rate_limit_exceeded":
        return refusal(429, error)
    words = str(error)[:_LONGEST_COMPLAINT]
    is_our_fault = fields.get("type") == "invalid_request_error" or fields.get("param")
    return refusal(400 if is_our_fault or _TOO_LONG.search(words) or _FILTERED.search(words) else 502, error)


def _fields(error: Any) -> Mapping[str, Any]:
    match error:
        case [{"error": dict(fields)}, *_] | dict(fields):  # Gemini wraps its error in a list
            return fields
    return {}


def _identifier(value: Any) -> str | None:
    """The value if it is a bare name, such as `tools[2].parameters`, which is safe to log."""
    return value if isinstance(value, str) and _IDENTIFIER.fullmatch(value) else None


def _wait(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
