"""What is particular to ranking passages: what is indexed of one, and when it fits a question."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np

from tabmate.jobs.knowledge import Passage
from tabmate_llm_worker.search.embeddings import QueryVector
from tabmate_llm_worker.search.index import Document, Index
from tabmate_llm_worker.search.ranking import Mask, Ranking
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
    by_words: Mask = ranking.coverage >= 0.4 + 0.1 * crowd
    if not query:
        return by_words
    strength = ranking.similarity + 0.3 * ranking.coverage
    # Beside a strong passage, a weak one only lengthens the prompt and the sources.
    by_both = strength >= max(0.32 + 0.065 * crowd, 0.6 * strength.max())
    words_suffice = ~ranking.index.columns["embedded"] | query.is_foreign
    fits: Mask = by_both | (by_words & words_suffice)
    return fits


def _stem(passage: Passage) -> str:
    return str(PurePosixPath(passage.file).with_suffix(""))
