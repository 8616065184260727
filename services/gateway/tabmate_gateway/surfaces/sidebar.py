"""An answer as the Browser Copilot extension reads it.

- Events end with CRLF twice, and each line of text is a `data: ` line. There is no `id:` line and no `[DONE]`.
- Each network read is parsed alone, so an event must be whole and small, and never compressed.
- A message has at most one chart.
- A refusal is shown only if it is `application/json` with a string as its `detail`.
- A poll that fails or gets a 204 is retried for 15 seconds, while the tab's other interactions wait.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from tabmate.jobs.events import Approval, Chart, End, Error, Event, Flow, Text
from tabmate.markdown import Guard, cut, escape
from tabmate.markdown.formatting import fenced
from tabmate.markdown.prose import block_of

_FRAME_CHARACTERS = 250  # at most about 1 KB, which a network delivers in one read


class Sidebar:
    def __init__(self, heard: str = "") -> None:
        """`heard` is a spoken question. The sidebar never shows one, so the answer begins by quoting it."""
        self.error: Error | None = None
        self.has_approved = False
        self._guard = Guard()
        self._opening = self._guard.insert(f"> 🎤 {escape(heard)}") if heard else ""
        self._steps: list[dict[str, Any]] = []
        self._has_chart = False

    def frames(self, events: list[Event]) -> Iterator[bytes]:
        for text, divisible in self._pieces(events):
            yield from map(text_frame, cut(text, _FRAME_CHARACTERS) if divisible else [text])
        if events and isinstance(events[-1], End):
            if self.error:
                yield b"event: error\r\ndata: {}\r\n\r\n"
            elif self._steps:
                # Last of all, and only now that the turn is stored: a navigation cuts the stream.
                yield b"event: flow\r\ndata: %b\r\n\r\n" % orjson.dumps({"steps": self._steps})

    def steps(self, events: list[Event]) -> list[dict[str, Any]]:
        """The whole answer as one flow."""
        return [{"action": "message", "value": self.markdown(events)}, *self._steps]

    def markdown(self, events: Iterable[Event]) -> str:
        return "".join(text for text, _ in self._pieces(events))

    def _pieces(self, events: Iterable[Event]) -> Iterator[tuple[str, bool]]:
        """Markdown, and whether it may be cut. Each frame re-renders the message, so neighbours are joined."""
        text, self._opening = self._opening, ""
        for event in events:
            block = block_of(event)
            self.has_approved |= isinstance(event, Approval) and event.state == "approved"
            if isinstance(event, Text) and not event.block:
                text += self._guard.feed(event.text)
            elif block:
                text += self._guard.insert(block)
            elif isinstance(event, Chart) and not self._has_chart:  # a message can draw only one
                self._has_chart = True
                yield text, True
                yield self._guard.insert(_chart(event)), False
                text = ""
            elif isinstance(event, Flow):
                self._steps += [step.model_dump(exclude_none=True) for step in event.steps]
            elif isinstance(event, Error):
                self.error = event
                text += self._guard.insert(f"⚠️ {escape(event.message)}")
            elif isinstance(event, End):
                text += self._guard.flush()
                self._settle_steps(event)
        yield text, True

    def _settle_steps(self, end: End) -> None:
        if end.reason in ("stopped", "failed"):
            self._steps = []
        for step in self._steps:
            if step["action"] == "message":  # it is appended to the answer's own Markdown
                step["value"] = self._guard.insert(escape(step.get("value", "")))


def text_frame(text: str) -> bytes:
    return b"data: %b\r\n\r\n" % text.encode().replace(b"\n", b"\r\ndata: ")


def _chart(chart: Chart) -> str:
    # The extension puts this fence's text into its page unescaped.
    options = orjson.dumps(chart.options).decode()
    for character in "<>&`":
        options = options.replace(character, f"\\u{ord(character):04x}")
    return fenced(options, "echarts")
