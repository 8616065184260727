"""Long-term memory: two plain stores under one ranker. `docs/memory.md` describes it."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import structlog
from redis.asyncio import Redis

from tabmate.runtime.settings import Settings
from tabmate.stores.keys import Keys
from tabmate_llm_worker.memory.background import Background
from tabmate_llm_worker.memory.embedders import ApiEmbedder, Embedder, LocalEmbedder
from tabmate_llm_worker.memory.meaning import Meaning
from tabmate_llm_worker.memory.memories import Memories
from tabmate_llm_worker.memory.redis_store import RedisStore
from tabmate_llm_worker.memory.store import BOUNDS, Bounds, Store

__all__ = ["Memories", "open_memories"]

log = structlog.get_logger()


@asynccontextmanager
async def open_memories(
    settings: Settings, redis: Redis, keys: Keys, bounds: Bounds = BOUNDS
) -> AsyncIterator[Memories]:
    """Ready at once: the database and the embedder are reached in the background."""
    async with AsyncExitStack() as stack:
        background = Background()
        store: Store = RedisStore(redis, keys, bounds)
        if settings.memory_database_url:
            from tabmate_llm_worker.memory.postgres_store import PostgresStore

            store = await stack.enter_async_context(PostgresStore(settings.memory_database_url, keys.prefix, bounds))
            background.start(store.keep_expiring())
        meaning = Meaning(await _embedder(settings, stack))
        async with background:
            yield Memories(store, meaning, background, redis, keys)


async def _embedder(settings: Settings, stack: AsyncExitStack) -> Embedder | None:
    if settings.embeddings == "local":
        return LocalEmbedder()
    if settings.embeddings == "api" and settings.provider:
        from tabmate.runtime.clients import openai_client

        return ApiEmbedder(await stack.enter_async_context(openai_client(settings.provider)), settings.embeddings_model)
    if settings.embeddings == "api":
        log.warning("EMBEDDINGS=api needs a provider's key or address, so memory goes by words alone.")
    return None
