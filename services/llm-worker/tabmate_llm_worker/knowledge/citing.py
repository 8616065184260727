"""Passages as the model reads them, and as the user is shown their sources."""

from collections.abc import Sequence
from urllib.parse import quote

from tabmate.jobs.knowledge import Passage
from tabmate.markdown import escape

_SOURCES = "**Sources**\n\n"
_MOST_ROOM = 6_000  # characters


def within(room: int, passages: Sequence[Passage]) -> list[Passage]:
    """The first passages, as many as fit in `room` characters. The same text in two files counts once."""
    room = min(room, _MOST_ROOM)
    chosen: dict[str, Passage] = {}
    for passage in passages:
        if passage.text in chosen:
            continue
        room -= len(for_model([passage]))
        if chosen and room < 0:
            break
        chosen[passage.text] = passage
    return list(chosen.values())


def for_model(passages: Sequence[Passage]) -> str:
    return "\n\n".join(f"[{_place(passage)}]\n{passage.text}" for passage in passages)


def sources(passages: Sequence[Passage], base_url: str) -> str:
    """Markdown with a line for each file and heading. Without the gateway's address there are no links."""
    lines: dict[str, str] = {}
    for passage in passages:
        place = escape(_place(passage))
        address = quote(f"{base_url.rstrip('/')}/passages/{passage.id}", safe=":/[]%")
        lines.setdefault(place, f"- [{place}]({address})" if base_url else f"- {place}")
    return _SOURCES + "\n".join(lines.values())


def without_sources(answer: str) -> str:
    """For the history, from which a model would learn to write sources of its own."""
    text, found, lines = answer.rpartition(f"\n\n{_SOURCES}")
    is_list = all(line.startswith("- ") for line in lines.strip().splitlines())
    return text if found and is_list else answer


def _place(passage: Passage) -> str:
    return f"{passage.file} › {passage.heading}" if passage.heading else passage.file
