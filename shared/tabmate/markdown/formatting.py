"""Markdown in which an application's text stays text, for a column about 325 px wide.

The extension renders images, `@startuml` blocks, and raw HTML in a fence whose language it does not know. So text from
a trace is always one escaped line, or is fenced only as `sql` or `text`.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from tabmate.analysis.wording import line, query
from tabmate.markdown import escape

# What fits beside two columns of figures. A longer word would push the table out of the sidebar.
_WIDEST_WORD = 22
_LONG_WORD = re.compile(rf"\S{{{_WIDEST_WORD + 1},}}")
_WORD_PART = re.compile(rf".{{1,{_WIDEST_WORD}}}$|.{{5,{_WIDEST_WORD - 1}}}[./_:,(-]|.{{{_WIDEST_WORD}}}")
MAY_BREAK = "\N{ZERO WIDTH SPACE}"


def text(value: str, limit: int = 400) -> str:
    return escape(line(value, limit))


def cell(value: str) -> str:
    """Text for a table, with places to break in its long words."""
    return text(_LONG_WORD.sub(lambda word: MAY_BREAK.join(_WORD_PART.findall(word[0])), line(value, 140)))


def block(value: str, language: Literal["sql", "text"], limit: int = 400) -> str:
    return fenced(query(value, limit), language)


def fenced(value: str, language: Literal["sql", "text", "json", "echarts"]) -> str:
    fence = backticks(value, at_least=3)
    return f"{fence}{language}\n{value}\n{fence}"


def backticks(value: str, at_least: int) -> str:
    """A run of backticks that nothing in the value can close."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", value))])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A column of text, then columns of figures. The cells must be escaped already."""
    lines = [header, [":--", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
