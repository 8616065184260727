"""markdown-it as the extension sets it up: the default preset, with no HTML, and a rule for PlantUML."""

from markdown_it import MarkdownIt

from tabmate.markdown import Guard

# Kept apart from the guard's own list: these are the ones that the tests' texts use.
ESCAPED_LANGUAGES = {"text", "js", "python", "sql", "rust", "html", "md", "bash", "c++"}


def _diagram(state, line, _end, silent):
    if not state.src.startswith("@startuml", state.bMarks[line] + state.tShift[line]):
        return False
    if not silent:
        state.push("uml_diagram", "img", 0)
        state.line = line + 1
    return True


MARKDOWN = MarkdownIt("js-default")
MARKDOWN.block.ruler.before("fence", "uml", _diagram, {"alt": ["paragraph", "reference", "blockquote", "list"]})


def tokens(markdown):
    return [one for token in MARKDOWN.parse(markdown) for one in (token, *(token.children or ()))]


def dangers(markdown):
    """All that the extension would render as more than text."""
    return [
        token.info or token.type
        for token in tokens(markdown)
        if token.type in ("image", "uml_diagram")
        or (token.type == "fence" and [*token.info.lower().split(), ""][0] not in ESCAPED_LANGUAGES)
    ]


def guarded(*pieces):
    guard = Guard()
    return "".join(map(guard.feed, pieces)) + guard.flush()
