"""An answer in the shapes of OpenAI's chat completions. There is no page here, so charts and flows are left out."""

import time
from typing import Any

import orjson

from tabmate.jobs.events import End, Error, Event, Usage
from tabmate.markdown.prose import Prose

_ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error"}


class Completion:
    def __init__(self, id: str, model: str, *, include_usage: bool = False) -> None:
        self._envelope = {"id": f"chatcmpl-{id}", "created": int(time.time()), "model": model}
        self._include_usage = include_usage
        self._prose = Prose()
        self._begun = False

    def whole(self, events: list[Event]) -> dict[str, Any]:
        end = next(event for event in events if isinstance(event, End))
        message = {"role": "assistant", "content": self._prose.add(events)}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(end)}
        return {**self._envelope, "object": "chat.completion", "choices": [choice], "usage": _usage(end)}

    def frames(self, events: list[Event]) -> list[bytes]:
        chunks = [] if self._begun else [self._delta({"role": "assistant", "content": ""})]
        self._begun = True
        if text := self._prose.add(events):
            chunks.append(self._delta({"content": text}))
        chunks += [orjson.dumps(error(event.message, event.status)) for event in events if isinstance(event, Error)]
        end = events[-1] if events else None
        if isinstance(end, End):
            if end.reason != "failed":
                chunks.append(self._delta({}, _finish_reason(end)))
                if self._include_usage:
                    chunks.append(self._chunk(choices=[], usage=_usage(end)))
            chunks.append(b"[DONE]")
        return [b"".join(b"data: %b\n\n" % chunk for chunk in chunks)] if chunks else []

    def _delta(self, delta: dict[str, str], finish_reason: str | None = None) -> bytes:
        return self._chunk(choices=[{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}])

    def _chunk(self, **fields: object) -> bytes:
        return orjson.dumps({**self._envelope, "object": "chat.completion.chunk", **fields})


def error(message: str, status: int) -> dict[str, Any]:
    kind = _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def _finish_reason(end: End) -> str:
    return "length" if end.reason == "length" else "stop"


def _usage(end: End) -> dict[str, int]:
    usage = end.usage or Usage()
    return {**usage.model_dump(), "total_tokens": usage.prompt_tokens + usage.completion_tokens}
