"""The `q` of the lists of problems and traces."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Query

Search = Annotated[str, Query(max_length=500, description="Words that must all occur, in any case.")]


_SHORTEST_PART_OF_AN_ID = 6


def has_every_word(text: str, search: str, ids: Sequence[str] = ()) -> bool:
    """A short word is not looked for inside `ids`, where `404` or `add` would occur by chance."""
    text, ids = text.casefold(), [id.casefold() for id in ids]

    def occurs(word: str) -> bool:
        is_long = len(word) >= _SHORTEST_PART_OF_AN_ID
        return word in text or any(word in id if is_long else word == id for id in ids)

    return all(map(occurs, search.casefold().split()))
