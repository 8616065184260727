"""How well each document answers a question: by its words, its meaning, and what its neighbours hold."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tabmate_llm_worker.search.embeddings import QueryVector
from tabmate_llm_worker.search.index import Index
from tabmate_llm_worker.search.vectors import Floats

T = TypeVar("T")
Mask = NDArray[np.bool_]

_K1, _B = 1.2, 0.75  # BM25's usual values
MAX_TERMS = 24  # of a long question, the rarest
_RANKED_WITHOUT_A_THREAD = 2_048  # documents; about a millisecond


@dataclass(frozen=True)
class Neighbours:
    """Each of the `givers` passes its own share of its score to the document in the same place among the `takers`."""

    givers: slice
    takers: slice
    shares: Floats


@dataclass(frozen=True)
class Ranking:
    """Each array but `terms` has an entry for each document of the index."""

    index: Index
    terms: NDArray[np.uint32]
    """Those of the question that were looked for."""
    scores: Floats
    """For order alone: relative to the other documents, and helped by neighbours."""
    shared: Floats
    """How many of the question's terms it has."""
    coverage: Floats
    """The same as a share of them, with rare terms counting for more."""
    similarity: Floats
    """Of meaning: about 0 for a text on another subject, and 1 for the same text."""

    def best_rows(self, limit: int, among: Mask | None = None) -> list[int]:
        """Best first, and the later first among equals."""
        rows = np.arange(len(self.scores)) if among is None else np.flatnonzero(among)
        rows = rows[::-1]
        if len(rows) > limit:  # sorting them all would be a quarter of a search
            lowest = np.partition(self.scores[rows], -limit)[-limit]
            rows = rows[self.scores[rows] >= lowest]
        order = np.argsort(-self.scores[rows], kind="stable")
        best: list[int] = rows[order[:limit]].tolist()
        return best

    def best(self, limit: int, among: Mask | None = None) -> list[str]:
        """The same as ids."""
        return [self.index.ids[row] for row in self.best_rows(limit, among)]


def rank(
    index: Index, question: Collection[int], query: QueryVector | None, neighbours: Sequence[Neighbours] = ()
) -> Ranking:
    """The index must not be empty."""
    size = len(index)
    terms = np.fromiter(set(question), np.uint32)
    frequencies = index.frequencies(terms)
    # A term that no document has counts as if one had, or with few documents it would outweigh all others.
    at_least_one = np.maximum(frequencies, 1)
    rarity = np.log1p((size - at_least_one + 0.5) / (at_least_one + 0.5)).astype(np.float32)
    known = np.flatnonzero(frequencies)
    used = known[np.argsort(frequencies[known], kind="stable")[:MAX_TERMS]]

    counts = index.counts(terms[used])
    lengths = index.columns["length"]
    damping = _K1 * (1 - _B + _B * lengths / max(lengths.mean(), 1))
    bm25 = rarity[used, None] * counts * (_K1 + 1) / (counts + damping)
    # Term by term, so that the words of a question add up even when they lie in several neighbours.
    scores = _standardised(_raised_by_neighbours(bm25, bm25.copy(), neighbours).sum(axis=0))

    similarity = np.zeros(size, np.float32)
    embedded = index.columns["embedded"]
    if query and query.space == index.space and embedded.any():
        similarity[embedded] = query.similarity(index.cosines(query.vector)[embedded])
        scores[embedded] += _standardised(similarity[embedded])

    scores += _raised_by_neighbours(np.maximum(scores, 0), np.zeros_like(scores), neighbours)
    has_term = np.sign(counts)
    coverage = (rarity[used, None] * has_term).sum(axis=0) / (rarity.sum() or 1)
    return Ranking(index, terms[used], scores, has_term.sum(axis=0), coverage, similarity)


async def without_blocking(index: Index, work: Callable[[], T]) -> T:
    """Do work on a large index in a thread. For a small one, the handover would cost more than the work."""
    if len(index) <= _RANKED_WITHOUT_A_THREAD:
        return work()
    return await asyncio.to_thread(work)


def _raised_by_neighbours(values: Floats, floor: Floats, neighbours: Sequence[Neighbours]) -> Floats:
    """Raises `floor` to the most that each document gets from any one neighbour. Documents lie along the last axis."""
    for link in neighbours:
        taken = floor[..., link.takers]
        np.maximum(taken, values[..., link.givers] * link.shares, out=taken)
    return floor


def _standardised(values: Floats) -> Floats:
    """In standard deviations from the mean, so that words and meaning can be added."""
    standardised: Floats = (values - values.mean()) / max(values.std(), 1e-3)
    return standardised
