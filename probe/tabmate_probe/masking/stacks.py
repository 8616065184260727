"""Stack traces of Python, Node, Java, .NET, Ruby and PHP: their frames stay, and the text between them is masked."""

import re
from functools import lru_cache
from itertools import groupby

from tabmate_probe.masking.messages import mask_message
from tabmate_probe.masking.text import mask_text

PYTHON_TRACEBACK = "Traceback (most recent call last):"
MAX_STACK = 64_000

_MAX_FRAME = 400
_BETWEEN_MESSAGES = re.compile(
    r"(Traceback \(most recent call last\):|During handling of the above [^:]{0,50}:|The above exception [^:]{0,70}:)"
)
_NODE_PLACE = r"(?P<file>(?:[^()]|\([^()]*\))+?):(?P<line>\d+):\d+"  # Next.js has folders such as `(shop)`
_FRAMES = [
    re.compile(pattern)
    for pattern in (
        r'File "(?P<file>[^"]+)", line (?P<line>\d+)(?:, in (?P<function>.+))?',  # Python
        rf"at (?:async )?(?P<function>[^()]+?) \({_NODE_PLACE}\)(?: \{{)?",  # Node
        rf"at (?:async )?(?=\S*[/\\]|\S+:\d+:\d){_NODE_PLACE}(?: \{{)?",  # Node, in a function without a name
        r"at (?:\S*/)?(?P<function>[\w.$<>]+)\((?P<file>[\w$]+\.\w+):(?P<line>\d+)\).*",  # Java
        r"at (?P<function>[^\s()]+)\([^()]*\) in (?P<file>.+):line (?P<line>\d+)",  # .NET
        r"at (?:\S*/)?(?P<function>[^\s()][^\s().]*\.[^\s()]+)\([\w\s,.`&<>\[\]]*\)",  # Java and .NET, no symbols
        r"(?:from )?(?P<file>[^\s:]\S*?):(?P<line>\d+):in [`'](?P<function>[^']+)'(?P<message>: .*)?",  # Ruby
        r"#\d+ (?P<file>\S+)\((?P<line>\d+)\): (?P<function>[^(]+)(?P<arguments>.*)",  # PHP
    )
]


def frame_in(line: str) -> tuple[str, str, str] | None:
    """The file, line number and function, each "" if it is not given."""
    match = _match(line)
    if not match:
        return None
    parts = match.groupdict("")
    return parts.get("file", ""), parts.get("line", ""), parts.get("function", "")


def shorten_stack(stack: str) -> str:
    if len(stack) <= MAX_STACK:
        return stack
    return stack[: MAX_STACK // 2] + "\n" + stack[-MAX_STACK // 2 :].partition("\n")[2]


def mask_stack(stack: str) -> str:
    """Without the lines of source that Python quotes, which may hold literals."""
    return _mask_stack(shorten_stack(stack))


@lru_cache(maxsize=128)  # each span on an exception's way up records it again, and so does the next request
def _mask_stack(stack: str) -> str:
    kept: list[str] = []
    for is_frame, lines in groupby(_without_source(stack.splitlines()), key=lambda line: bool(_match(line))):
        if is_frame:
            kept += map(_mask_frame, lines)
        else:
            # A message of several lines is masked whole, since one line says how to read the next.
            parts = _BETWEEN_MESSAGES.split(" ".join(lines))
            kept += [mask_message(part) for part in parts if part.strip()]
    return "\n".join(kept)


def _match(line: str) -> re.Match[str] | None:
    return _match_frame(line.strip(" \t|")[:_MAX_FRAME])  # Python draws bars beside a group of exceptions


@lru_cache(maxsize=4096)  # stacks whose messages differ still pass through the same frames
def _match_frame(line: str) -> re.Match[str] | None:
    return next(filter(None, (frame.fullmatch(line) for frame in _FRAMES)), None)


def _mask_frame(line: str) -> str:
    match = _match(line)
    assert match
    last = match.lastgroup
    if last not in ("message", "arguments"):
        return "  " + _mask_path(match.string)
    message = mask_message(match[last]) if last == "message" else ""
    return "  " + _mask_path(match.string[: match.start(last)]) + message


@lru_cache(maxsize=4096)
def _mask_path(frame: str) -> str:
    # In `tokens.js:12:5` the numbers would pass for a secret's value.
    return "".join(part if part.startswith(":") else mask_text(part) for part in re.split(r"(:\d+\b)", frame))


def _without_source(lines: list[str]) -> list[str]:
    kept = []
    frame_indent = None
    for line in lines:
        text = line.lstrip(" |")
        indent = len(line) - len(text)
        if frame_indent is None or indent <= frame_indent:
            frame_indent = indent if text.startswith('File "') else None
            kept.append(line)
    return kept
