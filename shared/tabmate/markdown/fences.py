"""Code fences: each gets a language that the extension escapes, and ends just where it seems to."""

import re
from enum import Enum, auto

from tabmate.markdown.languages import HIGHLIGHTED

# Nothing is held back past this many characters. It also bounds what is read again when more text comes.
LONGEST_HOLD = 400

OPENER = re.compile(r"(`{3,}+)([^`]*)|(~{3,})(.*)")
# With a `|` the line could become a table's header, and the code below it would be prose.
_INFO = re.compile(r"[ \t]*([!-~]+)(?:[ \t][^|]*)?")


def safe_info(info: str) -> str:
    named = _INFO.fullmatch(info)
    return info if named and named[1].lower() in HIGHLIGHTED else "text"


class Line(Enum):
    UNDECIDED = auto()
    CODE = auto()
    CLOSER = auto()
    OUTSIDE = auto()


class Fence:
    """An open fence. The model starts its lines with `model_prefix`, and they are sent with `prefix`.

    The two differ for a fence that was moved to the margin. A line that is indented too little is given the prefix too,
    or it would end a list item, the fence with it, and turn the closing line into an opening one.
    """

    def __init__(self, marker: str, model_prefix: str, prefix: str) -> None:
        self.prefix = prefix
        self.closer = prefix + marker
        self._marker = marker
        self._model_prefix = model_prefix

    def read(self, text: str, ended: bool) -> tuple[Line, str]:
        """What the line that starts with `text` is, and what to send for it."""
        mark = self._marker[0]
        undecided = not text[: LONGEST_HOLD + 1].lstrip(" \t>").rstrip(" \t").strip(mark)
        if undecided and not ended and len(text) <= LONGEST_HOLD:
            return Line.UNDECIDED, ""
        code = self._without_prefix(text)
        if code is None:
            return Line.OUTSIDE, f"{self.closer}\n"
        if not undecided:
            return Line.CODE, self.prefix + code
        if len(text) > LONGEST_HOLD:
            return Line.CODE, f"{self.prefix}\N{ZERO WIDTH SPACE}{code}"
        if self.prefix == self._model_prefix and text.rstrip(" \t") == self.prefix.rstrip(" \t"):
            return Line.CODE, text
        bare = code.lstrip(" \t")
        if not bare.startswith(self._marker) or self._too_deep_to_close(code[: -len(bare)]):
            return Line.CODE, self.prefix + code
        return Line.CLOSER, self.prefix + bare if self.prefix else code

    def _without_prefix(self, text: str) -> str | None:
        """None if the line has left a quote that the fence is in."""
        if text.startswith(self._model_prefix):
            return text[len(self._model_prefix) :]
        *quotes, indent = self._model_prefix.split(">")
        loose = re.match(rf"(?:[ \t]{{0,8}}>){{{len(quotes)}}} {{0,{len(indent.expandtabs(4))}}}", text)
        return text[loose.end() :] if loose else None

    def _too_deep_to_close(self, indent: str) -> bool:
        if not self.prefix:
            return len(indent.expandtabs(4)) >= 4
        # A quote mark takes the first space after it.
        return indent.startswith(" " * (5 if self.prefix.endswith(">") else 4))
