"""What has to go with a memory for it to be really forgotten."""

import re
from collections.abc import Sequence, Set
from itertools import dropwhile

import numpy as np

from tabmate_llm_worker.memory.ranking import rank_memories
from tabmate_llm_worker.memory.store import Record
from tabmate_llm_worker.search.embeddings import QueryVector
from tabmate_llm_worker.search.index import Index
from tabmate_llm_worker.search.ranking import MAX_TERMS
from tabmate_llm_worker.search.words import gist

SAME_MEANING = 0.6
_SAME_WORDS = 0.6
_MAX_SUSPECTS = 32
_FIGURE = re.compile(r"\d(?:[,.]?\d){2,}")


def described(index: Index, description: str, query: QueryVector | None) -> str | None:
    """The id of the one memory that a description stands for, a fact before an exchange.

    It must have most of the description's words. Meaning only breaks ties: by meaning, a cat is nearly a dog.
    """
    terms = gist(description)
    ranking = rank_memories(index, terms, query)
    candidates = ranking.shared > min(len(terms), MAX_TERMS) / 2
    if not candidates.any():
        return None
    facts = candidates & index.columns["is_fact"]
    if facts.any():
        candidates = facts
    most_shared = ranking.shared[candidates].max()
    return ranking.best(1, candidates & (ranking.shared == most_shared))[0]


def echoes(index: Index, statement: str, query: QueryVector | None) -> tuple[set[str], list[str]]:
    """The ids of the exchanges that repeat a statement, and of the likeliest others that have a word of it.

    In doubt, one does repeat it: an exchange is the smaller loss.
    """
    terms = gist(statement)
    if not (terms and index):
        return set(), []
    ranking = rank_memories(index, terms, query)
    related = (ranking.shared > 0) & ~index.columns["is_fact"]
    same_words = ranking.shared >= _SAME_WORDS * min(len(terms), MAX_TERMS)
    repeats = same_words | (ranking.similarity >= SAME_MEANING)
    repeating = {index.ids[row] for row in np.flatnonzero(related & repeats)}
    return repeating, ranking.best(_MAX_SUSPECTS, related & ~repeats)


def with_descendants(records: Sequence[Record], deleted: Set[str], *statements: str) -> set[str]:
    """The ids in `deleted`, and those of the records that came from them, however indirectly.

    `records` are all of the user's, oldest first. `statements` are what is being forgotten.
    """
    words = [gist(statement) for statement in statements]
    facts_by_exchange: dict[str, list[Record]] = {}
    for record in records:
        if record.kind == "fact":
            facts_by_exchange.setdefault(record.source, []).append(record)

    gone = set(deleted)
    sessions: set[str] = set()
    last_is_gone: dict[str, bool] = {}  # by session
    has_figure = any(map(_FIGURE.search, statements))
    # One pass is enough, since an answer can only be given what was stored before it.
    for record in dropwhile(lambda record: record.id not in deleted, records):
        if record.kind == "fact":
            continue
        was_given = record.origin is not None and not gone.isdisjoint(record.origin.given)
        if was_given:
            stored_facts = facts_by_exchange.get(record.id, [])
            gone.update(fact.id for fact in stored_facts if _is_copied_from_memory(fact, record, words))
        session = record.origin.session if record.origin else ""
        is_derived = has_figure and last_is_gone.get(session) and brings_a_figure(record.said, record.text)
        if was_given or is_derived or record.id in gone or _saw_and_repeats(record, sessions, words):
            gone.add(record.id)
            sessions |= {session} - {""}
        if session:
            last_is_gone[session] = record.id in gone
    return gone


def brings_a_figure(question: str, answer: str) -> bool:
    """Right after talk of a forgotten figure, a new one may be worked out from it, as a month's pay from a year's."""
    return not set(_FIGURE.findall(answer)) <= set(_FIGURE.findall(question))


def has_most_of(held: Set[int], words: Set[int]) -> bool:
    return bool(words) and len(words & held) >= _SAME_WORDS * len(words)


def _saw_and_repeats(exchange: Record, sessions: Set[str], statements: Sequence[Set[int]]) -> bool:
    """A later turn of the same chat saw it in the history. A chat has many subjects, so it must share a word too."""
    if exchange.origin and exchange.origin.session not in sessions:
        return False
    held = gist(exchange.text)
    if exchange.origin is None:  # stored before origins were, so only its words can tell
        return any(has_most_of(held, words) for words in statements)
    return any(not words.isdisjoint(held) for words in statements)


def _is_copied_from_memory(fact: Record, exchange: Record, statements: Sequence[Set[int]]) -> bool:
    """A fact that the model stored is the user's own, unless it holds what only the forgotten memory could supply."""
    held, said = gist(fact.text), gist(exchange.said)
    return any(2 * len(words & held) >= len(words) and not words & held <= said for words in statements)
