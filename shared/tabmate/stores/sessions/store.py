"""Sessions in Redis."""

import hashlib
import re
import uuid
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any, Literal

import orjson
from redis.asyncio import Redis

from tabmate.analysis.formats.page_report import View
from tabmate.errors import NotFound
from tabmate.stores.commit import Commit, Committer
from tabmate.stores.deleting import Command, Deleter
from tabmate.stores.keys import Keys
from tabmate.stores.sessions.to_forget import Deletion, ToForget, ending_log
from tabmate.stores.sessions.turns import Turn

LIFE_SECONDS = 30 * 24 * 3600
MAX_SESSIONS = 5000
MAX_TURNS = 500
MAX_NOTES = 5
VIEW_SECONDS = 180  # a page that is in sight sends its view again every minute
_ID = re.compile(r"[0-9a-f-]{36}")
GONE = "This session does not exist, or has expired. Close the copilot and open it again."

Use = Literal["act", "poll", "read"]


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
class ListedSession:
    id: str
    created_at: datetime
    last_used_at: datetime
    turns: int
    first_question: str
    """The oldest that is kept, or "" if none was asked."""


@dataclass(frozen=True)
class Conversation:
    """What the agent needs of a session."""

    locales: Sequence[str] = ()
    base_url: str = ""
    turns: Sequence[Turn] = ()
    """The latest ones. Those that are withheld are blank."""
    count: int = 0
    """How many turns there have been."""
    summary: str = ""
    summarised: int = 0
    """How many turns the summary covers, from the first."""
    notes: Sequence[str] = ()
    withholdings: int = 0
    """How often turns have been withheld."""
    approval_is_taken: bool = False
    """Whether an answer has taken up a request for approval, and so may still be running its calls."""
    view: View | None = None
    """What the session's tab shows."""


@dataclass(frozen=True)
class Transcript:
    """What the user sees of a session."""

    turns: Sequence[Turn]
    unanswered: Turn | None
    """The last question, if it failed before any text. The model never reads it."""

    @property
    def all(self) -> list[Turn]:
        return [*self.turns, self.unanswered] if self.unanswered else list(self.turns)


