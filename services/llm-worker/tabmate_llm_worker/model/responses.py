"""OpenAI's Responses API: the request, and the reading of its reply. The provider is asked to store nothing."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from tabmate_llm_worker.model.failures import refusal_in_stream
from tabmate_llm_worker.model.quirks import Quirk
from tabmate_llm_worker.model.replies import Message, Reasoning, Request, ToolCall
from tabmate_llm_worker.model.stream import StreamReader, as_arguments

FEWEST_TOKENS = 16  # a lower limit is refused

Item = dict[str, Any]

_SAMPLING = ("temperature", "top_p")  # it has no `seed` and no `stop`
_TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")
_ITEM_EVENTS = ("response.output_item.added", "response.output_item.done")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_FINISH_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}


def request_body(request: Request, max_tokens: int, quirks: Collection[Quirk]) -> dict[str, Any]:
    body = {
        "input": [item for message in request.messages for item in _items(message)],
        **{name: request.sampling[name] for name in _SAMPLING if name in request.sampling},
        "max_output_tokens": max_tokens,
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    if request.tools:
        # Left unsaid, `strict` is on, and makes the model fill in every optional argument.
        body["tools"] = [{"type": "function", **tool["function"], "strict": False} for tool in request.tools]
    return body


def _items(message: Message) -> list[Item]:
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}]
    text = message["content"] or ""
    calls = [
        {"type": "function_call", "call_id": call["id"], **call["function"]} for call in message.get("tool_calls", ())
    ]
    if outline := message.get("reasoning", {}).get("outline"):
        return _filled_in(outline, text, calls)
    if calls and not text:
        return calls
    return [{"type": "message", "role": message["role"], "content": text}, *calls]


def _filled_in(outline: list[Item], text: str, calls: list[Item]) -> list[Item]:
    """A reply's own items, in their order and with their ids, by which the provider pairs them with their reasoning."""
    unplaced = {call["call_id"]: call for call in calls}
    messages = [entry for entry in outline if entry["type"] == "message"]
    items = []
    if text and not messages:  # it was said before the stream broke
        items.append({"type": "message", "role": "assistant", "content": text})
    for entry in outline:
        if entry["type"] == "reasoning":
            items.append(entry)
        elif entry["type"] == "message":
            length = len(text) if entry is messages[-1] else entry["length"]
            items.append(_output_message(entry, text[:length]))
            text = text[length:]
        elif entry["call_id"] in unplaced:
            items.append({**unplaced.pop(entry["call_id"]), **entry})
    items += unplaced.values()
    while items and items[-1]["type"] == "reasoning":  # refused without the item that followed it
        items.pop()
    return items


def _output_message(entry: Item, text: str) -> Item:
    message = {"type": "message", "role": "assistant", "content": text, **_pick(entry, "id", "phase")}
    if "id" not in message:
        return message
    return {**message, "status": "completed", "content": [{"type": "output_text", "text": text, "annotations": []}]}


class ResponseReader(StreamReader):
    def __init__(self, on_text: Callable[[str], None]) -> None:
        super().__init__(on_text)
        self._items: dict[Any, Item] = {}
        """By their place in the output."""
        self._last_spoken: Any = None
        self._has_spoken = False
        self._made_calls: dict[Any, ToolCall] = {}

    def reasoning(self) -> Reasoning:
        outline = list(self._outline())
        thoughts = [entry for entry in outline if entry["type"] == "reasoning"]
        if all("encrypted_content" in entry or "content" in entry for entry in thoughts):
            is_needed = thoughts or any("phase" in entry for entry in outline)
            return {"outline": outline} if is_needed else {}
        return {}  # a bare id would be looked for among stored items, and there are none

    def _outline(self) -> Iterator[Item]:
        """The output without the text and the arguments, which the reply has already."""
        for place, item in self._items.items():
            match item.get("type"):
                case "reasoning":
                    yield {"summary": [], **_pick(item, "type", "id", "summary", "content", "encrypted_content")}
                case "message":
                    yield {**_pick(item, "type", "id", "phase"), "length": len(_text_of(item))}
                case "function_call":
                    yield {**_pick(item, "type", "id"), "call_id": self._made_calls[place].id}

    def _calls(self) -> list[ToolCall]:
        for place, item in self._items.items():
            if item.get("type") == "function_call":
                arguments = as_arguments(item.get("arguments") or "")
                self._made_calls[place] = ToolCall(
                    str(item.get("call_id") or ""), str(item.get("name") or ""), arguments
                )
        return list(self._made_calls.values())

    def _take(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind in _TEXT_DELTAS:
            place = event.get("output_index")
            if place != self._last_spoken or not self._has_spoken:
                self._begin_message(place)
            text = event["delta"]
            if isinstance(text, str):
                self._say(text)
        elif kind in _ITEM_EVENTS:
            item = event["item"]
            if kind.endswith("added"):
                item.pop("encrypted_content", None)  # it may be incomplete here
            self._take_item(_place(event), item)
        elif kind == "response.function_call_arguments.delta":
            item = self._items.get(_place(event), {})
            item["arguments"] = (item.get("arguments") or "") + event["delta"]
        elif kind == "response.function_call_arguments.done":
            self._items.get(_place(event), {})["arguments"] = event["arguments"]
        elif kind in _ENDINGS:
            self._end(event.get("response") or {}, kind.removeprefix("response."))
        elif kind == "error" or event.get("error"):
            raise refusal_in_stream(event.get("error") or event)
        elif kind == "keepalive":
            self.chunks -= 1  # it is no progress
        elif "output" in event:  # from a server that does not stream
            self._end(event, event.get("status"))

    def _begin_message(self, place: Any) -> None:
        if self._has_spoken:
            self._say("\n\n")
        self._last_spoken = place
        self._has_spoken = True

    def _take_item(self, place: Any, item: Item) -> None:
        known = self._items.setdefault(place, {})
        known.update(_pick(item, *item))
        self.has_thought |= known.get("type") == "reasoning"

    def _end(self, response: dict[str, Any], status: str | None) -> None:
        if usage := response.get("usage"):
            self._count(usage.get("input_tokens"), usage.get("output_tokens"), usage.get("output_tokens_details"))
        if status == "failed":
            raise refusal_in_stream(response.get("error"))
        self._take_output(response.get("output") or [])
        if not self._has_spoken:
            self._say("\n\n".join(filter(None, map(_text_of, self._items.values()))))
        if status == "incomplete":
            reason = (response.get("incomplete_details") or {}).get("reason")
            self.finish_reason = _FINISH_REASONS.get(str(reason), "length")
        else:
            self.finish_reason = "stop"

    def _take_output(self, output: list[Item]) -> None:
        """The last event repeats the items. It is taken for what the stream left out."""
        places = {item.get("id"): place for place, item in self._items.items() if item.get("id")}
        for index, item in enumerate(output):
            place = places.get(item.get("id"), index)
            self._take_item(place, {**item, **_pick(self._items.get(place, {}), "id", "encrypted_content")})


def _place(event: Mapping[str, Any]) -> Any:
    if "output_index" in event:
        return event["output_index"]
    return event.get("item_id") or event["item"].get("id")


def _text_of(item: Item) -> str:
    if item.get("type") != "message":
        return ""
    return "".join(part.get("text") or part.get("refusal") or "" for part in item.get("content", ()))


def _pick(item: Item, *names: str) -> Item:
    return {name: item[name] for name in names if item.get(name)}
