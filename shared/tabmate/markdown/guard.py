"""The guard on one answer's stream of text."""

from enum import Enum, auto

from tabmate.markdown.fences import LONGEST_HOLD, OPENER, Fence, Line, safe_info
from tabmate.markdown.images import Paragraph
from tabmate.markdown.outline import LEAD, LONGEST_LEAD, Outline, Place, continuation, has_list_item

_DIAGRAM = "@startuml"
# Blank lines do not end a list. A link's definition does, and shows nothing.
_END_OF_LIST = "[//]: #\n\n"


class _Position(Enum):
    START = auto()
    PROSE = auto()
    CODE = auto()


class Guard:
    """Rewrites only what is unsafe, and gives the same text however the stream is cut.

    Send what it returns whole, or divide it with `cut`: half of a code span is not code. Every line ends with LF,
    because an event stream cannot carry a CR.
    """

    def __init__(self) -> None:
        self._outline = Outline()
        self._paragraph = Paragraph()
        self._fence: Fence | None = None
        self._position = _Position.START
        self._lead = self._held = ""
        self._after_cr = self._after_list = self._owes_newline = False
        self._passing = False

    def feed(self, text: str) -> str:
        """What is safe to send now. The rest follows once it is decided, at the latest with the end of its line."""
        if self._passing and "\n" not in text and "!" not in text and "\r" not in text:
            if text and self._position is _Position.PROSE:
                self._paragraph.unread.append(text)
            return text
        if not text:
            return ""
        if self._after_cr or "\r" in text:
            ends_with_cr = text.endswith("\r")
            if self._after_cr:
                text = text.removeprefix("\n")
            self._after_cr = ends_with_cr
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        sent = "\n" if self._owes_newline else ""
        self._owes_newline = False
        *lines, rest = text.split("\n")
        for line in lines:
            sent += self._end_line(line)
        if rest:
            sent += self._take(rest, ended=False)
        self._passing = self._position is not _Position.START and not self._held
        return sent

    def flush(self) -> str:
        """What was held back, now that the text has ended. Any text after this starts a new line."""
        if self._position is _Position.START and not (self._lead or self._held):
            return ""
        self._owes_newline, self._passing = True, False
        return self._end_line("").removesuffix("\n")

    def insert(self, block: str) -> str:
        """A trusted block, such as a table or a chart, set apart from the model's text before and after it.

        With "" it only makes room: whatever the client adds next, such as a flow's message, starts a paragraph.
        """
        sent = self.flush() + "\n" * self._owes_newline
        if self._fence:
            sent += f"{self._fence.closer}\n\n"
        elif self._owes_newline or not self._outline.after_blank:
            sent += "\n"
        in_list = self._after_list or self._outline.maybe_in_list
        block = block.strip("\n")
        if block:
            joins = block[0] in " \t" or has_list_item(block.partition("\n")[0])
            sent += f"{_END_OF_LIST if in_list and joins else ''}{block}\n\n"
            in_list = has_list_item(block)
        self._outline, self._paragraph, self._fence = Outline(), Paragraph(), None
        self._after_list, self._owes_newline = in_list, False
        return sent

    def _end_line(self, text: str) -> str:
        sent = self._take(text, ended=True)
        if self._position is _Position.PROSE:
            self._paragraph.unread.append("\n")
        self._position, self._lead = _Position.START, ""
        return sent + "\n"

    def _take(self, text: str, ended: bool) -> str:
        """More of the current line; `ended` if it is the last of it."""
        text, self._held = self._held + text, ""
        if self._position is _Position.START:
            return self._start_in_fence(self._fence, text, ended) if self._fence else self._start(text, ended)
        if self._position is _Position.PROSE:
            text, self._held = self._paragraph.take(text, ended)
        return text

    def _start_in_fence(self, fence: Fence, text: str, ended: bool) -> str:
        line, sent = fence.read(text, ended)
        if line is Line.UNDECIDED:
            self._held = text
        elif line is Line.CODE:
            self._position = _Position.CODE
        else:
            self._fence = None
            self._outline.leave_fence(fence.prefix)
        return sent + self._start(text, ended) if line is Line.OUTSIDE else sent

    def _start(self, text: str, ended: bool) -> str:
        match = LEAD.match(text)
        lead = match[0] if match else ""
        sent, text = lead, text[len(lead) :]
        if self._after_list and (lead or text):
            sent = _END_OF_LIST + lead if lead else ""
            self._after_list = False
        self._lead = (self._lead + lead)[: LONGEST_LEAD + 1]

        head = text[: LONGEST_HOLD + 1]
        opener = OPENER.fullmatch(head)
        too_long = len(text) > LONGEST_HOLD
        may_open_fence = (opener and not too_long) or head in ("`", "``", "~", "~~")
        may_open_diagram = _DIAGRAM[:-1].startswith(head)
        if not ended and (may_open_fence or may_open_diagram):
            self._held = text
            return sent

        place = self._outline.enter(self._lead, text[:1])
        if self._outline.after_blank:
            self._paragraph, self._position = Paragraph(), _Position.CODE
            return sent + text
        if place is not Place.TEXT:
            if opener and not too_long:
                return sent + self._open(opener[1] or opener[3], opener[2] or opener[4] or "", place)
            if opener or text.startswith(_DIAGRAM):
                text = "\\" + text
        self._position = _Position.PROSE
        return sent + self._take(text, ended)

    def _open(self, marker: str, info: str, place: Place) -> str:
        self._paragraph = Paragraph()
        model_prefix = "" if place is Place.MARGIN or len(self._lead) > LONGEST_LEAD else continuation(self._lead)
        # Only at the margin does a fence open whatever came before it.
        moved = place is Place.DOUBTFUL
        self._fence = Fence(marker, model_prefix, prefix="" if moved else model_prefix)
        return "\n" * moved + marker + safe_info(info)
