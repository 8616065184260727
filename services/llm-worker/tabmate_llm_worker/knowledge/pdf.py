"""A PDF's text, split at its bookmarks or, where it has none, by page."""

import io
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from pypdf import PdfReader

from tabmate.text import well_formed
from tabmate_llm_worker.knowledge.sections import Heading, Section, split_at

logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it warns of every flaw that it works around


def pdf_sections(data: bytes) -> list[Section]:
    reader = PdfReader(io.BytesIO(data))
    pages = [_clean(page.extract_text()).splitlines() for page in reader.pages]
    bookmarks: dict[int | None, list[tuple[int, str]]] = {}
    for level, bookmark in _flattened(reader.outline):
        page = reader.get_destination_page_number(bookmark)
        bookmarks.setdefault(page, []).append((level, _clean(str(bookmark.title))))

    if not bookmarks:
        texts = ("\n".join(lines).strip() for lines in pages)
        return [Section((f"Page {number}",), text) for number, text in enumerate(texts, 1) if text]

    lines: list[str] = []
    headings = []
    for number, of_page in enumerate(pages):
        start = len(lines)
        lines += of_page
        for level, title in bookmarks.get(number, []):
            heading = _located(level, title, lines, start)
            headings.append(heading)
            start = heading.end
    return split_at(lines, headings) if any(map(str.strip, lines)) else []


def _flattened(outline: Sequence[Any], level: int = 1) -> Iterator[tuple[int, Any]]:
    for entry in outline:
        if isinstance(entry, list):
            yield from _flattened(entry, level + 1)
        else:
            yield level, entry


def _located(level: int, title: str, lines: Sequence[str], start: int) -> Heading:
    """At the line that has the bookmark's words, perhaps with a number, or else at `start`."""
    for number in range(start, len(lines)):
        if _letters(lines[number]) == _letters(title) != "":
            return Heading(level, title, number, number + 1)
    return Heading(level, title, start, start)


def _clean(text: str) -> str:
    return well_formed(text).replace("\0", "")


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.casefold()))
