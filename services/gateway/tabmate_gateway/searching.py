"""The `q` of the lists of problems and traces."""

from typing import Annotated

from fastapi import Query

Search = Annotated[str, Query(max_length=500, description="Words that must all occur, in any case.")]


def has_every_word(text: str, search: str) -> bool:
    text = text.casefold()
    return all(word in text for word in search.casefold().split())
