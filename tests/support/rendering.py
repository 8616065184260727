"""Markdown as the extension renders it."""

from markdown_it import MarkdownIt

_MARKDOWN = MarkdownIt("js-default")


def tokens(markdown):
    return [one for token in _MARKDOWN.parse(markdown) for one in (token, *(token.children or ()))]


def words(markdown):
    """What a reader sees."""
    shown = (token.content for token in tokens(markdown) if token.type in ("text", "fence", "code_inline"))
    return "".join(shown).replace("\N{ZERO WIDTH SPACE}", "")


def rows(markdown):
    table = []
    for before, token in zip(parsed := _MARKDOWN.parse(markdown), parsed[1:], strict=False):
        if before.type == "tr_open":
            table.append([])
        elif before.type in ("th_open", "td_open"):
            table[-1].append("".join(child.content for child in token.children).replace("\N{ZERO WIDTH SPACE}", ""))
    return table


def links(markdown):
    return [token.attrs["href"] for token in tokens(markdown) if token.type == "link_open"]
