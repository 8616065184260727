"""Everything that can be done with a user's long-term memory."""

import asyncio
import hashlib
import time
import uuid
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import compress

import structlog
from redis.exceptions import RedisError

from tabmate.errors import NotFound, Unavailable
from tabmate.jobs.memories import Memory, SearchResult
from tabmate.runtime import metrics
from tabmate.stores.sessions.to_forget import Deletion
from tabmate.text import well_formed
from tabmate_llm_worker.memory import exchanges, forgetting, word_starts
from tabmate_llm_worker.memory.cache import IndexCache
from tabmate_llm_worker.memory.chats import Chats
from tabmate_llm_worker.memory.notes import AnswerNotes
from tabmate_llm_worker.memory.pending import PendingExchange
from tabmate_llm_worker.memory.ranking import best_distinct, matching, rank_memories
from tabmate_llm_worker.memory.store import Origin, Record, Store, from_datetime
from tabmate_llm_worker.search.embeddings import WAIT_FOR_QUESTION, Embeddings, QueryVector
from tabmate_llm_worker.search.ranking import without_blocking
from tabmate_llm_worker.search.reasons import reason
from tabmate_llm_worker.search.task_set import TaskSet
from tabmate_llm_worker.search.words import gist, terms
from tabmate_llm_worker.shortening import shorten

log = structlog.get_logger()

_MAX_RECALLED = 5
_CANDIDATES = 2 * _MAX_RECALLED  # as some are too long, or were also stored as a fact
_MAX_RECALLED_CHARACTERS = 2_400
_READ_AT_ONCE = 256
_ANSWER_WAITS_SECONDS = 2
_FOLLOW_UP_SECONDS = 1
_LEAST_WAIT_SECONDS = 0.25  # for the embedder
_FEW_UNEMBEDDED = 4  # as a killed worker leaves them. A question waits for these, and not for a backlog
_REQUEST_WAITS_SECONDS = 20  # for vectors, in a request about memory itself


