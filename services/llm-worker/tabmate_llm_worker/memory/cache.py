"""A worker's indexes of its recent users. Each is checked against the store whenever it is used."""

import asyncio
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field

import structlog

from tabmate.errors import Unavailable
from tabmate_llm_worker.memory.ranking import indexed
from tabmate_llm_worker.memory.store import Store
from tabmate_llm_worker.search.embeddings import Embeddings
from tabmate_llm_worker.search.index import Index
from tabmate_llm_worker.search.reasons import reason
from tabmate_llm_worker.search.task_set import TaskSet

log = structlog.get_logger()

_MAX_USERS = 1_000
_MAX_MEMORIES = 60_000
_IDLE_SECONDS = 15 * 60
_SWEEP_SECONDS = 60
_CHECK_TIMEOUT = 60
# Small enough that the event loop gets its turn between them.
_LOAD_AT_ONCE = 128
_EMBED_AT_ONCE = 32
_INDEXED_WITHOUT_A_THREAD = 8


@dataclass
class _Entry:
    index: Index
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    used_at: float = 0
    next_check: asyncio.Task[None] | None = None
    """One that has not yet asked the store, and so serves every caller who comes before it does."""
    embedding: asyncio.Task[None] | None = None


class IndexCache:
    def __init__(self, store: Store, embeddings: Embeddings, tasks: TaskSet) -> None:
        self._store = store
        self._embeddings = embeddings
        self._tasks = tasks
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._one_user_embeds = asyncio.Lock()

    async def current(self, user: str) -> Index:
        """With every write and deletion that any worker had made when this was called. Vectors may follow later."""
        entry = await self._use(user)
        return entry.index

    async def embedded(self, user: str, wait_seconds: float) -> Index:
        """The same, after waiting a while for the embedder and for missing vectors."""
        deadline = time.monotonic() + wait_seconds
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_seconds):
                await self._embeddings.tried.wait()
        entry = await self._use(user)
        self.start_embedding(user)
        if entry.embedding:
            await asyncio.wait([entry.embedding], timeout=deadline - time.monotonic())
        return entry.index

    def start_embedding(self, user: str) -> None:
        """Of the memories in the index that lack a vector, unless that is under way."""
        entry = self._entries.get(user)
        if not entry or (entry.embedding and not entry.embedding.done()):
            return
        if entry.index.unembedded(1):
            entry.embedding = self._tasks.start(self._embed_missing(user, entry))

    async def sweep(self) -> None:
        """Makes what was deleted through another worker also leave the memory of an idle one."""
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            for user, entry in list(self._entries.items()):
                with suppress(Unavailable, TimeoutError):
                    if time.monotonic() - entry.used_at < _IDLE_SECONDS:
                        await self._check(user, entry)
                        continue
                self._entries.pop(user, None)

    async def _use(self, user: str) -> _Entry:
        if user not in self._entries:
            self._entries[user] = _Entry(Index(self._embeddings.space))
        entry = self._entries[user]
        entry.used_at = time.monotonic()
        self._entries.move_to_end(user)
        held = len(entry.index)
        await self._check(user, entry)
        if not held or len(entry.index) > held:
            self._make_room()
        return entry

    async def _check(self, user: str, entry: _Entry) -> None:
        # Callers share a task. A lock would wake one for each turn of the event loop, which under load is too slow.
        if not entry.next_check:
            entry.next_check = self._tasks.start(self._run_check(user, entry))
        await asyncio.shield(entry.next_check)

    async def _run_check(self, user: str, entry: _Entry) -> None:
        async with entry.lock:
            entry.next_check = None
            async with asyncio.timeout(_CHECK_TIMEOUT):
                entry.index = await self._caught_up(user, entry.index)

    async def _caught_up(self, user: str, index: Index) -> Index:
        if index.space != self._embeddings.space:
            index = Index(self._embeddings.space)
        newest = int(index.columns["at"][-1]) if index else 0
        # New records come last, so if the sum is right then nothing was removed.
        count, new = await self._store.ids(user, after=newest)
        if count != len(index) + len(new):
            _, ids = await self._store.ids(user)
            index = await asyncio.to_thread(index.only, set(ids))
            if index.ids != ids[: len(index)]:  # older records have appeared, as after an import
                index = Index(index.space)
            new = ids[len(index) :]
        for start in range(0, len(new), _LOAD_AT_ONCE):
            records = await self._store.get(user, new[start : start + _LOAD_AT_ONCE])
            if len(records) <= _INDEXED_WITHOUT_A_THREAD:
                index = indexed(index, records)
            else:
                index = await asyncio.to_thread(indexed, index, records)
        return index

    async def _embed_missing(self, user: str, entry: _Entry) -> None:
        """For new facts, and for any memory after a backlog, an outage or a change of model."""
        try:
            while ids := entry.index.unembedded(_EMBED_AT_ONCE):
                async with self._one_user_embeds:
                    vectors = await self._vectors(user, ids)
                async with entry.lock:
                    entry.index = entry.index.with_vectors(vectors)
                if len(vectors) < len(ids):
                    await self._check(user, entry)
        except Exception as error:
            log.warning("Some memories are found by words alone until they can be embedded.", reason=reason(error))

    async def _vectors(self, user: str, ids: list[str]) -> dict[str, bytes]:
        records = await self._store.get(user, ids)
        vectors = {record.id: record.vector for record in records}
        # Another worker may have been quicker.
        missing = [record for record in records if not self._embeddings.space.holds(record.vector)]
        if missing:
            packed = await self._embeddings.of_documents([record.said for record in missing])
            made = {record.id: vector for record, vector in zip(missing, packed, strict=True)}
            await self._store.set_vectors(user, made)
            vectors |= made
        return vectors

    def _make_room(self) -> None:
        held = sum(len(entry.index) for entry in self._entries.values())
        while len(self._entries) > _MAX_USERS or (held > _MAX_MEMORIES and len(self._entries) > 1):
            _, least_recent = self._entries.popitem(last=False)
            held -= len(least_recent.index)
