"""What is particular to ranking passages: what is indexed of one, and when it fits a question."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import ArrayLike

from tabmate.jobs.knowledge import Passage
from tabmate_llm_worker.search.embeddings import QueryVector
from tabmate_llm_worker.search.index import Document, Index
from tabmate_llm_worker.search.ranking import Mask, Ranking
from tabmate_llm_worker.search.vectors import Floats
from tabmate_llm_worker.search.words import terms


def indexed(index: Index, passages: Sequence[Passage]) -> Index:
    """The index with these passages after its own."""
    documents = [Document(one.id, terms(f"{_stem(one)}\n{one.heading}\n{one.text}")) for one in passages]
    return index.extended(documents)


def text_to_embed(passage: Passage) -> str:
    return f"{passage.heading or _stem(passage)}\n{passage.text}"


def fitting(ranking: Ranking, query: QueryVector | None) -> Mask:
    """Those that bear on the question, however poor the rest are."""
    # The more there are, the closer the closest comes by chance.
    crowd = np.log10(len(ranking.index))
    # Three words in common are seldom chance, even when the question has many more.
    needed = np.where(ranking.shared >= 3, 0.3 + 0.05 * crowd, 0.4 + 0.1 * crowd)
    by_words = _stands_out(ranking.coverage, needed)
    if not query:
        return by_words
    by_both = _stands_out(ranking.similarity + 0.3 * ranking.coverage, 0.32 + 0.065 * crowd)
    words_suffice = ~ranking.index.columns["embedded"] | query.is_foreign
    fits: Mask = by_both | (by_words & words_suffice)
    return fits


def _stands_out(strengths: Floats, needed: ArrayLike) -> Mask:
    """Beside a strong passage, a weak one only lengthens the prompt and the sources."""
    stands_out: Mask = strengths >= np.maximum(needed, 0.6 * strengths.max())
    return stands_out


def _stem(passage: Passage) -> str:
    return str(PurePosixPath(passage.file).with_suffix(""))
