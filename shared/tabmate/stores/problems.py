"""Problems in Redis: a key for each in each scope, an index of them, and who has muted which."""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from tabmate.analysis.fingerprint import Place
from tabmate.analysis.spans import digest
from tabmate.errors import Forbidden, NotFound
from tabmate.problems import life
from tabmate.problems.problem import Audience, Problem
from tabmate.problems.stored import read_problem
from tabmate.runtime.users import LOCAL_USER
from tabmate.stores.counted import CountedTraces
from tabmate.stores.keys import Keys
from tabmate.stores.scopes import SCOPE_SECONDS, TEAM, Viewer
from tabmate.stores.traces.entries import ListedTrace, route_key
from tabmate.stores.traces.store import Hold, TraceStore

_DAY = 24 * 3600
PROBLEMS_PER_SCOPE = 1000
_MUTES_PER_SCOPE = 5000
_PLACES_LISTED = "places"  # a mark among a scope's mutes


@dataclass
class LoadedProblems:
    """The problems of a scope that a batch of traces may change."""

    scope: str
    route_keys: Collection[str]
    by_id: dict[str, Problem]
    leaving: dict[str, Problem | None]  # to be deleted; None for one that has expired, and is only listed
    kept_before: dict[str, list[str]]  # each one's `kept_records`
    changed: set[str] = field(default_factory=set)


