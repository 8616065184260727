"""A scripted reply as the Responses API sends it, and that API's request as chat messages."""

import itertools

_ids = itertools.count(1)


def as_messages(items):
    """Each function call is a message of its own. Reasoning is left out."""
    messages = []
    for item in items:
        match item.get("type", "message"):
            case "message":
                content = item["content"]
                text = content if isinstance(content, str) else "".join(part["text"] for part in content)
                messages.append({"role": item["role"], "content": text})
            case "function_call":
                call = {"id": item["call_id"], "function": {"name": item["name"], "arguments": item["arguments"]}}
                messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            case "function_call_output":
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
    return messages


class ResponseEvents:
    """Each method gives the events for one step of a response."""

    def __init__(self, body):
        self._body = body
        self._id = f"resp_{next(_ids)}"
        self._sequence = itertools.count()
        self._output = []
        self._words = None

    def begin(self):
        response = self._response("in_progress")
        return [self._event("created", response=response), self._event("in_progress", response=response)]

    def think(self, thought):
        item = {"type": "reasoning", "id": f"rs_{next(_ids)}", "summary": []}
        return self._close_message() + self._item(item, {"encrypted_content": f"sealed:{item['id']}:{thought}"})

    def say(self, text):
        events = []
        if self._words is None:
            self._words = []
            message = {"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "phase": "final_answer"}
            self._output.append(message)
            opened = {**message, "status": "in_progress", "content": []}
            events.append(self._event("output_item.added", output_index=len(self._output) - 1, item=opened))
            events.append(self._in_part("content_part.added", part=_part("")))
        self._words.append(text)
        return [*events, self._in_part("output_text.delta", delta=text, logprobs=[])]

    def call(self, call):
        item = {"type": "function_call", "id": f"fc_{next(_ids)}", "call_id": call["id"], **call["function"]}
        closing = self._close_message()
        return closing + self._item({**item, "arguments": ""}, {**item, "status": "completed"})

    def end(self, finish, input_tokens, output_tokens):
        events = self._close_message()
        reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(finish)
        status = "incomplete" if reason else "completed"
        usage = {
            "input_tokens": input_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": input_tokens + output_tokens,
        }
        response = self._response(status, usage=usage, incomplete_details=reason and {"reason": reason})
        return [*events, self._event(status, response=response)]

    def _item(self, opened, completed):
        index = len(self._output)
        self._output.append(opened | completed)
        events = [self._event("output_item.added", output_index=index, item=opened)]
        if "arguments" in completed:
            place = {"output_index": index, "item_id": opened["id"]}
            events.append(self._event("function_call_arguments.delta", **place, delta=completed["arguments"]))
        return [*events, self._event("output_item.done", output_index=index, item=self._output[-1])]

    def _close_message(self):
        if self._words is None:
            return []
        text = "".join(self._words)
        self._words = None
        self._output[-1] |= {"status": "completed", "content": [_part(text)]}
        return [
            self._in_part("output_text.done", text=text, logprobs=[]),
            self._in_part("content_part.done", part=_part(text)),
            self._event("output_item.done", output_index=len(self._output) - 1, item=self._output[-1]),
        ]

    def _in_part(self, kind, **fields):
        place = {"item_id": self._output[-1]["id"], "output_index": len(self._output) - 1, "content_index": 0}
        return self._event(kind, **place, **fields)

    def _event(self, kind, **fields):
        return {"type": f"response.{kind}", "sequence_number": next(self._sequence), **fields}

    def _response(self, status, **fields):
        return {
            "id": self._id,
            "object": "response",
            "created_at": 1700000000,
            "status": status,
            "model": self._body["model"],
            "output": list(self._output),
            "parallel_tool_calls": True,
            "tool_choice": self._body.get("tool_choice", "auto"),
            "tools": self._body.get("tools", []),
            **fields,
        }


def _part(text):
    return {"type": "output_text", "text": text, "annotations": []}
