"""What a model's text passes through before the user has it. `feed` returns what may go now, and `flush` the rest."""

from collections.abc import Sequence

_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
}


class ThinkTags:
    """Takes out the thinking that open models put before their answer. A tag later in the text is the answer's own."""

    def __init__(self, *, starts_inside: bool = False, continues: bool = False) -> None:
        self.thinking = ""
        """What was taken out, with its tags."""
        self.is_over = False
        """Whether the answer has begun, after which nothing is held."""
        self._is_assumed = starts_inside
        self._blank = "\r\n" if continues else None  # in mid-answer, a space may be part of the text
        self._closing = "</think>" if starts_inside else ""
        self._held = ""

    def feed(self, text: str) -> str:
        searched = len(self._held)
        self._held += text
        while True:
            if self._closing and not self._close(searched):
                return ""
            start = self._held.lstrip()
            opening = next((tag for tag in _TAGS if start.startswith(tag)), None)
            if opening:
                self._closing = _TAGS[opening]
                searched = 0
            elif any(tag.startswith(start) for tag in _TAGS):
                return ""
            else:
                return self._release()

    def flush(self, *, cut_short: bool) -> str:
        never_thought = self._is_assumed and not cut_short and not self._held.lstrip().startswith("<think>")
        if self._closing and not never_thought:
            self.thinking += self._held + self._closing
            return ""
        return self._release()

    def expect_none(self) -> None:
        """The server has put the thinking in a field of its own."""
        if self._is_assumed:
            self._is_assumed = False
            self._closing = ""

    def _close(self, searched: int) -> bool:
        at = self._held.find(self._closing, max(0, searched - len(self._closing)))
        if at < 0:
            return False
        end = at + len(self._closing)
        self.thinking += self._held[:end]
        self._held = self._held[end:]
        self._closing = ""
        self._is_assumed = False
        return True

    def _release(self) -> str:
        self.is_over = True
        text, self._held = self._held, ""
        return text.lstrip(self._blank) if self.thinking else text


def without_thinking(text: str, asked: str) -> str:
    """What follows a lone `</think>`, unless that tag is only quoted: in code, or from what was `asked`."""
    thinking, tag, answer = text.partition("</think>")
    is_quoted = "<think>" in thinking or thinking.count("`") % 2 or "</think>" in asked
    return answer.lstrip() if tag and not is_quoted else text


class StopSequences:
    """Ends the text at a caller's `stop`, for a model that does not take the parameter."""

    def __init__(self, stop: str | Sequence[str]) -> None:
        self.reached = False
        self._stops = [stop] if isinstance(stop, str) else [one for one in stop if one]
        self._longest = max(map(len, self._stops), default=1)
        self._held = ""

    def feed(self, text: str) -> str:
        text = self._held + text
        found = [text.index(stop) for stop in self._stops if stop in text]
        if found:
            self.reached = True
            self._held = ""
            return text[: min(found)]
        safe = max(0, len(text) - self._longest + 1)
        self._held = text[safe:]
        return text[:safe]

    def flush(self) -> str:
        return self._held
