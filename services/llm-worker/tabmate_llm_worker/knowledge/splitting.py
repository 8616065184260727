"""Cuts a long section into pieces that can each be read alone."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from markdown_it import MarkdownIt

MAX_CHARACTERS = 1_200
_BREAKS = ("\n\n", "\n", ". ", "。", " ")  # where to cut, the best first
# A table is one also where it is indented, as under a MkDocs note, or follows a tag such as <details>.
_BLOCKS = MarkdownIt("commonmark").enable("table").disable(["inline", "code", "html_block"])
_PADDING = re.compile(r"(?<=\S )\x20+|(?<=---)-+")


@dataclass(frozen=True)
class _Block:
    """A table or a code fence, by its places in the text."""

    start: int
    body: int
    end: int
    opening: str
    """The table's header, or the line that opens the fence."""
    closing: str = ""


def split(text: str) -> Iterator[str]:
    """Pieces of about `MAX_CHARACTERS` at most, cut between paragraphs where that leaves them a third of that.

    Each piece of a table begins with its header, and each piece of a code block lies in a fence of its own.
    """
    blocks = list(_blocks(text)) if len(text) > MAX_CHARACTERS else []
    starts = [block.start for block in blocks]

    def around(place: int) -> _Block | None:
        before = bisect_right(starts, place - 1)
        return blocks[before - 1] if before and place < blocks[before - 1].end else None

    start = 0
    while start < len(text):
        continued = around(start)
        opening = continued.opening if continued else ""
        end = _cut(text, start, max(MAX_CHARACTERS - len(opening), MAX_CHARACTERS // 2))
        cut_block = around(end)
        if cut_block:
            end = _cut_between_lines(text, start, end, cut_block)
            cut_block = around(end)
        piece = text[start:end].strip("\n").rstrip()
        if piece:
            yield opening + piece + (cut_block.closing if cut_block else "")
        start = end


def _cut(text: str, start: int, room: int) -> int:
    end = start + room
    if end >= len(text):
        return len(text)
    cuts = ((text.rfind(mark, start + room // 3, end), mark) for mark in _BREAKS)
    return next((place + len(mark) for place, mark in cuts if place >= 0), end)


def _cut_between_lines(text: str, start: int, end: int, block: _Block) -> int:
    """A place near `end` that leaves no header alone, and parts no row or line of less than two pieces' length."""
    line = text.rfind("\n", 0, end) + 1
    if line > max(start, block.body):
        return line
    if block.start > start:
        return block.start
    return text.find("\n", max(end, block.body), start + 2 * MAX_CHARACTERS) + 1 or end


def _blocks(text: str) -> Iterator[_Block]:
    lines = text.split("\n")
    places = [0, *accumulate(len(line) + 1 for line in lines)]
    for token in _BLOCKS.parse(text):
        if token.type in ("table_open", "fence") and token.map:
            first, after = token.map
            body = places[first + (1 if token.type == "fence" else 2)]
            opening = _PADDING.sub("", text[places[first] : body])
            if len(opening) <= MAX_CHARACTERS:
                closing = f"\n{opening.partition(token.markup)[0]}{token.markup}" if token.type == "fence" else ""
                yield _Block(places[first], body, min(places[after], len(text)), opening, closing)
