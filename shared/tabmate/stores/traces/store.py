"""Analysed traces in Redis: a report for each, and a list of them for each scope and each session."""

import asyncio
import secrets
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, NamedTuple

import orjson
from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from tabmate.analysis.masking.stored import is_from_earlier_release, mask_report, read_summary
from tabmate.analysis.report import TraceReport, TraceSummary
from tabmate.problems.problem import Problem
from tabmate.runtime.users import LOCAL_USER
from tabmate.stores.keys import Keys
from tabmate.stores.scopes import SCOPE_SECONDS, Viewer
from tabmate.stores.traces.entries import AnalysedTrace, ListedTrace, StoredTrace, TraceEntry, pack_report
from tabmate.stores.traces.first_release import FirstReleaseTraces

KEPT_SECONDS = 24 * 3600
TRACES_PER_SCOPE = 1000
TRACES_PER_SESSION = 100
_SESSION_LIST = "session:"
_EVERY_LIST = ""


@dataclass(frozen=True)
class Hold:
    """Keeps a trace that is no longer one of its list's recent ones. A hold of no seconds ends an earlier one."""

    record: str
    list: str
    why: str
    seconds: int


class Shown(NamedTuple):
    token: str
    linked: str = ""
    """The id of the trace that the link was to, where that is only a part."""


def session_list(session: str) -> str:
    return _SESSION_LIST + session


def new_token() -> str:
    return secrets.token_urlsafe(24)


