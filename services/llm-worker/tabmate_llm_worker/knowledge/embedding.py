"""Gives every passage its vector. Each is made by one worker, and the others read it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import structlog

from tabmate.jobs.knowledge import Passage
from tabmate_llm_worker.knowledge.ranking import text_to_embed
from tabmate_llm_worker.knowledge.store import KnowledgeStore, vector_name
from tabmate_llm_worker.search.embeddings import Embeddings
from tabmate_llm_worker.search.reasons import reason

log = structlog.get_logger()

_READ_AT_ONCE = 128
_EMBED_AT_ONCE = 16
_WAIT_FOR_OTHERS_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 300


@dataclass(frozen=True)
class PassageEmbedding:
    embeddings: Embeddings
    store: KnowledgeStore
    deliver: Callable[[Mapping[str, bytes]], None]
    """Is given vectors by the id of their passage, as they come."""

    async def embed_all(self, passages: Sequence[Passage]) -> None:
        """Returns when each has its vector, however long the embedder or Redis is away."""
        # Every worker cuts the same batches, so that one claim stands for a whole batch.
        batches = [passages[start : start + _EMBED_AT_ONCE] for start in range(0, len(passages), _EMBED_AT_ONCE)]
        missing = {passage.id for passage in passages}
        failures = 0
        while missing:
            try:
                missing -= await self.read_stored([passage for passage in passages if passage.id in missing])
                for batch in list(batches):
                    batches.append(batches.pop(0))  # after a failure, the batch that failed comes last
                    missing -= await self._embed([passage for passage in batch if passage.id in missing])
                failures = 0
            except Exception as error:
                failures += 1
                log.warning("Some passages are found by words alone until they can be embedded.", reason=reason(error))
            if missing:
                await asyncio.sleep(min(_WAIT_FOR_OTHERS_SECONDS * 2 ** min(failures, 20), _LONGEST_PAUSE_SECONDS))

    async def read_stored(self, passages: Sequence[Passage]) -> set[str]:
        """Returns the ids of those whose vector was stored."""
        found: set[str] = set()
        for start in range(0, len(passages), _READ_AT_ONCE):
            names = self._names(passages[start : start + _READ_AT_ONCE])
            found |= self._deliver(names, await self.store.vectors(list(names.values())))
        return found

    async def _embed(self, passages: Sequence[Passage]) -> set[str]:
        """Returns the ids of those that now have a vector. The rest are another worker's to make."""
        stored = await self.read_stored(passages)
        passages = [passage for passage in passages if passage.id not in stored]
        names = self._names(passages)
        if not (passages and await self.store.claim(names[passages[0].id])):
            return stored
        packed = await self.embeddings.of_documents([text_to_embed(passage) for passage in passages])
        vectors = dict(zip(names.values(), packed, strict=True))
        await self.store.save_vectors(vectors)
        return stored | self._deliver(names, vectors)

    def _names(self, passages: Sequence[Passage]) -> dict[str, str]:
        return {passage.id: vector_name(self.embeddings.space, text_to_embed(passage)) for passage in passages}

    def _deliver(self, names: Mapping[str, str], vectors: Mapping[str, bytes]) -> set[str]:
        by_id = {id: vectors[name] for id, name in names.items() if name in vectors}
        if by_id:
            self.deliver(by_id)
        return set(by_id)
