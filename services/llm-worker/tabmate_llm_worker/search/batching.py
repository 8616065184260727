"""Questions that wait for the embedder at the same time share one call of it."""

import asyncio

from tabmate_llm_worker.search.embedders import Embedder
from tabmate_llm_worker.search.task_set import TaskSet
from tabmate_llm_worker.search.vectors import Floats

# A full batch is about a fifth of a second of the local model, and an answer may wait for two.
MAX_WAITING = 32
# In a batch of four, a question costs the local model about a fifth less than alone. Larger ones save no more.
_WORTHWHILE_BATCH = 4
_GATHER_SECONDS = 0.06


class Backlog(Exception):
    """So many questions wait already that this one is better off without its embedding."""


class QuestionBatcher:
    def __init__(self, embedder: Embedder, tasks: TaskSet) -> None:
        self._embedder = embedder
        self._tasks = tasks
        self._waiting: dict[asyncio.Future[Floats], str] = {}
        self._calls = 0
        self.has_room = asyncio.Event()
        """Clear while questions pile up, so that work that can wait does."""
        self.has_room.set()

    async def embed(self, question: str) -> Floats:
        if len(self._waiting) >= MAX_WAITING:
            raise Backlog
        future: asyncio.Future[Floats] = asyncio.get_running_loop().create_future()
        self._waiting[future] = question
        if len(self._waiting) > 2 * _WORTHWHILE_BATCH:
            self.has_room.clear()
        if self._calls < self._embedder.parallel_calls:
            self._calls += 1
            self._tasks.start(self._drain())
        try:
            return await future
        finally:
            self._waiting.pop(future, None)

    async def _drain(self) -> None:
        try:
            while self._waiting:
                batch, self._waiting = self._waiting, {}
                await self._embed(batch)
                # A lone question never waits. Once they overlap, a short pause lets the next batch fill.
                overlapping = len(batch) > 1 or self._waiting
                if overlapping and len(self._waiting) < _WORTHWHILE_BATCH:
                    self.has_room.set()
                    await asyncio.sleep(_GATHER_SECONDS)
        finally:
            self._calls -= 1
            self.has_room.set()

    async def _embed(self, batch: dict[asyncio.Future[Floats], str]) -> None:
        try:
            vectors = await self._embedder.embed_questions(list(batch.values()))
            for future, vector in zip(batch, vectors, strict=True):
                if not future.done():  # its caller may have given up
                    future.set_result(vector)
        except Exception as error:
            for future in batch:
                if not future.done():
                    future.set_exception(error)