class TraceStore:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis = redis
        self._keys = keys
        self._first_release = FirstReleaseTraces(redis, keys)
        self._script = redis.register_script(files(__package__).joinpath("store.lua").read_text("utf-8"))

    async def knows_of(self, viewer: Viewer, session: str | None) -> bool:
        """Whether there may be a trace for this viewer, or a sighting of this session."""
        keys = [*map(self._keys.trace_list, viewer.scopes), self._keys.traces(viewer.user, "index")]
        if session:
            keys.append(self._keys.tab(session))
        return bool(await self._redis.exists(*keys))

    # Lists, all newest first

    async def visible(self, viewer: Viewer) -> list[ListedTrace]:
        """Each trace once, however many copies there are."""
        newest: dict[str, ListedTrace] = {}
        for trace in await self._copies(viewer):
            newest.setdefault(trace.entry.id, trace)
        return list(newest.values())

    async def find(self, viewer: Viewer, id: str) -> ListedTrace | None:
        """By its `id`, or else by its `trace_id`."""
        return next(iter(await self._copies_of(viewer, id)), None)

    async def of_session(self, user: str, session: str, limit: int = TRACES_PER_SESSION) -> list[ListedTrace]:
        traces = await self._read(session_list(session), limit=limit)
        traces += await self._first_release.listed(user, session)
        return _newest_first(traces)[:limit]

    async def among(self, scopes: Iterable[str], records: Sequence[str]) -> list[ListedTrace]:
        """Those of these records that still exist, in any of the scopes."""
        found = {trace.record: trace for scope in scopes for trace in await self._read(scope, records=records)}
        return _newest_first(found.values())

    async def examples_of(self, problem: Problem, viewer: Viewer) -> list[ListedTrace]:
        """Each once, though it was uploaded as well as exported, and none that late spans have cleared."""
        stored = await self.among(viewer.scopes, [example.record for example in problem.examples])
        return list({trace.entry.id: trace for trace in stored if problem.id in trace.entry.problems}.values())

    # Contents

    async def load(self, traces: Sequence[ListedTrace]) -> list[StoredTrace]:
        """With their summaries. One that has expired meanwhile is left out."""
        async with self._redis.pipeline(transaction=False) as pipe:
            for trace in traces:
                pipe.hget(self._keys.waterfall(trace.token), "summary")
            summaries = await pipe.execute()
        return [
            StoredTrace(trace.token, trace.entry.id, read_summary(summary))
            for trace, summary in zip(traces, summaries, strict=True)
            if summary
        ]

    async def report(self, token: str) -> TraceReport | None:
        """The whole report, with its rows. None once it has expired or was deleted."""
        packed = await self.packed_report(token)
        return TraceReport.model_validate_json(zlib.decompress(packed)) if packed else None

    async def packed_report(self, token: str) -> bytes | None:
        """The same as zlib-compressed JSON, for a reader that only passes it on."""
        packed, summary = await self._redis.hmget(self._keys.waterfall(token), ["report", "summary"])
        if not isinstance(packed, bytes):
            return None
        if summary and is_from_earlier_release(TraceSummary.model_validate_json(summary)):
            return await asyncio.to_thread(_masked, packed)
        return packed

    # Who may open a waterfall

    async def may_see(self, viewer: Viewer, token: str) -> bool:
        for scope in viewer.scopes:
            if await self._run("read", {"list": scope, "token": token, "containing": "", "limit": 1}):
                return True
        return any(trace.token == token for trace in await self._first_release.listed(viewer.user))

    async def show_within(self, traces: Sequence[ListedTrace], page: str) -> None:
        """Have the waterfalls of these requests open that of the page's action which made them. The first stands."""
        if traces:
            await self._run("show_within", {"pages": {one.token: f"{page} {one.entry.trace_id}" for one in traces}})

    async def widest(self, viewer: Viewer, token: str) -> Shown:
        """What a link shows: the page's action that made the request, if the viewer may see it and this is unshared."""
        page, secret = await self._redis.hmget(self._keys.waterfall(token), ["page", "share"])
        if isinstance(page, bytes) and not secret:
            shown = Shown(*page.decode().split())
            if await self.may_see(viewer, shown.token):
                return shown
        return Shown(token)

    async def share(self, token: str) -> str | None:
        """The secret that opens this waterfall for anyone, made if there is none. None if the trace is gone."""
        secret = await self._run("share", {"token": token, "secret": new_token()})
        return secret.decode() if secret else None

    async def share_secret(self, token: str) -> str | None:
        secret = await self._redis.hget(self._keys.waterfall(token), "share")
        return secret.decode() if isinstance(secret, bytes) else None

    async def is_shared_with(self, token: str, secret: str) -> bool:
        stored = await self.share_secret(token)
        return stored is not None and secrets.compare_digest(stored.encode(), secret.encode())

    async def stop_sharing(self, token: str) -> None:
        await self._redis.hdel(self._keys.waterfall(token), "share")

    # Changes

    async def write(
        self,
        pipe: Pipeline,
        traces: Sequence[tuple[ListedTrace, AnalysedTrace]],
        lists: Iterable[str],
        holds: Sequence[Hold],
    ) -> None:
        """Put traces in these lists. One that is stored already keeps its token, so its links stay good."""
        contents: list[str | bytes] = []
        described = []
        for listed, analysed in traces:
            health = "faulty" if listed.entry.kinds else "healthy"
            described.append(
                {
                    "record": listed.record,
                    "token": listed.token,
                    "entry": listed.entry.model_dump_json(),
                    "group": f"{health}:{listed.entry.route_key}",
                    "position": str(listed.position),  # Lua would round a number of this size
                    "role": listed.role,
                    "contents": len(contents) + 2 if analysed.report else 0,
                }
            )
            if analysed.report:
                contents += [analysed.summary.model_dump_json(), analysed.report]
        request = {
            "traces": described,
            "lists": {name: _most_recent_in(name) for name in lists},
            "holds": holds,
            "seconds": KEPT_SECONDS,
            "list_seconds": SCOPE_SECONDS,  # a list also names the examples of problems
        }
        await self._run("write", request, contents, pipe)

    async def delete(self, viewer: Viewer, id: str) -> bool:
        """End a trace's links. An export stays in the team's list, under a new link, unless a maintainer deletes it."""
        copies = await self._copies_of(viewer, id)
        owns_exports = viewer.is_maintainer or viewer.user == LOCAL_USER
        leaving = [_EVERY_LIST] if owns_exports else [f"{viewer.user}|", _SESSION_LIST]
        await self._remove(viewer.user, copies, exports_leave=leaving)
        return bool(copies)

    async def delete_session(self, user: str, session: str) -> None:
        """End the links of a session's traces. Exports stay in the team's list, under new links."""
        traces = await self._read(session_list(session)) + await self._first_release.listed(user, session)
        leaving = [session_list(session)] if user == LOCAL_USER else [session_list(session), f"{user}|"]
        await self._remove(user, traces, exports_leave=leaving)

    async def _remove(self, user: str, traces: Sequence[ListedTrace], exports_leave: list[str]) -> None:
        """`exports_leave` holds the starts of the names of lists. Uploads leave them all."""
        for origin, leaving in (("upload", [_EVERY_LIST]), ("export", exports_leave)):
            records = {trace.record: new_token() for trace in traces if trace.record and trace.entry.origin == origin}
            if records:
                await self._run("remove", {"records": records, "leaving": leaving})
        await self._first_release.delete(user, {trace.token for trace in traces})

    async def _copies_of(self, viewer: Viewer, id: str) -> list[ListedTrace]:
        copies = await self._copies(viewer, containing=orjson.dumps(id).decode())
        by_id = [trace for trace in copies if trace.entry.id == id]
        return by_id or [trace for trace in copies if trace.entry.trace_id == id]

    async def _copies(self, viewer: Viewer, containing: str = "") -> list[ListedTrace]:
        traces = await self._first_release.listed(viewer.user)
        for scope in viewer.scopes:
            traces += await self._read(scope, containing=containing)
        return _newest_first(traces)

    async def _read(
        self, list_name: str, *, records: Sequence[str] | None = None, containing: str = "", limit: int = -1
    ) -> list[ListedTrace]:
        request: dict[str, Any] = {"list": list_name, "containing": containing, "limit": limit}
        if records is not None:
            request["records"] = records
        return [
            ListedTrace(
                entry=TraceEntry.read(entry),
                record=record.decode(),
                token=token.decode(),
                position=int(float(position)),
                role=role.decode(),
            )
            for record, token, entry, position, role in await self._run("read", request)
        ]

    async def _run(
        self, action: str, request: dict[str, Any], contents: Sequence[str | bytes] = (), pipe: Pipeline | None = None
    ) -> Any:
        prefixes = {
            "record": self._keys.trace(""),
            "report": self._keys.waterfall(""),
            "list": self._keys.trace_list(""),
        }
        return await self._script(
            [], [orjson.dumps({"action": action, "prefixes": prefixes, **request}), *contents], pipe
        )


def _masked(packed: bytes) -> bytes:
    return pack_report(mask_report(TraceReport.model_validate_json(zlib.decompress(packed))))[1]


def _most_recent_in(list_name: str) -> int:
    return TRACES_PER_SESSION if list_name.startswith(_SESSION_LIST) else TRACES_PER_SCOPE


def _newest_first(traces: Iterable[ListedTrace]) -> list[ListedTrace]:
    return sorted(traces, key=lambda trace: (-trace.position, trace.record, trace.token))
