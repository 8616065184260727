"""Thinking that was streamed before a lone `</think>` gave it away. It cannot be taken back, but it is not stored."""

from collections.abc import Sequence
from itertools import groupby

from tabmate.jobs.events import Event, Text
from tabmate_llm_worker.model.filters import without_thinking


def redactions(events: Sequence[Event], asked: str) -> dict[int, Text]:
    """What is to stand in the place of each event that holds some, by its index."""
    redacted = {}
    for is_prose, neighbours in groupby(enumerate(events), lambda one: isinstance(one[1], Text) and not one[1].block):
        pieces = {index: event.text for index, event in neighbours if is_prose and isinstance(event, Text)}
        text = "".join(pieces.values())
        thinking = len(text) - len(without_thinking(text, asked))
        for index, piece in pieces.items():
            if thinking > 0:
                redacted[index] = Text(text=piece[thinking:], redacted=True)
            thinking -= len(piece)
    return redacted
