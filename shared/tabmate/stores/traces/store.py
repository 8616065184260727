"""A user's analysed traces in Redis: one short list that says what there is, and one expiring key for each report."""

import hashlib
import secrets
import time
import zlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import compress
from typing import Literal, Self

from pydantic import BaseModel
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from tabmate.stores.keys import Keys
from tabmate.stores.traces.report import TraceReport, TraceSummary

TRACES_PER_USER = 100
KEPT_SECONDS = 24 * 3600
# How long before its start a session may have been caused: the page load that activates the copilot comes first.
JUST_BEFORE_SECONDS = 30
_TOLD_PER_SESSION = 2000


class Run(BaseModel):
    """The little that a later request to the same route is compared with."""

    key: str  # tells one trace from another, which its id does not: every HAR file has a `page_1`
    route: str
    request_ms: float
    self_ms: list[tuple[str, str, float]]  # service, span name and self time of the main operations
    span_count: int = 0


class _Entry(BaseModel):
    version: Literal[1] = 1
    token: str
    run: str  # as JSON, which the scripts pass on unread
    key: str
    route: str
    sessions: str  # separated by spaces
    saved_at: int
    adoptable: bool


@dataclass(frozen=True)
class PackedTrace:
    """A report made ready to keep. Packing a large one takes a while, so it is done where the analysis is."""

    run: Run
    summary: TraceSummary
    report: bytes

    @classmethod
    def of(cls, report: TraceReport, run: Run | None = None) -> Self:
        run = run or Run(key=report.trace_id, route=report.name, request_ms=report.request_ms, self_ms=[])
        summary = TraceSummary(**{field: getattr(report, field) for field in TraceSummary.model_fields})
        return cls(run, summary, zlib.compress(report.model_dump_json().encode(), level=1))


@dataclass(frozen=True)
class StoredTrace:
    token: str  # unguessable: whoever has it may see the waterfall
    key: str
    summary: TraceSummary


Tell = Callable[[list[StoredTrace], Pipeline], Awaitable[None]]


