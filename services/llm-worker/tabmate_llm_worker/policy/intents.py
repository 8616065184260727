"""Tells what a message asks about a finding, if anything, by its likeness to the examples in `intents.toml`.

It is kernel ridge regression, which for a few hundred examples is one linear solve. Two texts are alike by their
meaning, and a little by their spelling. While there is no embedder, only a wording close to an example is known.
"""

import asyncio
import re
import tomllib
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal, get_args

import numpy as np
from Stemmer import Stemmer  # type: ignore[import-not-found]

from tabmate.analysis.kinds import KINDS
from tabmate_llm_worker.search.embeddings import Embeddings
from tabmate_llm_worker.search.vectors import Floats, unit

Intent = Literal["why", "where", "fix", "meaning", "more"]
"""`more` is a bare "Why?" or "Explain that", which could follow anything."""
_INTENTS: tuple[Intent, ...] = get_args(Intent)

_LONGEST_QUESTION = 200  # a longer one brings a subject of its own
_SPELLING_DIMENSIONS = 2048
_EMBEDDING_SECONDS = 0.5
_DOWNLOAD_SECONDS = 30  # the embedder is a fortieth of the model, which is downloaded at the same time

# Chosen on wordings apart from the held-out set of `benchmarks/follow_ups`.
_SPELLING_SHARE = 0.3
_SHARPNESS = 2
_RIDGE = 0.1
_ENOUGH = 0.5  # for the intents together. A text unlike every example scores 0, as those under `other` do
_NEARLY_THE_SAME = 0.68  # the cosine of two spellings


@dataclass(frozen=True)
class _Classifier:
    examples: Floats
    weights: Floats
    """A row for each example, and a column for each intent."""

    @classmethod
    def fit(cls, examples: Floats, labels: Sequence[str]) -> "_Classifier":
        targets = np.array([[label == intent for intent in _INTENTS] for label in labels], np.float32)
        likeness = _likeness(examples, examples) + _RIDGE * np.eye(len(labels), dtype=np.float32)
        return cls(examples, np.linalg.solve(likeness, targets).astype(np.float32))

    def intent(self, question: Floats) -> Intent | None:
        scores = _likeness(question, self.examples)[0] @ self.weights
        return _INTENTS[scores.argmax()] if scores.sum() >= _ENOUGH else None


class Intents:
    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        examples = tomllib.loads((files(__package__) / "intents.toml").read_text("utf-8"))
        self._texts = [text for texts in examples.values() for text in texts]
        self._labels = [label for label, texts in examples.items() for _ in texts]
        self._spellings = _spelling(self._texts)
        self._by_meaning: _Classifier | None = None
        self.settled = asyncio.Event()
        """Set once questions are told by their meaning, or it is known that for now they cannot be."""

    async def learn(self) -> None:
        """Embeds the examples, as soon as the embedder has loaded."""
        await self._embeddings.tried.wait()
        if not self._embeddings.loaded.is_set():
            self.settled.set()
        await self._embeddings.loaded.wait()
        meanings = self._embeddings.space.unpack(await self._embeddings.of_documents(self._texts))
        self._by_meaning = _Classifier.fit(_joined(meanings, self._texts), self._labels)
        self.settled.set()

    async def of(self, question: str) -> Intent | None:
        if len(question) > _LONGEST_QUESTION:
            return None
        intent = await self._likeliest(question)
        if not intent and not self.settled.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(_DOWNLOAD_SECONDS):
                    await self.settled.wait()
            intent = await self._likeliest(question)
        return None if intent == "meaning" and not kinds_named(question) else intent

    async def _likeliest(self, question: str) -> Intent | None:
        if self._by_meaning and (query := await self._embeddings.of_question(question, _EMBEDDING_SECONDS)):
            return self._by_meaning.intent(_joined(query.vector[np.newaxis], [question]))
        cosines = self._spellings @ _spelling([question])[0]
        nearest = self._labels[cosines.argmax()]
        return nearest if nearest in _INTENTS and cosines.max() >= _NEARLY_THE_SAME else None


def kinds_named(question: str) -> list[str]:
    """The kinds of finding that it calls by their title or their name. "N+1" and "n plus one" are the same."""
    asked = _stems(question)
    return [name for name, kind in KINDS.items() if _stems(kind.title) in asked or _stems(name) in asked]


def _stems(text: str) -> str:
    words = re.findall(r"[a-z0-9]+", text.lower().replace("+", " plus ").replace("1", " one "))
    return " ".join(["", *Stemmer("english", 0).stemWords(words), ""])


def _likeness(these: Floats, those: Floats) -> Floats:
    """1 for the same text, and 0 for texts with nothing in common."""
    likeness: Floats = np.expm1(_SHARPNESS * (these @ those.T)) / np.expm1(_SHARPNESS)
    return likeness


def _joined(meanings: Floats, texts: Sequence[str]) -> Floats:
    return np.hstack([meanings * (1 - _SPELLING_SHARE) ** 0.5, _spelling(texts) * _SPELLING_SHARE**0.5])


def _spelling(texts: Sequence[str]) -> Floats:
    """For each text, which runs of four characters it holds."""
    rows = np.zeros((len(texts), _SPELLING_DIMENSIONS), np.float32)
    for row, text in zip(rows, texts, strict=True):
        words = " ".join(["", *re.findall(r"[\w+]+", text.casefold()), ""])
        row[[zlib.crc32(words[at : at + 4].encode()) % _SPELLING_DIMENSIONS for at in range(len(words) - 3)]] = 1
    return unit(rows)