class ProblemStore:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys
        self._counted = CountedTraces(redis, keys)
        self._traces = TraceStore(redis, keys)

    # For readers

    async def visible(self, viewer: Viewer) -> list[Problem]:
        """Failures first, then by the time at stake in all, then by count."""
        ids: set[str] = set()
        for scope in viewer.scopes:
            indexed: Any = await self._redis.zrange(self._index(scope), 0, -1)
            ids.update(id.decode() for id in indexed)
        problems = await self._as_seen_by(viewer, ids)
        return sorted(problems, key=_worst_first)

    async def get(self, viewer: Viewer, id: str) -> Problem:
        problems = await self._as_seen_by(viewer, [id])
        if not problems:
            raise NotFound("There is no such problem, or it was last seen more than 30 days ago.")
        return problems[0]

    async def mute(self, viewer: Viewer, id: str, person: str | None = None) -> Problem:
        """For everyone if a maintainer asks, and otherwise for that user."""
        problem = await self.get(viewer, id)
        audience: Audience = "everyone" if _speaks_for_the_team(viewer) else "you"
        mutes = self._mutes(TEAM if audience == "everyone" else viewer.user)
        async with self._redis.pipeline() as pipe:
            pipe.zadd(mutes, {id: time.time()})
            pipe.zremrangebyrank(mutes, 0, -_MUTES_PER_SCOPE - 1)
            pipe.expire(mutes, SCOPE_SECONDS)
            await pipe.execute()
        if problem.muted_for not in (audience, "everyone"):
            now = datetime.now(UTC)
            await self._change(viewer, id, lambda one: life.note_mute(one, True, audience, person, now))
        return await self.get(viewer, id)

    async def unmute(self, viewer: Viewer, id: str, person: str | None = None) -> Problem:
        problem = await self.get(viewer, id)
        if _speaks_for_the_team(viewer):
            await self._redis.zrem(self._mutes(TEAM), id, _member(problem.place))
        elif problem.muted_for == "everyone":
            raise Forbidden("A maintainer muted this problem for everyone, so only a maintainer can unmute it.")
        await self._redis.zrem(self._mutes(viewer.user), id, _member(problem.place))
        if audience := problem.muted_for:
            now = datetime.now(UTC)
            await self._change(viewer, id, lambda one: life.note_mute(one, False, audience, person, now))
        return await self.get(viewer, id)

    async def open(self, viewer: Viewer, id: str, person: str) -> Problem:
        """Unmute a muted problem, or reopen a fixed one."""
        problem = await self.get(viewer, id)
        if problem.muted:
            return await self.unmute(viewer, id, person)
        if problem.fix:
            await self._change(viewer, id, lambda one: life.reopen(one, datetime.now(UTC), person))
        return await self.get(viewer, id)

    async def mark_fixed(self, viewer: Viewer, id: str, person: str) -> Problem:
        """For everyone if a maintainer asks, and otherwise for that user. It is unmuted, so its return is said."""
        problem = await self.get(viewer, id)
        if problem.muted:
            await self.unmute(viewer, id, person)
        if not problem.fix:
            await self._change(viewer, id, lambda one: life.mark_fixed_by(one, person, datetime.now(UTC)))
        return await self.get(viewer, id)

    async def keep_for_links(self, viewer: Viewer, id: str, examples: Sequence[ListedTrace]) -> list[ListedTrace]:
        """Have these traces last as long as the problem. Returns them or, with no room left, some kept before."""
        # A link is pasted for the team, whose problem may outlast this user's.
        scopes = viewer.scopes if viewer.user == LOCAL_USER else list(dict.fromkeys([*viewer.scopes, TEAM]))
        wanted = [example.record for example in examples]

        async def attempt(pipe: Pipeline) -> list[str]:
            problems = {scope: one for scope in scopes for one in (await self._load(scope, [id])).values()}
            for scope, problem in problems.items():
                stored = await self._traces.among([scope], [*problem.linked, *wanted])
                life.add_linked(problem, wanted, {trace.record for trace in stored})
            self._begin_change(pipe, scopes)
            for scope, problem in problems.items():
                self._write(pipe, scope, [problem])
                await self._traces.write(pipe, [], [], holds(scope, id, problem.linked, SCOPE_SECONDS))
            return [record for problem in problems.values() for record in problem.linked]

        linked: Any = await self._redis.transaction(attempt, *self._revisions(scopes), value_from_callable=True)
        kept = [example for example in examples if example.record in linked]
        return kept or (await self._traces.among(viewer.scopes, linked))[: len(examples)]

    async def muted_among(self, user: str, places: Mapping[str, Place]) -> dict[str, Audience]:
        """Those of these problems, given by id, that the user or the team has muted, and for whom."""
        if not places:
            return {}
        muted: dict[str, Audience] = dict.fromkeys(await self._muted_in(user, user, places), "you")
        if user != LOCAL_USER:
            muted |= dict.fromkeys(await self._muted_in(TEAM, user, places), "everyone")
        return muted

    async def _muted_in(self, scope: str, user: str, places: Mapping[str, Place]) -> set[str]:
        """Release 0.2.0 made other ids for some problems. Its mute passes to the first seen in the same place."""
        mutes = self._mutes(scope)
        members = [*places, *map(_member, places.values())]
        is_listed, *times = await self._redis.zmscore(mutes, [_PLACES_LISTED, *members])
        if not is_listed and await self._list_places(scope, user):
            times = await self._redis.zmscore(mutes, members)
        present = {member for member, muted_at in zip(members, times, strict=True) if muted_at}
        heirs = {_member(place): id for id, place in places.items() if id not in present and _member(place) in present}
        if heirs:
            async with self._redis.pipeline() as pipe:
                pipe.zadd(mutes, dict.fromkeys(heirs.values(), time.time()))
                pipe.zrem(mutes, *heirs)
                await pipe.execute()
        return (places.keys() & present) | set(heirs.values())

    async def _list_places(self, scope: str, user: str) -> bool:
        """Once for a scope that has mutes: add the places of those problems that only release 0.2.0 has seen."""
        listed: Any = await self._redis.zrange(self._mutes(scope), 0, -1)
        if not listed:
            return False
        ids = [id.decode() for id in listed]
        problems = [problem for one in (user, TEAM) for problem in (await self._load(one, ids)).values()]
        earlier = [problem for problem in problems if not (problem.fault and problem.fault.has_its_work)]
        members = [_PLACES_LISTED, *(_member(problem.place) for problem in earlier)]
        await self._redis.zadd(self._mutes(scope), dict.fromkeys(members, time.time()))
        return True

    # For the recorder

    async def load(self, scope: str, ids: set[str], route_keys: Collection[str]) -> LoadedProblems:
        """These problems and the open ones of these routes, and the least important that must make room for them."""
        listed: Any = await self._redis.sunion([self._unfixed(scope, route) for route in route_keys])
        unfixed = {id.decode() for id in listed}
        problems = await self._load(scope, ids | unfixed)
        last = len(ids - problems.keys()) - PROBLEMS_PER_SCOPE - 1
        surplus: Any = await self._redis.zrange(self._index(scope), 0, min(last, -1)) if ids - problems.keys() else []
        evicted = {id.decode() for id in surplus} - ids
        leaving = {**dict.fromkeys(evicted | (unfixed - ids - problems.keys())), **await self._load(scope, evicted)}
        kept = {id: one.kept_records for id, one in problems.items()}
        return LoadedProblems(scope, route_keys, problems, leaving, kept)

    def save(self, pipe: Pipeline, loaded: LoadedProblems) -> list[Problem]:
        """Delete those that are leaving, and write those that changed, which it returns."""
        scope, leaving = loaded.scope, loaded.leaving
        if leaving:
            pipe.delete(*(self._problem(scope, id) for id in leaving))
            pipe.zrem(self._index(scope), *leaving)
            for route in {*loaded.route_keys, *map(route_key_of, filter(None, leaving.values()))}:
                pipe.srem(self._unfixed(scope, route), *leaving)
        changed = [loaded.by_id[id] for id in loaded.changed - leaving.keys()]
        changed = sorted(changed, key=_worst_first)[:PROBLEMS_PER_SCOPE]
        self._write(pipe, scope, changed)
        return changed

    async def _load(self, scope: str, ids: Collection[str]) -> dict[str, Problem]:
        stored = await self._redis.mget([self._problem(scope, id) for id in ids]) if ids else []
        problems = (read_problem(text) for text in stored if text)
        return {problem.id: problem for problem in problems}

    def _write(self, pipe: Pipeline, scope: str, problems: Sequence[Problem]) -> None:
        for problem in problems:
            problem.version = 2
            expiry = int(problem.last_seen.timestamp()) + SCOPE_SECONDS
            pipe.set(self._problem(scope, problem.id), problem.model_dump_json(), exat=expiry)
            unfixed = self._unfixed(scope, route_key_of(problem))
            if problem.fix:
                pipe.srem(unfixed, problem.id)
            else:
                pipe.sadd(unfixed, problem.id)
                pipe.expire(unfixed, SCOPE_SECONDS)
        if problems:
            pipe.zadd(self._index(scope), {problem.id: _importance(problem) for problem in problems})
            for key in (self._index(scope), self._mutes(scope)):
                pipe.expire(key, SCOPE_SECONDS)

    async def _as_seen_by(self, viewer: Viewer, ids: Collection[str]) -> list[Problem]:
        merged: dict[str, Problem] = {}
        for scope in viewer.scopes:
            for id, problem in (await self._load(scope, ids)).items():
                merged[id] = life.merged(merged[id], problem) if id in merged else problem
        for (_, id), counted_at in (await self._counted.in_both(viewer.scopes, "problems")).items():
            if id in merged and merged[id].count > 1:
                life.uncount(merged[id], counted_at)
        if viewer.user != LOCAL_USER and not viewer.is_maintainer:
            for id, of_team in (await self._load(TEAM, merged)).items():
                _take_over_fix(merged[id], of_team)
                merged[id].history = life.history_with_mutes(merged[id], of_team)
        muted = await self.muted_among(viewer.user, {id: one.place for id, one in merged.items()})
        for id, audience in muted.items():
            merged[id].muted_for = audience
        return list(merged.values())

    async def _change(self, viewer: Viewer, id: str, change: Callable[[Problem], None]) -> None:
        """In each of the viewer's scopes."""

        async def attempt(pipe: Pipeline) -> None:
            by_scope = {scope: list((await self._load(scope, [id])).values()) for scope in viewer.scopes}
            self._begin_change(pipe, viewer.scopes)
            for scope, problems in by_scope.items():
                for problem in problems:
                    change(problem)
                self._write(pipe, scope, problems)

        await self._redis.transaction(attempt, *self._revisions(viewer.scopes))

    def _begin_change(self, pipe: Pipeline, scopes: Sequence[str]) -> None:
        """A batch that is being recorded in one of these scopes starts again."""
        pipe.multi()  # type: ignore[no-untyped-call]
        for revision in self._revisions(scopes):
            pipe.set(revision, time.time_ns(), ex=_DAY)

    def _revisions(self, scopes: Sequence[str]) -> list[str]:
        return [self._keys.scope(scope, "revision") for scope in scopes]

    def _problem(self, scope: str, id: str) -> str:
        return self._keys.scope(scope, f"problem:{id}")

    def _index(self, scope: str) -> str:
        return self._keys.scope(scope, "problems")

    def _unfixed(self, scope: str, route_key: str) -> str:
        return self._keys.scope(scope, f"unfixed:{route_key}")

    def _mutes(self, scope: str) -> str:
        return self._keys.scope(scope, "muted")


