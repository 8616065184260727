"""Chat completions, which every compatible server speaks: the request, and the reading of its reply."""

from collections.abc import Callable, Collection
from typing import Any

from tabmate_llm_worker.model.failures import refusal_in_stream
from tabmate_llm_worker.model.quirks import Quirk
from tabmate_llm_worker.model.replies import Message, Reasoning, Request, ToolCall
from tabmate_llm_worker.model.stream import StreamReader, as_arguments, whole_characters

# DeepSeek and Kimi use the first, Ollama and Groq the second, and OpenRouter the last two. Each goes back as it came.
_REASONING_TEXTS = ("reasoning_content", "reasoning")
_REASONING_DETAILS = "reasoning_details"
_STAND_IN = "(Not kept.)"  # for the history, which holds no reasoning. Kimi refuses an empty one


def request_body(request: Request, max_tokens: int, quirks: Collection[Quirk]) -> dict[str, Any]:
    limit_name = "max_completion_tokens" if Quirk.MAX_COMPLETION_TOKENS in quirks else "max_tokens"
    body = {
        "messages": [_as_sent(message, quirks) for message in request.messages],
        **request.sampling,
        limit_name: max_tokens,
        "stream_options": {"include_usage": True},
    }
    if request.tools:
        body["tools"] = request.tools
        if Quirk.TOOLS_NEED_NO_EFFORT in quirks:
            body["reasoning_effort"] = "none"
    return body


def _as_sent(message: Message, quirks: Collection[Quirk]) -> Message:
    if message["role"] != "assistant":
        return message
    sent = dict(message)
    reasoning = sent.pop("reasoning", {})
    sent.update(reasoning.get("fields", {}))
    if "tagged" in reasoning and "tool_calls" in sent:
        sent["content"] = reasoning["tagged"] + (sent["content"] or "")

    if Quirk.NO_REASONING_BACK in quirks:
        return sent
    is_demanded = "tool_calls" in sent and Quirk.REASONING_WITH_EVERY_CALL in quirks
    if is_demanded or Quirk.REASONING_WITH_EVERY_MESSAGE in quirks:
        sent.setdefault("reasoning_content", _STAND_IN)
    return sent


class CompletionReader(StreamReader):
    def __init__(self, on_text: Callable[[str], None], on_reasoning: Callable[[], None] = lambda: None) -> None:
        super().__init__(on_text)
        self._on_reasoning = on_reasoning
        self._indexed_calls: list[tuple[Any, ToolCall]] = []
        self._thoughts: dict[str, list[str]] = {}
        self._details: list[dict[str, Any]] = []

    def reasoning(self) -> Reasoning:
        fields: dict[str, Any] = {name: whole_characters("".join(parts)) for name, parts in self._thoughts.items()}
        if self._details:
            fields[_REASONING_DETAILS] = self._details
        return {"fields": fields} if fields else {}

    def _calls(self) -> list[ToolCall]:
        return [call for _, call in self._indexed_calls]

    def _take(self, chunk: dict[str, Any]) -> None:
        if error := chunk.get("error"):
            raise refusal_in_stream(error)
        if usage := chunk.get("usage"):
            self._take_usage(usage)
        choices = chunk.get("choices")
        if not choices:  # Azure's first chunk, and the last one of any
            return
        choice = choices[0]
        delta = choice.get("delta") or choice.get("message") or {}
        text = delta.get("content") or delta.get("refusal")
        if not text or len(delta) > 1:
            self._take_reasoning(delta)
            for fragment in delta.get("tool_calls") or ():
                self._add_to_call(fragment)
        if text:
            self._say(text if isinstance(text, str) else _text_of_parts(text))
        self.finish_reason = choice.get("finish_reason") or self.finish_reason

    def _take_usage(self, usage: Any) -> None:
        if not isinstance(usage, dict):
            return
        self._count(usage.get("prompt_tokens"), usage.get("completion_tokens"), usage.get("completion_tokens_details"))
        total = usage.get("total_tokens")
        if self.usage and isinstance(total, int) and total > self.usage.prompt_tokens + self.usage.completion_tokens:
            # Gemini shows its thinking only in the total.
            self.has_thought = True
            self._count(self.usage.prompt_tokens, total - self.usage.prompt_tokens, None)

    def _take_reasoning(self, delta: dict[str, Any]) -> None:
        for name in _REASONING_TEXTS:
            text = delta.get(name)
            if text and isinstance(text, str):
                self._thoughts.setdefault(name, []).append(text)
        for detail in delta.get(_REASONING_DETAILS) or ():
            self._add_detail(dict(detail))
        if self._thoughts or self._details:
            self.has_thought = True
            self._on_reasoning()

    def _add_detail(self, detail: dict[str, Any]) -> None:
        """A block of text comes in pieces, and its signature, which comes last, is of the whole."""
        last = self._details[-1] if self._details else {}
        name = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        is_same_block = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if name and is_same_block and not last.get("signature"):
            text = (last.get(name) or "") + (detail.get(name) or "")
            last.update({key: value for key, value in detail.items() if value})
            last[name] = text
        else:
            self._details.append(detail)

    def _add_to_call(self, fragment: dict[str, Any]) -> None:
        function = fragment.get("function") or {}
        id = str(fragment.get("id") or "")
        name = str(function.get("name") or "")
        call = self._call_continued(fragment.get("index"), id, name)
        if call is None:
            call = ToolCall()
            self._indexed_calls.append((fragment.get("index"), call))
        call.id = call.id or id
        if name != call.name:
            call.name += name
        call.arguments += as_arguments(function.get("arguments") or "")
        call.extra_content = fragment.get("extra_content") or call.extra_content

    def _call_continued(self, index: Any, id: str, name: str) -> ToolCall | None:
        """Parallel calls may share an index and differ in id, have no index, or have no id."""
        for its_index, call in reversed(self._indexed_calls):
            if index not in (None, its_index) or (id and call.id not in (id, "")):
                continue
            names_another = name and not id and call.name and call.arguments and call.parsed() is not None
            return None if names_another else call
        return None


def _text_of_parts(parts: Any) -> str:
    """Mistral sends a list, with its thinking as parts of another type."""
    return "".join(part["text"] for part in parts if part.get("type") == "text")