class TraceStore:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis = redis
        self._keys = keys
        self._script = redis.register_script(files(__package__).joinpath("store.lua").read_text())

    async def save(self, user: str, session: str | None, trace: PackedTrace, *, adoptable: bool = False) -> StoredTrace:
        """Keep a trace as the user's latest. Saved again, it keeps its token, so a link already given stays good.

        An `adoptable` trace also goes to a session that begins just after. One that no session has is soon let go.
        """
        entry = _Entry(
            token=secrets.token_urlsafe(24),
            run=trace.run.model_dump_json(),
            key=trace.run.key,
            route=trace.run.route,
            sessions=session or "",
            saved_at=int(time.time()),
            adoptable=adoptable,
        )
        contents = trace.summary.model_dump_json(), trace.report
        terms = TRACES_PER_USER, KEPT_SECONDS, 2 * JUST_BEFORE_SECONDS
        [token] = await self._change(user, "save", entry.model_dump_json(), *contents, *terms)
        return StoredTrace(token, entry.key, trace.summary)

    async def recent(self, user: str, session: str, limit: int = 20) -> list[StoredTrace]:
        """The session's traces, newest first."""
        entries = [entry for entry in await self._entries(user) if session in entry.sessions.split()]
        return await self._load(entries[:limit])

    async def latest(self, user: str, session: str) -> StoredTrace | None:
        return next(iter(await self.recent(user, session, limit=1)), None)

    async def find(self, user: str, session: str, trace_id: str) -> StoredTrace | None:
        """The session's newest trace whose id begins so."""
        traces = await self.recent(user, session, limit=TRACES_PER_USER)
        return next((trace for trace in traces if trace.summary.trace_id.lower().startswith(trace_id.lower())), None)

    async def report(self, token: str) -> TraceReport | None:
        """The whole report, with its rows. None once it has expired or was deleted."""
        packed = await self.packed_report(token)
        return TraceReport.model_validate_json(zlib.decompress(packed)) if packed else None

    async def packed_report(self, token: str) -> bytes | None:
        """The same as zlib-compressed JSON, for a reader that only passes it on."""
        packed = await self._redis.hget(self._keys.waterfall(token), "report")
        return packed if isinstance(packed, bytes) else None

    async def runs(self, user: str) -> list[Run]:
        """The user's earlier requests from all sessions, newest first."""
        return [Run.model_validate_json(entry.run) for entry in await self._entries(user)]

    async def adopt(self, user: str, session: str) -> list[StoredTrace]:
        """Give a new session the traces exported just before it began. Newest first."""
        adopted = await self._change(user, "adopt", session, int(time.time()) - JUST_BEFORE_SECONDS, KEPT_SECONDS)
        return await self._load([_Entry.model_validate_json(entry) for entry in adopted])

    async def delete_session(self, user: str, session: str) -> None:
        """Delete the session's traces, and with them their links, except those that another session has too."""
        await self._change(user, "leave", session)
        await self._redis.delete(self._told(user, session))

    async def untold(
        self, user: str, session: str, traces: Sequence[StoredTrace], *, job: str = "", tell: Tell | None = None
    ) -> list[StoredTrace]:
        """Those whose findings the session has not heard as they now stand. They count as told from here on.

        A crash must not leave them marked but unsaid. So every attempt at the `job` that replies with them gets the
        same ones, and what `tell` adds to the pipeline is written in one step with the marks.
        """
        told, by_mark = self._told(user, session), {_fingerprint(trace): trace for trace in traces}

        async def take(pipe: Pipeline) -> list[StoredTrace]:
            asked = [*by_mark, *(f"{mark}:{job}" for mark in by_mark)]
            heard = set(compress(asked, await pipe.zmscore(told, asked)))
            news = {
                f"{mark}:{job}": trace
                for mark, trace in by_mark.items()
                if trace.summary.findings and (mark not in heard or f"{mark}:{job}" in heard)
            }
            pipe.multi()  # type: ignore[no-untyped-call]
            pipe.zadd(told, dict.fromkeys([*by_mark, *(news if job else ())], time.time()))
            pipe.zremrangebyrank(told, 0, -_TOLD_PER_SESSION - 1)
            pipe.expire(told, KEPT_SECONDS)
            if news and tell:
                await tell(list(news.values()), pipe)
            return list(news.values())

        return await self._redis.transaction(take, told, value_from_callable=True) if traces else []

    async def _entries(self, user: str) -> list[_Entry]:
        stored = await self._redis.lrange(self._index(user), 0, -1)
        oldest = time.time() - KEPT_SECONDS
        return [entry for entry in map(_Entry.model_validate_json, stored) if entry.saved_at > oldest]

    async def _load(self, entries: Sequence[_Entry]) -> list[StoredTrace]:
        async with self._redis.pipeline(transaction=False) as pipe:
            for entry in entries:
                pipe.hget(self._keys.waterfall(entry.token), "summary")
            summaries = await pipe.execute()
        return [
            StoredTrace(entry.token, entry.key, TraceSummary.model_validate_json(summary))
            for entry, summary in zip(entries, summaries, strict=True)
            if summary
        ]

    async def _change(self, user: str, action: str, *arguments: str | bytes | int) -> list[str]:
        reply = await self._script([self._index(user)], [action, self._keys.waterfall(""), *arguments])
        return [item.decode() for item in reply]

    def _index(self, user: str) -> str:
        return self._keys.traces(user, "index")

    def _told(self, user: str, session: str) -> str:
        return self._keys.traces(user, f"told:{session}")


def _fingerprint(trace: StoredTrace) -> str:
    """Changes with what was found, and not with a few milliseconds that a late span adds.

    Nor does it change when an old trace is sent again, and now looks slow beside the requests that came after it.
    """
    summary = trace.summary
    found = sorted((one.kind, one.subject, one.count) for one in summary.findings if one.kind != "regression")
    return hashlib.blake2b(repr((trace.key, summary.name, found)).encode(), digest_size=12).hexdigest()
