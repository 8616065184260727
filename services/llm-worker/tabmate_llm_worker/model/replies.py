"""What goes to a model and what comes back."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson
from pydantic_core import from_json, to_json

Message = dict[str, Any]
"""In the form of chat completions. An assistant's message may also hold the `reasoning` of its reply."""

Reasoning = dict[str, Any]
"""What a model thought before a reply, as plain JSON that only this package reads. Empty for most models.

Providers want it back for the rest of the turn. It is never for the user, nor for the history.
"""

Notify = Callable[[str], None]
"""Receives the progress of a download, if a call has to wait for one."""


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    tools: Sequence[Mapping[str, Any]] = ()
    forced_tool: str | None = None
    sampling: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class ToolCall:
    id: str = ""
    name: str = ""
    arguments: str = ""
    extra_content: Any = None
    """Gemini signs its calls, and wants the signature back."""

    def parsed(self) -> dict[str, Any] | None:
        """None if the arguments are not a JSON object. A tool that takes none is often called with no text at all."""
        try:
            value = from_json(self.arguments.strip() or "{}", allow_inf_nan=False)  # orjson rounds past 64 bits
        except (ValueError, TypeError):  # the second is for half a character
            return None
        return value if isinstance(value, dict) else {} if value is None else None


@dataclass(frozen=True)
class Reply:
    text: str
    calls: Sequence[ToolCall] = ()
    cut_short: bool = False
    reasoning: Reasoning = field(default_factory=dict)


@dataclass
class TextSink:
    """Where a reply's text goes, and what of it has gone already."""

    say: Callable[[str], None] = lambda _: None
    notify: Notify = lambda _: None
    said: list[str] = field(default_factory=list)
    pace: Callable[[], Awaitable[None]] | None = None


@dataclass
class Meter:
    """The tokens that a job has cost, in failed and stopped calls too."""

    prompt_tokens: int = 0
    completion_tokens: int = 0


def assistant_message(text: str, calls: Sequence[ToolCall] = (), reasoning: Reasoning | None = None) -> Message:
    """A reply, as the next request carries it."""
    message: Message = {"role": "assistant", "content": text or None}
    if calls:
        message["tool_calls"] = [_call_as_sent(call) for call in calls]
    if reasoning:
        message["reasoning"] = reasoning
    return message


def _call_as_sent(call: ToolCall) -> dict[str, Any]:
    # Broken arguments are not sent back: some servers refuse a prompt that holds them.
    function = {"name": call.name, "arguments": to_json(call.parsed() or {}).decode()}
    sent = {"id": call.id, "type": "function", "function": function}
    if call.extra_content:
        sent["extra_content"] = call.extra_content
    return sent


def estimate_tokens(value: object) -> int:
    """Near enough for any tokenizer: by bytes, since other scripts take more tokens for a character."""
    return len(orjson.dumps(value)) // 4
