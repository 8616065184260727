"""Documents laid out for ranking. An index holds term hashes and vectors, and no text.

An index never changes, so a thread can rank with one while its successor is built. It is made of blocks, and a
successor shares all but those that differ: a new document costs the same at 10,000 as at 500.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tabmate_llm_worker.search.vectors import Floats, Space

BLOCK_SIZE = 512

Columns = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Document:
    id: str
    terms: Sequence[int]
    vector: bytes = b""
    """As `Space.pack` writes it. It may be set later."""
    fields: Mapping[str, int | bool] = field(default_factory=dict)
    """What its owner ranks or filters by. Every document of an index has the same names."""


@dataclass(frozen=True)
class _Block:
    ids: tuple[str, ...]
    columns: Columns
    """The documents' own fields, their `length` in terms, and whether each is `embedded`."""
    vectors: Floats
    # The postings, in order of term: document `rows[i]` has `terms[i]`, `counts[i]` times.
    terms: NDArray[np.uint32]
    rows: NDArray[np.uint16]
    counts: NDArray[np.uint16]

    @classmethod
    def of(cls, documents: Sequence[Document], space: Space) -> Self:
        columns = {name: np.array([one.fields[name] for one in documents]) for name in documents[0].fields}
        columns["length"] = np.array([len(one.terms) for one in documents], np.float32)
        columns["embedded"] = np.array([space.holds(one.vector) for one in documents])

        postings: list[int] = []
        for row, document in enumerate(documents):
            for term, count in Counter(document.terms).items():
                postings += term, row, count
        table = np.array(postings, np.uint32).reshape(-1, 3)
        terms, rows, counts = table[np.argsort(table[:, 0])].T

        return cls(
            ids=tuple(one.id for one in documents),
            columns=columns,
            vectors=space.unpack([one.vector for one in documents]),
            terms=terms.copy(),
            rows=rows.astype(np.uint16),
            counts=counts.astype(np.uint16),
        )

    def join(self, later: "_Block") -> "_Block":
        terms = np.concatenate([self.terms, later.terms])
        order = np.argsort(terms, kind="stable")  # two sorted runs, which it merges in one pass
        return _Block(
            ids=self.ids + later.ids,
            columns={name: np.concatenate([column, later.columns[name]]) for name, column in self.columns.items()},
            vectors=np.concatenate([self.vectors, later.vectors]),
            terms=terms[order],
            rows=np.concatenate([self.rows, later.rows + len(self.ids)])[order],
            counts=np.concatenate([self.counts, later.counts])[order],
        )

    def only(self, ids: Set[str]) -> "_Block":
        keep = np.array([id in ids for id in self.ids])
        if keep.all():
            return self
        kept_postings = keep[self.rows]
        new_row = (np.cumsum(keep) - 1).astype(np.uint16)
        return _Block(
            ids=tuple(compress(self.ids, keep)),
            columns={name: column[keep] for name, column in self.columns.items()},
            vectors=self.vectors[keep],
            terms=self.terms[kept_postings],
            rows=new_row[self.rows[kept_postings]],
            counts=self.counts[kept_postings],
        )

    def with_vectors(self, packed: Mapping[str, bytes], space: Space) -> "_Block":
        if self.columns["embedded"].all() or packed.keys().isdisjoint(self.ids):
            return self
        rows = [row for row, id in enumerate(self.ids) if id in packed]
        embedded = self.columns["embedded"].copy()
        embedded[rows] = True
        vectors = self.vectors.copy()
        vectors[rows] = space.unpack([packed[self.ids[row]] for row in rows])
        return replace(self, columns={**self.columns, "embedded": embedded}, vectors=vectors)


@dataclass(frozen=True)
class Index:
    """Every array that it gives has one entry for each document, in the order in which they were added."""

    space: Space
    blocks: tuple[_Block, ...] = ()

    def __len__(self) -> int:
        return self._size

    @cached_property
    def _size(self) -> int:
        return sum(len(block.ids) for block in self.blocks)

    @cached_property
    def ids(self) -> list[str]:
        return list(chain.from_iterable(block.ids for block in self.blocks))

    @cached_property
    def columns(self) -> Columns:
        """The index must not be empty."""
        names = self.blocks[0].columns
        return {name: np.concatenate([block.columns[name] for block in self.blocks]) for name in names}

    def unembedded(self, limit: int) -> list[str]:
        """The last of those that lack a vector."""
        if not (self.blocks and self.space.dimensions):
            return []
        return [self.ids[row] for row in np.flatnonzero(~self.columns["embedded"])[-limit:]]

    def cosines(self, vector: Floats) -> Floats:
        # Not `@`, for which BLAS may start threads that spin on every core.
        return np.concatenate([np.vecdot(block.vectors, vector) for block in self.blocks])

    def frequencies(self, terms: NDArray[np.uint32]) -> NDArray[np.intp]:
        """For each term, how many documents have it."""
        total = np.zeros(len(terms), np.intp)
        for block in self.blocks:
            total += block.terms.searchsorted(terms, "right") - block.terms.searchsorted(terms)
        return total

    def counts(self, terms: NDArray[np.uint32]) -> Floats:
        """A row for each term: how often each document has it."""
        table = np.zeros((len(terms), len(self)), np.float32)
        offset = 0
        for block in self.blocks:
            starts = block.terms.searchsorted(terms).tolist()
            ends = block.terms.searchsorted(terms, "right").tolist()
            for term, (start, end) in enumerate(zip(starts, ends, strict=True)):
                if end > start:
                    table[term, offset:][block.rows[start:end]] = block.counts[start:end]
            offset += len(block.ids)
        return table

    def extended(self, later: Sequence[Document]) -> "Index":
        starts = range(0, len(later), BLOCK_SIZE)
        added = [_Block.of(later[start : start + BLOCK_SIZE], self.space) for start in starts]
        return self._of([*self.blocks, *added])

    def only(self, ids: Set[str]) -> "Index":
        return self._of(block.only(ids) for block in self.blocks)

    def with_vectors(self, packed: Mapping[str, bytes]) -> "Index":
        return self._of(block.with_vectors(packed, self.space) for block in self.blocks)

    def in_space(self, space: Space) -> "Index":
        """The same documents with no vectors yet, for another embedder."""
        blocks = []
        for block in self.blocks:
            columns = {**block.columns, "embedded": np.zeros(len(block.ids), bool)}
            vectors = np.zeros((len(block.ids), space.dimensions), np.float32)
            blocks.append(replace(block, columns=columns, vectors=vectors))
        return Index(space, tuple(blocks))

    def _of(self, blocks: Iterable[_Block]) -> "Index":
        merged: list[_Block] = []
        for block in blocks:
            if merged and len(merged[-1].ids) + len(block.ids) <= BLOCK_SIZE:
                merged[-1] = merged[-1].join(block)
            elif block.ids:
                merged.append(block)
        return Index(self.space, tuple(merged))
