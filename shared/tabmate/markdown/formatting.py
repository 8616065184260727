"""Markdown in which an application's text stays text, for a column about 325 px wide.

The extension renders images, `@startuml` blocks, and raw HTML in a fence whose language it does not know. So text from
a trace is always one escaped line, or is fenced only as `sql` or `text`.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from tabmate.markdown import escape

_COLUMNS = re.compile(r"(?i)\A((?>.*?select )).{30,}?(?= from )")
# What fits beside two columns of figures. A longer word would push the table out of the sidebar.
_WIDEST_WORD = 22
_LONG_WORD = re.compile(rf"\S{{{_WIDEST_WORD + 1},}}")
_WORD_PART = re.compile(rf".{{1,{_WIDEST_WORD}}}$|.{{5,{_WIDEST_WORD - 1}}}[./_:,(-]|.{{{_WIDEST_WORD}}}")
MAY_BREAK = "\N{ZERO WIDTH SPACE}"


def line(value: str, limit: int) -> str:
    """One line of at most `limit` characters, not yet escaped."""
    value = " ".join(value.split())
    return value if len(value) <= limit else value[: limit - 1].rstrip() + "…"


def query(statement: str, limit: int) -> str:
    """Like `line`, but the list of columns goes first: an ORM's is long, and the tables and conditions say more."""
    statement = " ".join(statement.split())
    return line(statement if len(statement) <= limit else _COLUMNS.sub(r"\1…", statement), limit)


def text(value: str, limit: int = 400) -> str:
    return escape(line(value, limit))


def cell(value: str) -> str:
    """Text for a table, with places to break in its long words."""
    return text(_LONG_WORD.sub(lambda word: MAY_BREAK.join(_WORD_PART.findall(word[0])), line(value, 140)))


def block(value: str, language: Literal["sql", "text"], limit: int = 400) -> str:
    value = query(value, limit)
    fence = "`" * max([2, *map(len, re.findall("`+", value))]) + "`"
    return f"{fence}{language}\n{value}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A column of text, then columns of figures. The cells must be escaped already."""
    lines = [header, [":--", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def figure(ms: float) -> str:
    """Milliseconds for a table, where the header gives the unit."""
    return f"{ms:.1f}" if ms >= 1 else f"{ms:.2f}"


def duration(ms: float) -> str:
    """A time for a sentence."""
    if ms >= 999.5:
        return f"{ms / 1000:.1f} s"
    return f"{ms:.0f} ms" if ms >= 9.95 else f"{ms:.2g} ms"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"
