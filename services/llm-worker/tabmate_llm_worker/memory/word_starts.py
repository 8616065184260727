"""Finds memories by the starts of words, as a person types them into a search box."""

import re
from collections.abc import Sequence
from itertools import islice

from tabmate_llm_worker.memory import exchanges
from tabmate_llm_worker.memory.store import Record
from tabmate_llm_worker.search.words import folded

_MOST_WORDS = 4
_WORD = re.compile(r"[^\W_]+")


def may_be_unfinished(search: str) -> bool:
    """A few words, as opposed to a question."""
    return 0 < len(_WORD.findall(folded(search))) <= _MOST_WORDS


def find(search: str, records: Sequence[Record], limit: int) -> list[str]:
    """The ids of those in which each word of the search begins a word, newest first. `records` are oldest first."""
    starts = {word: re.compile(rf"(?<![^\W_]){word}") for word in _WORD.findall(folded(search))}

    def has_all(record: Record) -> bool:
        text = folded(record.text if record.kind == "fact" else exchanges.without_labels(record.text))
        return all(word in text and start.search(text) for word, start in starts.items())

    return [record.id for record in islice(filter(has_all, reversed(records)), limit)]