class Memories:
    """`recall` and `remember_exchange` lie on an answer's path and never raise. The rest raise `TabmateError`.

    Whatever reads memories first follows up the user's deleted chats, so nothing of those is ever given out.
    """

    def __init__(self, store: Store, notes: AnswerNotes, chats: Chats, embeddings: Embeddings, tasks: TaskSet) -> None:
        self._store = store
        self._notes = notes
        self._chats = chats
        self._embeddings = embeddings
        self._tasks = tasks
        self._cache = IndexCache(store, embeddings, tasks)
        tasks.start(self._cache.sweep())
        tasks.start(self._keep_following_up())

    def begin_exchange(self, session: str | None) -> PendingExchange:
        """To be passed to `recall`, and then to `remember_exchange`."""
        return PendingExchange(session or "")

    async def recall(
        self, user: str | None, question: str, skip: Collection[str] = (), pending: PendingExchange | None = None
    ) -> list[Memory]:
        """The few memories that bear on a question, best first. `skip` has the ids of exchanges already in view."""
        if user is None:
            return []
        try:
            recalling = self._recall(user, question, skip)
            records, query, outcome = await self._tasks.within(_ANSWER_WAITS_SECONDS, recalling)
        except Exception as error:
            metrics.RECALLS.labels("missed").inc()
            cause = "it took too long" if isinstance(error, TimeoutError) else reason(error)
            log.warning("The answer goes on without memory.", reason=cause)
            return []
        metrics.RECALLS.labels(outcome).inc()
        if pending:
            pending.query = query
            pending.given += [record.id for record in records]
        return [record.as_memory() for record in records]

    async def remember_exchange(
        self, user: str | None, id: str, question: str, answer: str, pending: PendingExchange | None = None
    ) -> None:
        """Keep a question with its answer, once for each id.

        Not if the user has deleted anything while the answer was `pending`: it may have repeated that.
        """
        if user is None:
            return
        text = _storable(exchanges.compose(question, answer))
        try:
            await self._tasks.within(_ANSWER_WAITS_SECONDS, self._remember(user, id, text, pending))
        except Exception as error:
            log.warning("An exchange may not have been remembered.", reason=reason(error))

    async def keep_out(self, user: str, exchange: str) -> None:
        """Do not remember this exchange when it ends: it speaks of what is forgotten, or lists what is not."""
        await self._notes.keep_out(user, exchange)

    async def note_given(self, user: str, exchange: str, memories: Sequence[Memory]) -> None:
        """The model has been shown these too, so this exchange goes when one of them is deleted."""
        await self._notes.given(user, exchange, [memory.id for memory in memories])

    async def add(self, user: str, texts: Sequence[str], source: str | None = None) -> list[Memory]:
        """Store facts, in order. Doing so again from the same `source`, a job or an exchange, adds nothing."""
        if not texts:
            return []
        source = source or uuid.uuid4().hex
        records = [Record(_id(source, n, text), "fact", _storable(text), source) for n, text in enumerate(texts)]
        times = await self._store.add(user, records)
        with suppress(Unavailable, TimeoutError):  # they are stored, and the next search embeds them
            await self._cache.embedded(user, _REQUEST_WAITS_SECONDS)
        return [replace(record, at=at).as_memory() for record, at in zip(records, times, strict=True)]

    async def search(self, user: str, text: str, limit: int) -> list[SearchResult]:
        """Best first, however poor. Each says whether it matches at all."""
        await self._follow_up(user)
        index = await self._cache.embedded(user, _REQUEST_WAITS_SECONDS)
        if not index:
            return []
        query = await self._embed(text)

        wanted = set(terms(text))

        def best() -> tuple[list[str], dict[str, bool]]:
            ranking = rank_memories(index, wanted, query)
            matches = matching(ranking)
            whole = ranking.best(limit, ranking.shared >= max(len(wanted), 1))
            return whole, {index.ids[row]: bool(matches[row]) for row in ranking.best_rows(limit)}

        whole, matches = await without_blocking(index, best)
        if len(whole) < limit and word_starts.may_be_unfinished(text):
            # The index holds only hashes of whole words, so this reads the texts.
            begun = await asyncio.to_thread(word_starts.find, text, await self._all(user), limit)
            if set(begun) - set(whole):
                first = dict.fromkeys([*whole, *begun], True)
                matches = first | matches | first
        records = await self._store.get(user, list(matches)[:limit])
        return [SearchResult(**dict(record.as_memory()), matches=matches[record.id]) for record in records]

    async def page(self, user: str, limit: int, before: datetime | None = None) -> list[Memory]:
        """Newest first. No two of a user's memories have the same time, so the last one's leads to the next page."""
        await self._follow_up(user)
        records = await self._store.page(user, limit, from_datetime(before) if before else None)
        return [record.as_memory() for record in records]

    async def facts(self, user: str, limit: int) -> list[Memory]:
        """Newest first."""
        await self._follow_up(user)
        index = await self._cache.current(user)
        if not index:
            return []
        oldest_first = list(compress(index.ids, index.columns["is_fact"]))
        records = await self._store.get(user, oldest_first[::-1][:limit])
        return [record.as_memory() for record in records]

    async def find(self, user: str, description: str) -> Memory | None:
        """The memory that these words clearly stand for."""
        await self._follow_up(user)
        index = await self._cache.current(user)
        if not index:
            return None
        query = await self._embed(description)
        id = await without_blocking(index, lambda: forgetting.described(index, description, query))
        records = await self._store.get(user, [id] if id else [])
        return records[0].as_memory() if records else None

    async def forget(self, user: str, id: str, described_as: str = "", *, is_outdated: bool = False) -> list[Memory]:
        """Delete a memory and all that came from it, in the user's chats too. Gives what went with it, oldest first.

        What the user has `described_as` the thing to forget may be only a part of an exchange, and never made a fact.
        What `is_outdated` was no secret, so the chats keep it.
        """
        found = await self._one(user, id)
        await self._notes.deletion(user)
        statement, doomed = await self._doomed_with(user, found, described_as)
        ids = {id, *(record.id for record in doomed)}
        if not is_outdated:  # first, so that after a failure the memory is still there to be deleted again
            await self._chats.forget_statement(user, statement, said_in=found.source or id, exchanges=ids)
        await self._store.remove(user, list(ids))
        await self._notes.deletion(user)  # again, for the answers that began meanwhile
        self._refresh(user)
        return [record.as_memory() for record in doomed]

    async def going_with(self, user: str, id: str) -> list[Memory]:
        """What `forget` would now delete with this memory."""
        _, doomed = await self._doomed_with(user, await self._one(user, id), "")
        return [record.as_memory() for record in doomed]

    async def going_with_chat(self, user: str, session: str) -> list[Memory]:
        """What deleting this chat would now delete, oldest first."""
        await self._follow_up(user)
        _, doomed = await self._doomed_with_chat(await self._chats.deletion_of(user, session))
        return [record.as_memory() for record in doomed]

    async def forget_all(self, user: str) -> None:
        await self._notes.deletion(user)
        await self._chats.forget_all(user, {record.source for record in await self._all(user) if record.source})
        await self._store.clear(user)
        await self._notes.deletion(user)
        self._refresh(user)

    async def _keep_following_up(self) -> None:
        """For users who delete a chat and ask nothing more."""
        while True:
            await asyncio.sleep(_FOLLOW_UP_SECONDS)
            with suppress(RedisError, Unavailable):  # the deletions are kept, for the next round
                for user in await self._chats.to_forget.users():
                    await self._follow_up(user)

    async def _follow_up(self, user: str) -> None:
        for deletion in await self._chats.to_forget.of_user(user):
            is_running = await self._chats.is_running(deletion)  # asked first: until it ends, it can store more
            if deletion.of == "chat":
                await self._forget_chat(deletion)
            elif not is_running:
                await self._chats.finish(deletion)
            if not is_running:
                await self._chats.to_forget.done(deletion)

    async def _forget_chat(self, chat: Deletion) -> None:
        statement, doomed = await self._doomed_with_chat(chat)
        if not doomed:
            return
        words, ids = gist(statement), {record.id for record in doomed}
        for session in {record.origin.session for record in doomed if record.origin} - {"", chat.session}:
            await self._chats.forget_other_chat(chat.user, session, words, ids)
        await self._store.remove(chat.user, list(ids))
        self._refresh(chat.user)

    async def _doomed_with_chat(self, chat: Deletion) -> tuple[str, list[Record]]:
        """What the user said in it; and its exchanges, the facts stored during it, and all that came from those."""
        records = await self._all(chat.user)
        turns = {*chat.turns, chat.running} - {""}
        turns |= {record.id for record in records if record.origin and record.origin.session == chat.session}
        own = {record.id: record.said for record in records if record.id in turns or record.source in turns}
        doomed = await asyncio.to_thread(forgetting.with_descendants, records, own.keys(), *own.values())
        return " ".join(own.values()), [record for record in records if record.id in doomed]

    async def _recall(
        self, user: str, question: str, skip: Collection[str]
    ) -> tuple[list[Record], QueryVector | None, str]:
        """The records, the question's vector, and the outcome that is counted."""
        began = time.monotonic()
        question = shorten(question, exchanges.KEPT_OF_EACH)
        await self._follow_up(user)
        index = await self._cache.current(user)
        if not index:
            return [], None, "complete"
        await self._embeddings.wait_for_load()
        if index.space != self._embeddings.space:
            index = await self._cache.current(user)
        # What the store took comes off the wait for the embedder, so that there is still time to go by words.
        time_left = max(WAIT_FOR_QUESTION - (time.monotonic() - began), _LEAST_WAIT_SECONDS)
        embedding = self._embeddings.of_question(question, time_left)
        if 0 < len(index.unembedded(_FEW_UNEMBEDDED + 1)) <= _FEW_UNEMBEDDED:
            query, index = await asyncio.gather(embedding, self._cache.embedded(user, time_left))
        else:
            query = await embedding
        if not index:  # all was deleted meanwhile
            return [], query, "complete"

        def best() -> list[str]:
            return best_distinct(rank_memories(index, terms(question), query), _CANDIDATES, skip)

        # The texts come from the store, so even a memory deleted a moment ago is not among them.
        candidates = await self._store.get(user, await without_blocking(index, best))
        self._cache.start_embedding(user)  # only now, so as not to compete with the above for a core
        outcome = "words" if self._embeddings.enabled and not query else "complete"
        return _within_room(candidates), query, outcome

    async def _remember(self, user: str, id: str, text: str, pending: PendingExchange | None) -> None:
        began = pending.began if pending else None
        notes = await self._notes.read(user, id, began)
        if not notes.may_be_remembered:
            return
        pending = pending or PendingExchange()
        origin = Origin(pending.session, tuple(dict.fromkeys([*pending.given, *notes.given])))
        vector = pending.query.space.pack(pending.query.vector) if pending.query else b""
        await self._store.add(user, [Record(id, "exchange", text, vector=vector, origin=origin)])
        if await self._was_overtaken(user, id, origin, began):
            await self._store.remove(user, [id])
            await self._chats.withhold(origin.session, id)
            return
        if not vector and self._embeddings.loaded.is_set():
            self._refresh(user)

    async def _was_overtaken(self, user: str, id: str, origin: Origin, began: float | None) -> bool:
        """Whether a deletion has missed an exchange that was just stored. Any later one will find it."""
        await self._follow_up(user)
        lost_one = len(await self._store.get(user, origin.given)) < len(origin.given)
        return lost_one or not (await self._notes.read(user, id, began)).may_be_remembered

    async def _one(self, user: str, id: str) -> Record:
        found = await self._store.get(user, [_storable(id)])
        if not found:
            raise NotFound("There is no such memory.")
        return found[0]

    async def _all(self, user: str) -> list[Record]:
        """Oldest first."""
        _, ids = await self._store.ids(user)
        records: list[Record] = []
        for start in range(0, len(ids), _READ_AT_ONCE):
            records += await self._store.get(user, ids[start : start + _READ_AT_ONCE])
        return records

    async def _doomed_with(self, user: str, forgotten: Record, described_as: str) -> tuple[str, list[Record]]:
        """What is being forgotten, in words, and the other records that go with it."""
        records = await self._all(user)
        if forgotten.kind == "fact":
            statement = forgotten.text
            deleted = {forgotten.source} | await self._echoes(user, statement)
        elif described_as:
            deleted = {forgotten.id} | await self._echoes(user, described_as)
            # "My dog's name" does not hold the name. What the user said about it does.
            statement = " ".join([described_as, *(record.said for record in records if record.id in deleted)])
        else:
            statement = forgotten.said
            deleted = {record.id for record in records if record.source == forgotten.id}
        doomed = await asyncio.to_thread(forgetting.with_descendants, records, {forgotten.id, *deleted}, statement)
        return statement, [record for record in records if record.id in doomed and record.id != forgotten.id]

    async def _echoes(self, user: str, statement: str) -> set[str]:
        index = await self._cache.current(user)
        query = await self._embed(statement)
        repeats, suspect_ids = await without_blocking(index, lambda: forgetting.echoes(index, statement, query))
        suspects = await self._store.get(user, suspect_ids)
        if query and suspects:
            # An exchange's own vector is its question's, and says nothing of the answer.
            similarity = await self._embeddings.similarity(query, [exchanges.opening(one.text) for one in suspects])
            repeats |= {record.id for record in compress(suspects, similarity >= forgetting.SAME_MEANING)}
        return repeats

    def _refresh(self, user: str) -> None:
        """Bring this worker's index up to date now, and not at the next question."""
        self._tasks.start(self._cache.embedded(user, wait_seconds=0))

    async def _embed(self, text: str) -> QueryVector | None:
        return await self._embeddings.of_question(shorten(text, exchanges.KEPT_OF_EACH))


def _within_room(candidates: Sequence[Record]) -> list[Record]:
    """A fact stands in for the exchange in which it was said."""
    said_as_facts = {record.source for record in candidates}
    chosen: list[Record] = []
    room = _MAX_RECALLED_CHARACTERS
    for record in candidates:
        if record.id not in said_as_facts and (not chosen or len(record.text) <= room):
            chosen.append(record)
            room -= len(record.text)
    return chosen[:_MAX_RECALLED]


def _id(source: str, position: int, text: str) -> str:
    return hashlib.blake2b(repr((source, position, text)).encode(), digest_size=16).hexdigest()


def _storable(text: str) -> str:
    """Postgres takes no NUL."""
    return well_formed(text).replace("\0", " ")