class Sessions:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys
        self._use_script, self._withhold_script, self._summary_script = (
            redis.register_script((files(__package__) / f"{name}.lua").read_text("utf-8"))
            for name in ("use", "withhold", "set_summary")
        )
        self._deleter, self._to_forget = Deleter(redis, keys), ToForget(redis, keys)
        self._committer = Committer(redis)
        self._key_patterns = {
            "session": keys.session("%s"),
            "outbox": keys.outbox("%s"),
            "tab": keys.tab("%s"),
            "parts": self._parts("%s"),
            "latest": keys.latest_session("%s"),
            "index": keys.sessions("%s"),
        }

    async def create(self, user: str, locales: list[str], base_url: str, *, keep: int = MAX_SESSIONS) -> Session:
        """Start a session. Past `keep` of them, the user loses those that have gone unused for the longest."""
        session = Session(str(uuid.uuid4()), user, locales, base_url)
        key, index = self._keys.session(session.id), self._keys.sessions(user)
        seconds, microseconds = await self._redis.time()
        now = seconds + microseconds / 1e6
        fields: Any = {
            "version": 1,
            "user": user,
            "locales": orjson.dumps(locales),
            "base_url": base_url,
            "created": now,
            "seen": seconds,
        }
        async with self._redis.pipeline() as pipe:
            pipe.hset(key, mapping=fields)
            pipe.expire(key, LIFE_SECONDS)
            pipe.set(self._keys.latest_session(user), session.id, ex=LIFE_SECONDS)
            pipe.zadd(index, {session.id: now})
            pipe.expire(index, LIFE_SECONDS)
            pipe.zrange(index, 0, -keep - 1)
            *_, surplus = await pipe.execute()
        if surplus:
            await self._deleter.run(*(command for id in surplus for command in self._removal(user, id.decode())))
        return session

    async def use(self, id: str, user: str, use: Use = "act") -> Session:
        """The session, if it is this user's. To `act` makes it their most recently active one."""
        [session] = await self.use_all([(id, user)], use)
        if not session:
            raise NotFound(GONE)
        return session

    async def use_all(self, claims: Sequence[tuple[str, str]], use: Use) -> list[Session | None]:
        """The same in one call, for pairs of a session's id and a user. None for a session that is not that user's."""
        sessions = [(id if _ID.fullmatch(id) else "", user) for id, user in claims]
        request = {"keys": self._key_patterns, "sessions": sessions, "use": use, "life": LIFE_SECONDS}
        replies = await self._use_script([], [orjson.dumps(request)])
        return [_used(*claim, reply) if reply else None for claim, reply in zip(claims, replies, strict=True)]

    async def of_user(self, user: str) -> list[ListedSession]:
        """Newest first. One that an earlier release created is listed from its next use on."""
        indexed: Any = await self._redis.zrange(self._keys.sessions(user), 0, -1, withscores=True)
        async with self._redis.pipeline(transaction=False) as pipe:
            for id, _ in indexed:
                pipe.hmget(self._keys.session(id.decode()), ["user", "created", "turns", "unanswered"])
                pipe.lindex(self._keys.history(id.decode()), 0)
            stored = await pipe.execute()
        listed = []
        for (id, used), fields, first_turn in zip(indexed, stored[::2], stored[1::2], strict=True):
            owner, created, turns, unanswered = fields
            if owner:
                first = first_turn or unanswered
                question = Turn.model_validate_json(first).question if first else ""
                count = int(turns or 0) + bool(unanswered)
                listed.append(ListedSession(id.decode(), _moment(created or used), _moment(used), count, question))
        return sorted(listed, key=lambda session: session.created_at, reverse=True)

    async def find(self, id: str) -> Session | None:
        """Whoever's it is. This does not count as a use."""
        return (await self.find_all([id])).get(id)

    async def find_all(self, ids: Iterable[str]) -> dict[str, Session]:
        """Those that exist, by id."""
        possible = [id for id in ids if _ID.fullmatch(id)]
        async with self._redis.pipeline(transaction=False) as pipe:
            for id in possible:
                pipe.hmget(self._keys.session(id), ["user", "locales", "base_url"])
            stored = await pipe.execute()
        return {
            id: Session(id, user.decode(), orjson.loads(locales), base_url.decode())
            for id, (user, locales, base_url) in zip(possible, stored, strict=True)
            if user
        }

    async def latest(self, user: str) -> Session | None:
        """The user's most recently active session."""
        id = await self._redis.get(self._keys.latest_session(user))
        return await self.find(id.decode()) if isinstance(id, bytes) else None

    async def ids_of(self, user: str) -> list[str]:
        ids: Any = await self._redis.zrange(self._keys.sessions(user), 0, -1)
        return [id.decode() for id in ids]

    async def index_unlisted(self) -> None:
        """Add to their users' lists the sessions that release 0.1.0 created, and nobody has used since."""
        commands: list[Command] = []
        async for key in self._redis.scan_iter(self._keys.session("?" * 36), count=5000, _type="hash"):
            user, seen, created = await self._redis.hmget(key, ["user", "seen", "created"])
            if isinstance(user, bytes) and seen and not created:
                index = self._keys.sessions(user.decode())
                commands += [["ZADD", index, "NX", str(int(seen)), key[-36:].decode()]]
                commands += [["EXPIRE", index, str(LIFE_SECONDS)]]
        await self._deleter.run(*commands)

    async def delete(self, user: str, id: str, running: str | None = None) -> None:
        """Delete a session, and have what was remembered from it forgotten. `running` is its unfinished answer."""
        deletion = await self.deletion(user, id, running)
        commands = self._removal(user, id)
        commands += [["DEL", self._keys.log(turn)] for turn in deletion.turns]
        if deletion.turns or running:
            commands += self._to_forget.adding(deletion)
        await self._deleter.delete(*commands)

    async def deletion(self, user: str, id: str, running: str | None = None) -> Deletion:
        """What deleting the session now would leave for memory to follow up."""
        turns = [turn.id for turn in (await self.transcript(id)).all]
        return Deletion(user=user, of="chat", session=id, running=running or "", turns=turns)

    async def withhold(
        self, id: str, turns: Collection[str], rewritten: Sequence[Turn] = (), *, drop_summary: bool = False
    ) -> None:
        """Never show these turns to the model again. The user still sees them, or else what is `rewritten` of them.

        A summary that covers one is dropped, and written anew after the next answer.
        """
        request = {
            "ids": list(turns),
            "rewritten": {turn.id: turn.model_dump_json() for turn in rewritten},
            "drop_summary": drop_summary,
            "life": LIFE_SECONDS,
        }
        keys = [self._keys.session(id), self._keys.history(id), self._keys.withheld(id)]
        await self._withhold_script(keys, [orjson.dumps(request)])
        await self._deleter.delete(*(ending_log(self._keys, turn.id) for turn in rewritten))

    async def summary(self, id: str) -> str:
        summary = await self._redis.hget(self._keys.session(id), "summary")
        return summary.decode() if isinstance(summary, bytes) else ""

    async def turns(self, id: str, last: int = MAX_TURNS) -> list[Turn]:
        return [Turn.model_validate_json(turn) for turn in await self._redis.lrange(self._keys.history(id), -last, -1)]

    async def transcript(self, id: str) -> Transcript:
        async with self._redis.pipeline(transaction=False) as pipe:  # a full Redis refuses any transaction
            pipe.lrange(self._keys.history(id), 0, -1)
            pipe.hget(self._keys.session(id), "unanswered")
            history, unanswered = await pipe.execute()
        turns = [Turn.model_validate_json(turn) for turn in history]
        return Transcript(turns, Turn.model_validate_json(unanswered) if unanswered else None)

    async def conversation(self, id: str, last: int) -> Conversation:
        fields = ["locales", "base_url", "turns", "summary", "summarised", "withholdings", "approval_taken_by"]
        async with self._redis.pipeline() as pipe:
            pipe.hmget(self._keys.session(id), fields)
            pipe.smembers(self._keys.withheld(id))
            pipe.lrange(self._keys.history(id), -max(last, 1), -1)
            pipe.lrange(self._keys.notes(id), 0, -1)
            pipe.get(self._keys.view(id))
            session, withheld, stored, notes, view = await pipe.execute()
        locales, base_url, count, summary, summarised, withholdings, approval_taken_by = session
        if not locales:
            raise NotFound(GONE)
        turns = map(Turn.model_validate_json, stored)
        return Conversation(
            locales=orjson.loads(locales),
            base_url=base_url.decode(),
            turns=[turn.blank() if turn.id.encode() in withheld else turn for turn in turns],
            count=int(count or 0),
            summary=(summary or b"").decode(),
            summarised=int(summarised or 0),
            notes=[note.decode() for note in notes],
            withholdings=int(withholdings or 0),
            approval_is_taken=bool(approval_taken_by),
            view=View.model_validate_json(view) if view else None,
        )

    def turn_commit(self, id: str, turn: Turn) -> Commit:
        """Adds the turn to the history. The bus applies it as the answer ends."""
        session = self._keys.session(id)
        push = _capped_push(self._keys.history(id), turn.model_dump_json(), MAX_TURNS)
        return Commit(session, [*push, ["HINCRBY", session, "turns", "1"], ["HDEL", session, "unanswered"]])

    def unanswered_commit(self, id: str, turn: Turn) -> Commit:
        """Keeps a question that failed outright until the next turn. In the history it could make that one fail too."""
        session = self._keys.session(id)
        return Commit(session, [["HSET", session, "unanswered", turn.model_dump_json()]])

    async def note(self, id: str, text: str) -> None:
        """Keep something that the page sent, as context for later questions. A repeat only moves to the end."""
        notes = self._keys.notes(id)
        commands = [["LREM", notes, "0", text], *_capped_push(notes, text, MAX_NOTES)]
        await self._committer.apply(Commit(self._keys.session(id), commands))

    async def set_view(self, id: str, view: View) -> None:
        """Keep what the page shows, in place of what it showed before."""
        key = self._keys.view(id)
        command = ["SET", key, view.model_dump_json(), "EX", str(VIEW_SECONDS)] if view.address else ["DEL", key]
        await self._committer.apply(Commit(self._keys.session(id), [command]))

    async def set_summary(self, id: str, summary: str, turns: int, withholdings: int = 0) -> None:
        """`withholdings` is that of the conversation which was summarised. A summary that is out of date is dropped."""
        await self._summary_script([self._keys.session(id)], [withholdings, summary, turns])

    async def set_heard(self, id: str, transcript: str) -> None:
        await self._set(id, "heard", transcript and _digest(transcript))

    async def set_abandoned(self, id: str, answer: str) -> None:
        await self._set(id, "abandoned", answer)

    async def _set(self, id: str, *fields: str) -> None:
        await self._committer.apply(Commit(self._keys.session(id), [["HSET", self._keys.session(id), *fields]]))

    def _removal(self, user: str, id: str) -> list[Command]:
        return [["DEL", *self._parts(id), self._keys.view(id)], ["ZREM", self._keys.sessions(user), id]]

    def _parts(self, id: str) -> list[str]:
        """Every lasting key of one session. `use.lua` renews them all."""
        keys = self._keys
        parts = keys.session, keys.outbox, keys.tab, keys.history, keys.notes, keys.notices, keys.notified
        return [part(id) for part in (*parts, keys.withheld, keys.admitted)]


def _used(id: str, user: str, reply: list[Any]) -> Session:
    locales, base_url, heard, abandoned, news = reply
    return Session(
        id=id,
        user=user,
        locales=orjson.loads(locales),
        base_url=base_url.decode(),
        heard=(heard or b"").decode(),
        abandoned=(abandoned or b"").decode(),
        news=[item.decode() for item in news],
    )


def _capped_push(key: str, item: str, most: int) -> list[list[str]]:
    return [["RPUSH", key, item], ["LTRIM", key, str(-most), "-1"], ["EXPIRE", key, str(LIFE_SECONDS)]]


def _moment(unix_seconds: bytes | float) -> datetime:
    return datetime.fromtimestamp(float(unix_seconds), UTC)


def _digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode()).hexdigest()
