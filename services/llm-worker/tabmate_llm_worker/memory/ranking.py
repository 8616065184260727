"""What is particular to ranking memories: conversations, subjects, and when a memory fits a question."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from tabmate_llm_worker.memory import exchanges
from tabmate_llm_worker.memory.store import Record
from tabmate_llm_worker.search.embeddings import QueryVector
from tabmate_llm_worker.search.index import Document, Index
from tabmate_llm_worker.search.ranking import Mask, Neighbours, Ranking, rank
from tabmate_llm_worker.search.words import terms

# The share of a memory's score that goes to others in its conversation, by how much later they come.
_NEIGHBOUR_SHARES = {-2: 0.3, -1: 0.4, 1: 0.4, 2: 0.3}
_REPLY_SHARE = 0.3  # and this much more from a question to what follows it
_SUBJECT_BONUS = 1.0  # in standard deviations, for a fact that opens with a word of the question
_PAUSE = 30 * 60 * 10**6  # microseconds of silence that end a conversation
_QUESTION_WITHIN = 10  # facts are a conversation only this close to one that asks something
_CANDIDATES = 30
_ABOVE_NONSENSE = 0.3  # a made-up word can be 0.25 similar to a short text


def indexed(index: Index, records: Sequence[Record]) -> Index:
    """The index with these records after its own."""
    return index.extended([_document(record) for record in records])


def rank_memories(index: Index, question: Collection[int], query: QueryVector | None) -> Ranking:
    """The index must not be empty."""
    ranking = rank(index, question, query, _conversations(index))
    is_about_it = (index.columns["subject"] == ranking.terms[:, None]).any(axis=0)
    return replace(ranking, scores=ranking.scores + np.float32(_SUBJECT_BONUS) * is_about_it)


def fitting(ranking: Ranking) -> Mask:
    """Those with enough to show for themselves, whatever their neighbours say and however poor the rest are."""
    is_fact = ranking.index.columns["is_fact"]
    facts = is_fact.sum()
    # The more there are, the closer the closest comes by chance. Exchanges ramble, and are alike in their manner.
    crowd = np.log10(np.where(is_fact, facts, len(is_fact) - facts))
    by_meaning = ranking.similarity >= np.where(is_fact, 0.17, 0.25) + 0.05 * crowd
    by_words = ranking.coverage >= 0.49 + 0.05 * np.maximum(crowd - 2, 0)
    # A long question can hold most of a short fact, which then covers little of it.
    in_question = is_fact & (2 * ranking.shared >= np.maximum(ranking.index.columns["length"], crowd + 0.1))
    fits: Mask = by_meaning | by_words | in_question
    return fits


def best_distinct(ranking: Ranking, limit: int, skip: Collection[str]) -> list[str]:
    """The ids of the best that fit, each thing once, in its newest copy.

    A question that was asked ten times must not crowd out the day on which it was answered.
    """
    index = ranking.index
    newest: dict[int, int] = {}
    for row in ranking.best_rows(_CANDIDATES + len(skip), fitting(ranking)):
        if index.ids[row] not in skip:
            wording = index.columns["wording"][row]
            newest[wording] = max(row, newest.get(wording, row))
    return [index.ids[row] for row in newest.values()][:limit]


def matching(ranking: Ranking) -> Mask:
    """Those that a person who searches would want to see. One word in common is enough."""
    matches: Mask = (ranking.shared > 0) | (fitting(ranking) & (ranking.similarity >= _ABOVE_NONSENSE))
    return matches


def _document(record: Record) -> Document:
    is_fact = record.kind == "fact"
    found = terms(record.text if is_fact else exchanges.without_labels(record.text))
    fields = {
        "at": record.at,
        "is_fact": is_fact,
        "subject": found[0] if found and is_fact else 0,
        "wording": hash((is_fact, frozenset(found if is_fact else terms(record.said)))),
        "asks": is_fact and ("?" in record.text or "？" in record.text),
    }
    return Document(record.id, found, record.vector, fields)


def _conversations(index: Index) -> list[Neighbours]:
    """Links the turns of each conversation. Facts that merely lie side by side say nothing of each other."""
    asks = index.columns["asks"]
    is_turn = ~index.columns["is_fact"]
    if asks.any():
        questions_nearby = np.convolve(asks, np.ones(2 * _QUESTION_WITHIN + 1))
        is_turn |= questions_nearby[_QUESTION_WITHIN:-_QUESTION_WITHIN] > 0
    if not is_turn.any():
        return []
    continues = is_turn[:-1] & is_turn[1:] & (np.diff(index.columns["at"]) < _PAUSE)
    conversation = np.concatenate([[0], np.cumsum(~continues)])

    links = []
    for step, share in _NEIGHBOUR_SHARES.items():
        earlier, later = slice(None, -abs(step)), slice(abs(step), None)
        givers, takers = (earlier, later) if step > 0 else (later, earlier)
        shares = (conversation[givers] == conversation[takers]).astype(np.float32)
        shares *= share + _REPLY_SHARE * asks[givers] if step == 1 else share
        links.append(Neighbours(givers, takers, shares))
    return links
