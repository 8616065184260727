"""Long-term memory: two plain stores under one ranker. `docs/memory.md` describes it."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from redis.asyncio import Redis

from tabmate.runtime.settings import Settings
from tabmate.stores.keys import Keys
from tabmate_llm_worker.memory.chats import Chats
from tabmate_llm_worker.memory.memories import Memories
from tabmate_llm_worker.memory.notes import AnswerNotes
from tabmate_llm_worker.memory.redis_store import RedisStore
from tabmate_llm_worker.memory.store import BOUNDS, Bounds, Store
from tabmate_llm_worker.search.embeddings import Embeddings
from tabmate_llm_worker.search.task_set import TaskSet

__all__ = ["Memories", "open_memories"]


@asynccontextmanager
async def open_memories(
    settings: Settings, redis: Redis, keys: Keys, embeddings: Embeddings, bounds: Bounds = BOUNDS
) -> AsyncIterator[Memories]:
    """Ready at once: the database is reached in the background."""
    async with AsyncExitStack() as stack:
        tasks = TaskSet()
        store: Store = RedisStore(redis, keys, bounds)
        if settings.memory_database_url:
            from tabmate_llm_worker.memory.postgres_store import PostgresStore

            store = await stack.enter_async_context(PostgresStore(settings.memory_database_url, keys.prefix, bounds))
            tasks.start(store.keep_expiring())
        async with tasks:
            notes = AnswerNotes(redis, keys)
            yield Memories(store, notes, Chats(redis, keys, notes), embeddings, tasks)
