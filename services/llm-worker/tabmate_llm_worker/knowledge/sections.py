"""A document as the texts under its headings."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import yaml
from markdown_it import MarkdownIt
from mdit_py_plugins.front_matter import front_matter_plugin

from tabmate.text import well_formed

# Inline markup is parsed for headings alone, which is several times faster.
_BLOCKS = MarkdownIt("commonmark").disable("inline")
_INLINE = MarkdownIt("commonmark")
_FRONT_MATTER = MarkdownIt("zero").use(front_matter_plugin)
_ANCHOR = re.compile(r"\{:? ?#[\w-]+ ?\}$")
_MAX_HEADING = 200
_MAX_FRONT_MATTER = 4_000


@dataclass(frozen=True)
class Section:
    headings: tuple[str, ...]
    """Its own last, after those that it stands under."""
    text: str


@dataclass(frozen=True)
class Heading:
    level: int
    title: str
    start: int
    end: int
    """The line after its last."""


def markdown_sections(text: str) -> list[Section]:
    title, text = _without_front_matter(text)
    text = _with_markdown_tables(text)
    headings = list(_markdown_headings(text))
    if title and not any(heading.level == 1 for heading in headings):
        headings.insert(0, Heading(1, title, 0, 0))
    return split_at(text.split("\n"), headings)


def _without_front_matter(text: str) -> tuple[str, str]:
    """Its title, and the rest. What lies between two rules and is no YAML mapping is text like any other."""
    for block in _FRONT_MATTER.parse(text[:_MAX_FRONT_MATTER])[:1]:
        with suppress(yaml.YAMLError):
            fields = yaml.load(block.content, yaml.BaseLoader)  # which makes nothing but strings, lists and mappings
            if isinstance(fields, dict) and block.map:
                title = fields.get("title")
                return well_formed(title) if isinstance(title, str) else "", "\n".join(text.split("\n")[block.map[1] :])
    return "", text


def _with_markdown_tables(text: str) -> str:
    """A table that is written in HTML becomes Markdown, whose pieces keep their header."""
    if "</table>" not in text:
        return text
    from tabmate_llm_worker.knowledge.html import as_markdown  # its parser is slow to import

    lines = text.split("\n")
    for block in reversed(_BLOCKS.parse(text)):
        is_table = block.type == "html_block" and "<table" in block.content and "</table>" in block.content
        if is_table and block.map and block.level == 0:
            lines[block.map[0] : block.map[1]] = ["", as_markdown(block.content), ""]
    return "\n".join(lines)


def text_sections(text: str) -> list[Section]:
    """Plain text has headings where they are underlined or begin with #, as in Markdown."""
    return split_at(text.split("\n"), _markdown_headings(text))


def split_at(lines: Sequence[str], headings: Iterable[Heading]) -> list[Section]:
    """The headings must be in the order of their lines."""
    sections = []
    titles: dict[int, str] = {}
    start = 0
    for heading in headings:
        sections.append(_section(titles, lines[start : heading.start]))
        titles = {level: title for level, title in titles.items() if level < heading.level}
        titles[heading.level] = " ".join(heading.title.split())[:_MAX_HEADING]
        start = heading.end
    sections.append(_section(titles, lines[start:]))
    with_text = [section for section in sections if section.text]
    # A note that is nothing but a heading still says something.
    return with_text or [Section(one.headings, one.headings[-1]) for one in sections if one.headings]


def _section(titles: Mapping[int, str], lines: Sequence[str]) -> Section:
    text = "\n".join(line.rstrip() for line in lines).strip("\n")
    return Section(tuple(title for title in titles.values() if title), text)


def _markdown_headings(text: str) -> Iterator[Heading]:
    tokens = _BLOCKS.parse(text)
    for place, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            source = tokens[place + 1].content
            # A paragraph that a rule follows is a heading to Markdown, but not to its author.
            if "\n" not in source and len(source) <= _MAX_HEADING:
                yield Heading(int(token.tag[1]), _without_markup(source), *token.map)


def _without_markup(source: str) -> str:
    [inline] = _INLINE.parseInline(_ANCHOR.sub("", source))
    return "".join(part.content for part in inline.children or () if part.type in ("text", "code_inline"))
