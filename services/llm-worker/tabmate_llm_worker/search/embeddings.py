"""An embedder that may be absent, loading, failing or overloaded. A search goes by words alone whenever it is."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import count

import numpy as np
import structlog

from tabmate.runtime.settings import Settings
from tabmate.text import well_formed
from tabmate_llm_worker.search.batching import Backlog, QuestionBatcher
from tabmate_llm_worker.search.embedders import ApiEmbedder, Embedder, LocalEmbedder
from tabmate_llm_worker.search.reasons import reason
from tabmate_llm_worker.search.task_set import TaskSet
from tabmate_llm_worker.search.vectors import NO_SPACE, Floats, Space, unit
from tabmate_llm_worker.search.words import is_english

log = structlog.get_logger()

# Models differ in how alike they find texts that have nothing in common: from about 0 to over 0.7. These measure it.
_UNRELATED = (
    "The train to the coast leaves at seven.",
    "Whisk the eggs with a little sugar.",
    "Our invoice numbers start again each year.",
    "Why do leaves turn red in autumn?",
    "The compiler rejects this type annotation.",
    "My uncle plays the trombone.",
)
# What an English model makes of any two texts in one other language.
_FOREIGN_BASELINE = 0.65

# In seconds.
_LONGEST_RETRY_PAUSE = 600
_USUAL_LOAD = 10  # a load that takes longer is a download
_WAIT_FOR_LOAD = 1.5
WAIT_FOR_QUESTION = 1


@dataclass(frozen=True)
class QueryVector:
    """A question's embedding."""

    space: Space
    vector: Floats
    baseline: float
    """The cosine to expect between it and a text on another subject."""
    is_foreign: bool
    """Whether it is in a language that the embedder does not know."""

    def similarity(self, cosines: Floats) -> Floats:
        """About 0 for a text on another subject, and 1 for the same text."""
        return (cosines - self.baseline) / (1 - self.baseline)


class Embeddings:
    def __init__(self, embedder: Embedder | None, tasks: TaskSet) -> None:
        self._embedder = embedder
        self._batcher = QuestionBatcher(embedder, tasks) if embedder else None
        self._baseline = 0.0
        self._loaded_by = time.monotonic() + _USUAL_LOAD
        self.enabled = embedder is not None
        self.space = NO_SPACE
        self.tried = asyncio.Event()
        """Set once the first attempt to load has ended, well or not."""
        self.loaded = asyncio.Event()

    async def load(self) -> None:
        """Keeps trying, ever less often."""
        for attempt in count():
            try:
                await self._load()
                return
            except Exception as error:
                log.warning("Searches go by words alone until the embedder loads.", reason=reason(error))
            finally:
                self.tried.set()
            await asyncio.sleep(min(2**attempt, _LONGEST_RETRY_PAUSE))

    async def wait_for_load(self) -> None:
        """Lets the first questions after a restart wait a moment for the embedder."""
        if self.tried.is_set() or time.monotonic() > self._loaded_by:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_FOR_LOAD):
                await self.tried.wait()

    async def of_question(self, question: str, timeout: float = WAIT_FOR_QUESTION) -> QueryVector | None:
        """None when the search has to go by words alone."""
        if not (self._embedder and self._batcher and self.loaded.is_set() and question.strip()):
            return None
        try:
            async with asyncio.timeout(timeout):
                vector = await self._batcher.embed(well_formed(question))
        except (Backlog, TimeoutError):
            return None  # it is counted, and a log line for each would add to the load
        except Exception as error:
            log.warning("The embedder failed, so this search goes by words alone.", reason=reason(error))
            return None
        is_foreign = self._embedder.english_only and not is_english(question)
        baseline = _FOREIGN_BASELINE if is_foreign else self._baseline
        return QueryVector(self.space, unit(vector), baseline, is_foreign)

    async def of_documents(self, texts: Sequence[str]) -> list[bytes]:
        """Packed for storing. Questions go first, since an answer waits for each of them."""
        assert self._embedder
        assert self._batcher
        await self._batcher.has_room.wait()
        # An API refuses an empty text, and with it the whole batch.
        vectors = await self._embedder.embed([text or "." for text in texts])
        return [self.space.pack(vector) for vector in vectors]

    async def similarity(self, query: QueryVector, texts: Sequence[str]) -> Floats:
        """Of each text to a question: none at all, if the embedder fails."""
        try:
            vectors = self.space.unpack(await self.of_documents(texts))
        except Exception as error:
            log.warning("The embedder failed, so this comparison goes by words alone.", reason=reason(error))
            return np.zeros(len(texts), np.float32)
        return query.similarity(np.vecdot(vectors, query.vector))

    async def _load(self) -> None:
        if not self._embedder:
            return
        await self._embedder.load()
        vectors = unit(await self._embedder.embed(_UNRELATED))
        each_pair = np.triu_indices(len(vectors), 1)
        self._baseline = float((vectors @ vectors.T)[each_pair].mean())
        self.space = Space(self._embedder.model, vectors.shape[1])
        self.loaded.set()
        log.info("Searches go by words and by meaning.", embedder=self._embedder.model)


@asynccontextmanager
async def open_embeddings(settings: Settings) -> AsyncIterator[Embeddings]:
    """Ready at once: the embedder loads in the background."""
    async with AsyncExitStack() as stack:
        embedder = await _chosen_embedder(settings, stack)
        async with TaskSet() as tasks:
            embeddings = Embeddings(embedder, tasks)
            tasks.start(embeddings.load())
            yield embeddings


async def _chosen_embedder(settings: Settings, stack: AsyncExitStack) -> Embedder | None:
    if settings.embeddings == "local":
        return LocalEmbedder()
    if settings.embeddings == "api" and settings.provider:
        from tabmate.runtime.clients import openai_client

        client = await stack.enter_async_context(openai_client(settings.provider))
        return ApiEmbedder(client, settings.embeddings_model)
    if settings.embeddings == "api":
        log.warning("EMBEDDINGS=api needs a provider's key or address, so searches go by words alone.")
    return None
