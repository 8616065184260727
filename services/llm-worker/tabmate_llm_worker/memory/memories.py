"""Everything that can be done with a user's long-term memory."""

import asyncio
import hashlib
import time
import uuid
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import compress

import structlog
from redis.asyncio import Redis

from tabmate.errors import NotFound, Unavailable
from tabmate.jobs.memories import Memory, Pending
from tabmate.jobs.questions import Question
from tabmate.stores.keys import Keys
from tabmate_llm_worker.memory import exchanges, forgetting
from tabmate_llm_worker.memory.background import Background
from tabmate_llm_worker.memory.cache import IndexCache
from tabmate_llm_worker.memory.meaning import Meaning, Sense, reason
from tabmate_llm_worker.memory.ranking import rank
from tabmate_llm_worker.memory.store import Record, Store, from_datetime
from tabmate_llm_worker.memory.words import terms
from tabmate_llm_worker.shortening import shorten

log = structlog.get_logger()

_RECALLED, _RECALLED_CHARACTERS, _CANDIDATES = 5, 2_400, 30
# In seconds: how long an answer waits for memory, and how long a request about memory itself waits for vectors.
_ANSWER_PATIENCE, _REQUEST_PATIENCE = 2, 20


class Memories:
    """`recall` and `remember_exchange` lie on an answer's path and never raise. The rest raise `TabmateError`."""

    def __init__(self, store: Store, meaning: Meaning, background: Background, redis: Redis, keys: Keys) -> None:
        self._store, self._meaning, self._background = store, meaning, background
        self._redis, self._keys = redis, keys
        self._cache = IndexCache(store, meaning, background)
        background.start(meaning.load())
        background.start(self._cache.sweep())

    async def recall(
        self, user: str, question: str, skip: Collection[str] = (), pending: Pending | None = None
    ) -> list[Memory]:
        """The few memories that bear on a question, best first. `skip` has the ids of exchanges already in view."""
        try:
            recalling = self._recall(user, question, skip, pending or Pending())
            return await self._background.within(_ANSWER_PATIENCE, recalling)
        except Exception as error:
            log.warning("The answer goes on without memory.", reason=reason(error))
            return []

    async def remember_exchange(
        self, user: str, id: str, question: str, answer: str, pending: Pending | None = None
    ) -> None:
        """Keep a question with its answer, once for each id.

        Not if the user has deleted anything while the answer was `pending`: it may have repeated that.
        """
        text = _storable(exchanges.compose(question, answer))
        record = Record(id, "exchange", text, vector=pending.vector if pending else b"")
        try:
            await self._background.within(_ANSWER_PATIENCE, self._remember(user, record, pending))
        except Exception as error:
            log.warning("An exchange may not have been remembered.", reason=reason(error))

    async def keep_out(self, user: str, exchange: str) -> None:
        """Do not remember this exchange when it ends: it speaks of what is forgotten, or lists what is not."""
        # In Redis, since after a crash another worker ends the exchange.
        await self._redis.set(self._kept_out(user, exchange), 1, ex=timedelta(days=1))

    async def add(self, user: str, texts: Sequence[str], source: str | None = None) -> list[Memory]:
        """Store facts, in order. Doing so again from the same `source`, a job or an exchange, adds nothing."""
        if not texts:
            return []
        source = source or uuid.uuid4().hex
        records = [Record(_id(source, n, text), "fact", _storable(text), source) for n, text in enumerate(texts)]
        stored = await self._store.add(user, records)
        with suppress(Unavailable, TimeoutError):  # they are stored, and the next search embeds them
            await self._cache.embedded(user, _REQUEST_PATIENCE)
        return [replace(record, at=at).as_memory() for record, at in zip(records, stored, strict=True)]

    async def search(self, user: str, query: str, limit: int) -> list[Memory]:
        """Best first, however poor."""
        if not (index := await self._cache.embedded(user, _REQUEST_PATIENCE)):
            return []
        sense = await self._sense(query)
        ids = await asyncio.to_thread(lambda: rank(index, terms(query), sense).best(limit))
        return [record.as_memory() for record in await self._store.get(user, ids)]

    async def page(self, user: str, limit: int, before: datetime | None = None) -> list[Memory]:
        """Newest first. No two of a user's memories have the same time, so the last one's leads to the next page."""
        records = await self._store.page(user, limit, from_datetime(before) if before else None)
        return [record.as_memory() for record in records]

    async def facts(self, user: str, limit: int) -> list[Memory]:
        """Newest first."""
        index = await self._cache.current(user)
        ids = list(compress(index.ids, index.trait("is_fact")))[::-1][:limit]
        return [record.as_memory() for record in await self._store.get(user, ids)]

    async def find(self, user: str, description: str) -> Memory | None:
        """The memory that these words clearly stand for."""
        if not (index := await self._cache.current(user)):
            return None
        id = await asyncio.to_thread(forgetting.described, index, description, await self._sense(description))
        return next((record.as_memory() for record in await self._store.get(user, [id] if id else [])), None)

    async def forget(self, user: str, id: str, described_as: str = "") -> int:
        """Delete a memory. A fact takes with it the exchange in which it was said, and those that repeat it.

        So does whatever the user has `described_as` the thing to forget, which may never have been made a fact.
        Gives the number of exchanges that went with it.
        """
        if not (found := await self._store.get(user, [_storable(id)])):
            raise NotFound("There is no such memory.")
        [record] = found
        await self._note_deletion(user)
        doomed = {id, *(source.id for source in await self._store.get(user, [record.source]))}
        if statement := record.text if record.kind == "fact" else described_as:
            doomed |= await self._echoes(user, statement)
        await self._store.remove(user, list(doomed))
        await self._note_deletion(user)
        self._refresh(user)
        return len(doomed) - 1

    async def forget_all(self, user: str) -> None:
        await self._note_deletion(user)
        await self._store.clear(user)
        await self._note_deletion(user)
        self._refresh(user)

    async def _recall(self, user: str, question: str, skip: Collection[str], pending: Pending) -> list[Memory]:
        question = shorten(question, exchanges.KEPT_OF_EACH)
        if not (index := await self._cache.current(user)):
            return []
        if await self._meaning.just_loaded():
            index = await self._cache.current(user)
        if sense := await self._sense(question):
            pending.vector = sense.space.pack(sense.vector)

        def fitting() -> list[str]:
            ranking = rank(index, terms(question), sense)
            return [id for id in ranking.best(_CANDIDATES + len(skip), ranking.fitting()) if id not in skip]

        # The texts come from the store, so even a memory deleted a moment ago is not among them.
        candidates = await self._store.get(user, await asyncio.to_thread(fitting))
        self._cache.start_embedding(user)  # only now, so as not to compete with the above for a core
        return [record.as_memory() for record in _few(candidates)]

    async def _remember(self, user: str, record: Record, pending: Pending | None) -> None:
        reads = self._redis.pipeline(transaction=False)
        reads.exists(self._kept_out(user, record.id))
        reads.pttl(self._deleted(user))
        kept_out, left_ms = await reads.execute()
        overtaken = pending and left_ms > 0 and Question.seconds - left_ms / 1000 < time.monotonic() - pending.began
        if not (kept_out or overtaken):
            await self._store.add(user, [record])
            if not record.vector and self._meaning.space.dimensions:
                self._refresh(user)

    async def _echoes(self, user: str, statement: str) -> set[str]:
        index, sense = await self._cache.current(user), await self._sense(statement)
        repeats, suspects = await asyncio.to_thread(forgetting.echoes, index, statement, sense)
        if sense and (records := await self._store.get(user, suspects)):
            # An exchange's own vector is its question's, and says nothing of the answer.
            likeness = await self._meaning.likeness(sense, [exchanges.opening(record.text) for record in records])
            repeats |= {record.id for record in compress(records, likeness >= forgetting.SAME_MEANING)}
        return repeats

    async def _note_deletion(self, user: str) -> None:
        """For answers that are under way, before and after it. The key's age needs no two clocks to agree."""
        await self._redis.set(self._deleted(user), 1, ex=Question.seconds)

    def _refresh(self, user: str) -> None:
        """Bring this worker's index up to date now, and not at the next question."""
        self._background.start(self._cache.embedded(user, patience=0))

    async def _sense(self, text: str) -> Sense | None:
        return await self._meaning.of_question(
            _storable(shorten(text, exchanges.KEPT_OF_EACH)), timeout=_ANSWER_PATIENCE / 2
        )

    def _kept_out(self, user: str, exchange: str) -> str:
        return self._keys.memories(user, f"kept-out:{exchange}")

    def _deleted(self, user: str) -> str:
        return self._keys.memories(user, "deleted")


def _few(candidates: Sequence[Record]) -> list[Record]:
    """Each thing once: a question asked ten times must not crowd out the day on which it was answered."""
    sources = {record.source for record in candidates}
    newest: dict[tuple[str, frozenset[int]], Record] = {}
    for record in candidates:
        if record.id not in sources:
            said = record.text if record.kind == "fact" else exchanges.question_of(record.text)
            same = (record.kind, frozenset(terms(said)))
            newest[same] = max(record, newest.get(same, record), key=lambda one: one.at)
    chosen: list[Record] = []
    room = _RECALLED_CHARACTERS
    for record in newest.values():
        if not chosen or len(record.text) <= room:
            chosen.append(record)
            room -= len(record.text)
    return chosen[:_RECALLED]


def _id(source: str, position: int, text: str) -> str:
    return hashlib.blake2b(repr((source, position, text)).encode(), digest_size=16).hexdigest()


def _storable(text: str) -> str:
    """Postgres takes no NUL, and UTF-8 no half of a surrogate pair."""
    return text.replace("\0", " ").encode(errors="replace").decode()