def holds(scope: str, problem: str, records: Sequence[str], seconds: int) -> list[Hold]:
    """Keep these traces for a problem's sake or, with no seconds, let them go."""
    return [Hold(record, scope, f"problem:{problem}", seconds) for record in records]


def _member(place: Place) -> str:
    return "place:" + digest("\n".join(place))


def route_key_of(problem: Problem) -> str:
    return route_key(problem.request_service, problem.watched_route)


def _speaks_for_the_team(viewer: Viewer) -> bool:
    return TEAM in viewer.scopes


def _take_over_fix(own: Problem, of_team: Problem) -> None:
    """A colleague's runs may have proved it fixed since this user last met it."""
    last_change = max([own.last_seen, *(change.at for change in own.history if not change.audience)])
    if of_team.fix and not own.fix and of_team.fix.at > last_change:
        life.mark_fixed(own, of_team.fix)


def _importance(problem: Problem) -> float:
    """When it was last seen, plus a day for each doubling of its count: a flood of one-offs pushes out one-offs."""
    bonus_days = 0 if problem.fix else math.log2(problem.count + 1)
    return problem.last_seen.timestamp() + bonus_days * _DAY


def _worst_first(problem: Problem) -> tuple[object, ...]:
    return problem.finding.rank, -problem.lost_ms, -problem.count, problem.id
