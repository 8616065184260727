"""The team's documents as one worker holds them: read once at the start, and searched for every question."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError

from tabmate.errors import NotFound, Unavailable
from tabmate.jobs.knowledge import NO_SUCH_PASSAGE, Passage
from tabmate.runtime.tasks import running
from tabmate.stores.keys import Keys
from tabmate_llm_worker.knowledge.embedding import PassageEmbedding
from tabmate_llm_worker.knowledge.passages import Skipped, read_folder
from tabmate_llm_worker.knowledge.ranking import fitting, indexed
from tabmate_llm_worker.knowledge.store import KnowledgeStore
from tabmate_llm_worker.search.embeddings import Embeddings, QueryVector
from tabmate_llm_worker.search.index import Index
from tabmate_llm_worker.search.ranking import rank, without_blocking
from tabmate_llm_worker.search.vectors import NO_SPACE
from tabmate_llm_worker.search.words import terms
from tabmate_llm_worker.shortening import shorten

log = structlog.get_logger()

MAX_FOUND = 5
_MAX_QUESTION = 1_000
_ANSWER_WAITS_SECONDS = 3  # for the files to be read, just after a start
_KEEP_VECTORS_EVERY_SECONDS = 24 * 3600


class Knowledge:
    def __init__(self, embeddings: Embeddings, store: KnowledgeStore) -> None:
        self._embeddings = embeddings
        self._store = store
        self._passages: dict[str, Passage] = {}
        self._index = Index(NO_SPACE)
        self.read = asyncio.Event()
        """Set once every file has been read. Until then, those that have been are searched."""
        self.embedded = asyncio.Event()

    async def load(self, folder: Path) -> None:
        """Reads, embeds, and then keeps the stored vectors from expiring."""
        await self._read(folder)
        await self._embeddings.loaded.wait()
        self._index = await asyncio.to_thread(self._index.in_space, self._embeddings.space)
        passages = list(self._passages.values())
        embedding = PassageEmbedding(self._embeddings, self._store, self._add_vectors)
        await embedding.embed_all(passages)
        self.embedded.set()
        log.info("The team's documents are searched by words and by meaning.")
        while True:
            await asyncio.sleep(_KEEP_VECTORS_EVERY_SECONDS)
            with suppress(RedisError):
                await embedding.read_stored(passages)

    async def search(
        self, question: str, query: QueryVector | None = None, *, limit: int = MAX_FOUND, only_fitting: bool = True
    ) -> list[Passage]:
        """Best first. `query` is the question's vector, if memory has made it already."""
        await self._wait_until_read()
        if not self._index:
            return []
        question = shorten(question, _MAX_QUESTION)
        if not query:
            await self._embeddings.wait_for_load()
            query = await self._embeddings.of_question(question)
        index = self._index

        def best() -> list[str]:
            ranking = rank(index, terms(question), query)
            return ranking.best(limit, fitting(ranking, query) if only_fitting else None)

        return [self._passages[id] for id in await without_blocking(index, best)]

    async def passage(self, id: str) -> Passage:
        if id not in self._passages:
            await self._wait_until_read()
        if id in self._passages:
            return self._passages[id]
        if not self.read.is_set():
            raise Unavailable("The documents are still being read. Try again shortly.")
        raise NotFound(NO_SUCH_PASSAGE)

    async def note_found(self, answer: str, passages: Sequence[Passage]) -> None:
        """The model has looked these up for an answer, so they are among its sources."""
        await self._store.note_found(answer, [passage.id for passage in passages])

    async def found_for(self, answer: str) -> list[Passage]:
        try:
            ids = await self._store.found(answer)
        except RedisError:
            log.warning("An answer's sources lack what the model looked up, as Redis did not answer.")
            return []
        return [self._passages[id] for id in ids if id in self._passages]

    async def _read(self, folder: Path) -> None:
        results = read_folder(folder)
        while result := await asyncio.to_thread(next, results, None):
            if isinstance(result, Skipped):
                log.warning(str(result))
                continue
            self._passages |= {passage.id: passage for passage in result}
            self._index = await asyncio.to_thread(indexed, self._index, result)
        self.read.set()
        log.info("The team's documents are read.", passages=len(self._passages))

    async def _wait_until_read(self) -> None:
        if not self.read.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(_ANSWER_WAITS_SECONDS):
                    await self.read.wait()

    def _add_vectors(self, vectors: Mapping[str, bytes]) -> None:
        self._index = self._index.with_vectors(vectors)


@asynccontextmanager
async def open_knowledge(folder: Path, redis: Redis, keys: Keys, embeddings: Embeddings) -> AsyncIterator[Knowledge]:
    """Ready at once: the files are read and embedded in the background."""
    knowledge = Knowledge(embeddings, KnowledgeStore(redis, keys))
    async with running(knowledge.load(folder)):
        yield knowledge
