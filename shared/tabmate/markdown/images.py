"""Images in prose become links. `![` stays only where it is code for certain, as in `vec![1, 2]`."""

import re

from tabmate.markdown.fences import LONGEST_HOLD

# Prose in which backticks surely pair as they seem to. A backtick in a link's address pairs with none, a `|` may end a
# table's cell in the middle of a span, and after an open `[` markdown-it can overlook a span.
_PLAIN = re.compile(
    r"""(?: [^`\\\[<]
          | \\.
          | < (?= [^ \t\n<>`]*+ [ \t\n<>] )
          | \[ [^][`\\<\n]*+ \] (?: \( [^\s()`\\<"']*+ \) | (?!\() )
          | (?>(`+)) [^|\n]*? (?<!`) \1 (?!`)
        )*""",
    re.VERBOSE | re.DOTALL,
)
# Three backticks are not waited for: at the start of a line, what was sent meanwhile would open a fence.
_OPEN_SPAN = re.compile(r"(``?+)(?!`)[^|\n]*")
_SPAN_END = re.compile(r"`+|\|")


class Paragraph:
    """The prose since the last blank line. It is only read when `![` turns up, and each part of it only once."""

    def __init__(self) -> None:
        self.unread: list[str] = ["\n"]
        self._plain = True
        self._open_span = ""

    def take(self, text: str, ended: bool) -> tuple[str, str]:
        """Part of a line, as what may be sent and what must wait."""
        sent, at = [], 0
        while (image := text.find("![", at)) >= 0:
            sent.append(self._keep(text[at:image]))
            before = self.unread[-1][-1]
            rest = self._read()
            if self._open_span:
                # Until its span closes it is an image, and the extension renders after every event.
                end = self._span_end(text, image, ended)
                if end is None:
                    return "".join(sent), text[image:]
                self._open_span = ""
                if end:
                    sent.append(text[image:end])
                    self.unread, at = ["."], end
                    continue
                self._plain = False
            sent.append(self._keep("!" if rest == "\\" else _instead_of_bang(before)))
            at = image + 1
        may_begin_image = not ended and text.endswith("!")
        end = len(text) - 1 if may_begin_image else len(text)
        sent.append(self._keep(text[at:end]))
        return "".join(sent), text[end:]

    def _keep(self, text: str) -> str:
        if text:
            self.unread.append(text)
        return text

    def _read(self) -> str:
        """Reads up to here, and returns what follows the plain prose."""
        if self._open_span or not self._plain:
            return ""
        text = "".join(self.unread)
        plain = _PLAIN.match(text)
        rest = text[plain.end() :] if plain else text
        self.unread = [rest or "."]
        span = _OPEN_SPAN.fullmatch(rest)
        if span and span[1] not in _SPAN_END.findall(rest, span.end(1)):
            self._open_span = span[1]
        elif rest not in ("", "\\"):
            self._plain = False
        return rest

    def _span_end(self, text: str, start: int, ended: bool) -> int | None:
        """Where the open span ends: 0 unless the next backticks close it in time, and None if that is not known yet."""
        limit = start + LONGEST_HOLD
        found = _SPAN_END.search(text, start, limit)
        if found and found.end() < min(limit, len(text) + ended):
            return found.end() if found[0] == self._open_span else 0
        return 0 if ended or len(text) >= limit else None


def _instead_of_bang(before: str) -> str:
    if before in " \t\n[(|*_":
        return ""
    # It ends a word, as in "Done![1]", so it should still be seen.
    return "!\N{ZERO WIDTH SPACE}" if before == "\\" else "\\!"
