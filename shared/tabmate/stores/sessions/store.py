"""Sessions in Redis."""

import hashlib
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Literal

import orjson
from redis.asyncio import Redis

from tabmate.errors import NotFound
from tabmate.stores.commit import Commit
from tabmate.stores.keys import Keys
from tabmate.stores.sessions.turns import Turn

LIFE_SECONDS = 30 * 24 * 3600
MAX_TURNS, MAX_NEWS, MAX_NOTES = 500, 20, 5
_ID = re.compile(r"[0-9a-f-]{36}")
_GONE = "This session does not exist, or has expired. Close the copilot and open it again."

# Runs a few commands provided that the session still exists, so that a late write cannot bring a deleted one back.
_IF_EXISTS = """
if redis.call('EXISTS', KEYS[1]) == 0 then return 0 end
for _, command in ipairs(cjson.decode(ARGV[1])) do redis.call(unpack(command)) end
return 1
"""


@dataclass(frozen=True)
class Session:
    id: str
    user: str
    locales: list[str]
    base_url: str
    """The gateway's address as this session's browser knows it."""
    heard: str = ""
    """The digest of the last transcript, until the question that follows it."""
    abandoned: str = ""
    """The id of an answer whose reader left, and which a poll is to deliver."""
    news: Sequence[str] = ()
    """For a poll: the Markdown that was in the outbox."""

    def just_said(self, question: str) -> bool:
        return self.heard == _digest(question)


@dataclass(frozen=True)
class Conversation:
    """What the agent needs of a session."""

    locales: Sequence[str] = ()
    base_url: str = ""
    turns: Sequence[Turn] = ()
    """The latest ones."""
    count: int = 0
    """How many turns there have been."""
    summary: str = ""
    summarised: int = 0
    """How many turns the summary covers, from the first."""
    notes: Sequence[str] = ()


class Sessions:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys
        self._use = redis.register_script((files(__package__) / "use.lua").read_text("utf-8"))
        self._if_exists = redis.register_script(_IF_EXISTS)

    async def create(self, user: str, locales: list[str], base_url: str) -> Session:
        session = Session(str(uuid.uuid4()), user, locales, base_url)
        key = self._keys.session(session.id)
        now, _ = await self._redis.time()
        fields: Any = {"version": 1, "user": user, "locales": orjson.dumps(locales), "base_url": base_url, "seen": now}
        async with self._redis.pipeline() as pipe:
            pipe.hset(key, mapping=fields)
            pipe.expire(key, LIFE_SECONDS)
            pipe.set(self._keys.latest_session(user), session.id, ex=LIFE_SECONDS)
            await pipe.execute()
        return session

    async def use(self, id: str, user: str, use: Literal["act", "poll", "read"] = "act") -> Session:
        """The session, if it is this user's. To `act` makes it their most recently active one."""
        keys = [*self._parts(id), self._keys.latest_session(user)]
        found = _ID.fullmatch(id) and await self._use(keys, [id, user, use, LIFE_SECONDS, self._keys.session("")])
        if not found:
            raise NotFound(_GONE)
        locales, base_url, heard, abandoned = ((field or b"").decode() for field in found[:4])
        news = [item.decode() for item in found[4]]
        return Session(id, user, orjson.loads(locales), base_url, heard, abandoned, news)

    async def find(self, id: str) -> Session | None:
        """Whoever's it is. This does not count as a use."""
        fields = ["user", "locales", "base_url"]
        found: Any = _ID.fullmatch(id) and await self._redis.hmget(self._keys.session(id), fields)
        return Session(id, found[0].decode(), orjson.loads(found[1]), found[2].decode()) if found and found[0] else None

    async def latest(self, user: str) -> Session | None:
        """The user's most recently active session."""
        id = await self._redis.get(self._keys.latest_session(user))
        return await self.find(id.decode()) if isinstance(id, bytes) else None

    async def delete(self, id: str) -> None:
        await self._redis.delete(*self._parts(id))

    async def turns(self, id: str, last: int = MAX_TURNS) -> list[Turn]:
        return [Turn.model_validate_json(turn) for turn in await self._redis.lrange(self._keys.history(id), -last, -1)]

    async def conversation(self, id: str, last: int) -> Conversation:
        async with self._redis.pipeline() as pipe:
            pipe.hmget(self._keys.session(id), ["locales", "base_url", "turns", "summary", "summarised"])
            pipe.lrange(self._keys.history(id), -max(last, 1), -1)
            pipe.lrange(self._keys.notes(id), 0, -1)
            (locales, base_url, count, summary, summarised), turns, notes = await pipe.execute()
        if not locales:
            raise NotFound(_GONE)
        return Conversation(
            locales=orjson.loads(locales),
            base_url=base_url.decode(),
            turns=[Turn.model_validate_json(turn) for turn in turns],
            count=int(count or 0),
            summary=(summary or b"").decode(),
            summarised=int(summarised or 0),
            notes=[note.decode() for note in notes],
        )

    def adding(self, id: str, turn: Turn) -> Commit:
        """For the bus to commit with the answer's end."""
        session = self._keys.session(id)
        pushing = _pushing(self._keys.history(id), turn.model_dump_json(), MAX_TURNS)
        return Commit(session, [*pushing, ["HINCRBY", session, "turns", "1"]])

    def telling(self, id: str, markdown: str) -> Commit:
        """Put this in the outbox, for the session's next poll."""
        return Commit(self._keys.session(id), _pushing(self._keys.outbox(id), markdown, MAX_NEWS))

    async def tell(self, id: str, markdown: str, pipe: Redis | None = None) -> None:
        await self._run(self.telling(id, markdown), pipe)

    async def note(self, id: str, text: str) -> None:
        """Keep something that the page sent, as context for later questions. A repeat only moves to the end."""
        notes = self._keys.notes(id)
        await self._run(Commit(self._keys.session(id), [["LREM", notes, "0", text], *_pushing(notes, text, MAX_NOTES)]))

    async def set_summary(self, id: str, summary: str, turns: int) -> None:
        await self._set(id, "summary", summary, "summarised", str(turns))

    async def set_heard(self, id: str, transcript: str) -> None:
        await self._set(id, "heard", transcript and _digest(transcript))

    async def set_abandoned(self, id: str, answer: str) -> None:
        await self._set(id, "abandoned", answer)

    async def _set(self, id: str, *fields: str) -> None:
        await self._run(Commit(self._keys.session(id), [["HSET", self._keys.session(id), *fields]]))

    async def _run(self, commit: Commit, pipe: Redis | None = None) -> None:
        await self._if_exists([commit.if_exists], [orjson.dumps(commit.commands)], pipe)

    def _parts(self, id: str) -> list[str]:
        return [self._keys.session(id), self._keys.history(id), self._keys.outbox(id), self._keys.notes(id)]


def _pushing(key: str, item: str, most: int) -> list[list[str]]:
    return [["RPUSH", key, item], ["LTRIM", key, str(-most), "-1"], ["EXPIRE", key, str(LIFE_SECONDS)]]


def _digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode()).hexdigest()
