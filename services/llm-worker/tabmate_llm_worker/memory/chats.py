"""Takes what is forgotten out of the user's chats, where an answer could read it and have it remembered anew.

A turn that may hold it is withheld from the model. The user's own view of a chat loses only the lines that name it.
"""

import asyncio
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from redis.asyncio import Redis

from tabmate.bus.client import Bus
from tabmate.stores.deleting import Deleter
from tabmate.stores.keys import Keys
from tabmate.stores.sessions import Sessions, Turn
from tabmate.stores.sessions.to_forget import Deletion, ToForget
from tabmate.stores.sessions.turns import FORGOTTEN
from tabmate_llm_worker.memory.forgetting import brings_a_figure, has_most_of
from tabmate_llm_worker.memory.notes import AnswerNotes
from tabmate_llm_worker.search.words import gist


@dataclass(frozen=True)
class Change:
    withheld: Sequence[str] = ()
    rewritten: Sequence[Turn] = ()


def without_statement(turns: Sequence[Turn], words: Set[int], said_in: str, exchanges: Set[str]) -> Change:
    """What a chat loses with a statement of these `words`, which was `said_in` one turn and took `exchanges` along."""
    affected: list[Turn] = []
    for turn in turns:
        held = gist(f"{turn.question}\n{_reply(turn)}")
        follows_one = bool(affected) and not words.isdisjoint(held)
        if turn.id == said_in or turn.id in exchanges or follows_one or has_most_of(held, words):
            affected.append(turn)
    rewritten = [turn.blank() if turn.id == said_in else without_lines(turn, words) for turn in affected]
    return Change([turn.id for turn in affected], rewritten)


def without_lines(turn: Turn, words: Set[int]) -> Turn:
    def kept(text: str) -> str:
        return "\n".join(line if words.isdisjoint(gist(line)) else FORGOTTEN for line in text.split("\n"))

    return turn.model_copy(update={"question": kept(turn.question), "answer": kept(turn.answer), "calls": []})


def without_other_chat(turns: Sequence[Turn], words: Set[int], exchanges: Set[str]) -> Change:
    """What a chat loses with another, whose memories had these `words` and were given to these `exchanges`.

    Those are the answers, from then on, with one of the words that the user has not said here, and those of
    the `exchanges` that bring a figure.
    """
    withheld: list[str] = []
    unsaid, was_given = set(words), False
    for turn in turns:
        unsaid -= gist(turn.question)
        was_given = was_given or turn.id in exchanges
        is_derived = turn.id in exchanges and brings_a_figure(turn.question, turn.answer)
        if is_derived or (was_given and not unsaid.isdisjoint(gist(_reply(turn)))):
            withheld.append(turn.id)
    return Change(withheld)


def _reply(turn: Turn) -> str:
    return "\n".join([turn.answer, *(f"{call.arguments}\n{call.result}" for call in turn.calls)])


class Chats:
    def __init__(self, redis: Redis, keys: Keys, notes: AnswerNotes) -> None:
        self._sessions, self._bus = Sessions(redis, keys), Bus(redis, keys)
        self._deleter = Deleter(redis, keys)
        self._notes = notes
        self._all_are_listed = False
        self.to_forget = ToForget(redis, keys)

    async def forget_statement(self, user: str, statement: str, said_in: str, exchanges: Set[str]) -> None:
        words = gist(statement)
        for session in await self._of(user):
            running = await self._withhold_running(user, session)
            if running:
                later = Deletion(user=user, of="words", session=session, running=running, words=sorted(words))
                await self._deleter.run(*self.to_forget.adding(later))
            await self._change(session, lambda turns: without_statement(turns, words, said_in, exchanges))
            if has_most_of(gist(await self._sessions.summary(session)), words):
                await self._sessions.withhold(session, [], drop_summary=True)

    async def forget_all(self, user: str, facts_said_in: Set[str]) -> None:
        def change(turns: Sequence[Turn]) -> Change:
            return Change([turn.id for turn in turns], [turn.blank() for turn in turns if turn.id in facts_said_in])

        for session in await self._of(user):
            await self._withhold_running(user, session)
            await self._change(session, change)

    async def forget_other_chat(self, user: str, session: str, words: Set[int], exchanges: Set[str]) -> None:
        if await self._change(session, lambda turns: without_other_chat(turns, words, exchanges)):
            await self._withhold_running(user, session)

    async def finish(self, deletion: Deletion) -> None:
        """Takes the words out of the turn whose answer was running, such as the request to forget them."""
        words = set(deletion.words)

        def change(turns: Sequence[Turn]) -> Change:
            ended = [without_lines(turn, words) for turn in turns if turn.id == deletion.running]
            return Change([turn.id for turn in ended], ended)

        await self._change(deletion.session, change)

    async def deletion_of(self, user: str, session: str) -> Deletion:
        """As it would be if the user deleted this chat now."""
        return await self._sessions.deletion(user, session, await self._bus.running(session))

    async def withhold(self, session: str, turn: str) -> None:
        await self._sessions.withhold(session, [turn])

    async def is_running(self, deletion: Deletion) -> bool:
        return bool(deletion.running) and await self._bus.running(deletion.session) == deletion.running

    async def _withhold_running(self, user: str, session: str) -> str | None:
        """An answer under way has read the history as it was. Gives its id."""
        running = await self._bus.running(session)
        if running:
            await self._notes.keep_out(user, running)
            await self.withhold(session, running)
        return running

    async def _change(self, session: str, decide: Callable[[Sequence[Turn]], Change]) -> bool:
        turns = (await self._sessions.transcript(session)).all
        change = await asyncio.to_thread(decide, turns) if turns else Change()
        if change.withheld:
            await self._sessions.withhold(session, change.withheld, change.rewritten)
        return bool(change.withheld)

    async def _of(self, user: str) -> list[str]:
        if not self._all_are_listed:
            await self._sessions.index_unlisted()
            self._all_are_listed = True
        return await self._sessions.ids_of(user)
