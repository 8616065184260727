"""Reads a reply's stream from its raw bytes, for either API. The SDK's typed events would double a token's cost."""

import json
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson

from tabmate_llm_worker.model.failures import FILTERED, CallFailed, broke_off
from tabmate_llm_worker.model.replies import Reasoning, ToolCall

_LONGEST_LINE = 4 * 2**20
_HALF_CHARACTER = re.compile("[\ud800-\udbff]$")


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int


class StreamReader(ABC):
    def __init__(self, on_text: Callable[[str], None]) -> None:
        self.finish_reason: str | None = None
        """In the words of chat completions."""
        self.usage: Usage | None = None
        self.has_thought = False
        self.chunks = 0
        self._on_text = on_text
        self._rest = b""
        self._half = ""
        self._may_hold_halves = False

    def feed(self, data: bytes) -> None:
        *lines, self._rest = (self._rest + data).split(b"\n")
        for line in lines:
            if line[:5] == b"data:" and b"{" in line:  # neither a comment, nor [DONE]
                self.read(line[5:])
        if len(self._rest) > _LONGEST_LINE:
            raise broke_off()

    def read(self, document: bytes) -> None:
        """One chunk, or a whole reply from a server that does not stream."""
        self.chunks += 1
        try:
            try:
                chunk = orjson.loads(document)
            except orjson.JSONDecodeError:
                # Servers whose strings are UTF-16 may cut between the halves of a character, which orjson refuses.
                chunk = json.loads(document)
                self._may_hold_halves = True
            self._take(chunk)
        except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
            raise CallFailed("The model provider's reply could not be read.", retry=True) from None

    def finish(self) -> list[ToolCall]:
        """The tool calls, whatever the finish reason says: some providers end them with `stop`."""
        self.feed(b"\n")
        if self.finish_reason == "content_filter":
            raise CallFailed(FILTERED, retry=False)
        if self.finish_reason in (None, "error"):  # a stream that is cut off raises nothing by itself
            raise broke_off()
        calls = [call for call in self._calls() if call.name]
        ids = set()
        for call in calls:
            if not call.id or call.id in ids:
                call.id = new_call_id()
            ids.add(call.id)
            call.name = whole_characters(call.name)
            call.arguments = whole_characters(call.arguments)
        return calls

    @abstractmethod
    def reasoning(self) -> Reasoning:
        """What must be sent back with this reply. Ask after `finish`."""

    @abstractmethod
    def _take(self, chunk: dict[str, Any]) -> None: ...

    @abstractmethod
    def _calls(self) -> list[ToolCall]: ...

    def _say(self, text: str) -> None:
        if self._may_hold_halves:
            text = self._half + text
            self._half = text[-1:] if _HALF_CHARACTER.search(text) else ""
            text = whole_characters(text.removesuffix(self._half))
        if text:
            self._on_text(text)

    def _count(self, prompt: Any, completion: Any, output_details: Any) -> None:
        if isinstance(prompt, int) and isinstance(completion, int) and min(prompt, completion) >= 0:
            self.usage = Usage(prompt, completion)
        if isinstance(output_details, dict) and output_details.get("reasoning_tokens"):
            self.has_thought = True


def new_call_id() -> str:
    return uuid.uuid4().hex[:9]  # Mistral takes no other length


def as_arguments(value: Any) -> str:
    """Some servers send a call's arguments as an object, and not as its text."""
    return value if isinstance(value, str) else json.dumps(value)


def whole_characters(text: str) -> str:
    """With the halves of characters joined, and a half that stays alone replaced."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
