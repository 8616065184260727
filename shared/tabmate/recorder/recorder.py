"""One batch of traces, recorded in one Redis transaction.

Its traces, its counts, the marks that say what was counted and heard, and the messages are written together or not at
all. So a batch may be recorded again after any crash, and nothing is lost, counted twice or said twice.
"""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline
from redis.exceptions import WatchError

from tabmate.analysis.fingerprint import Place
from tabmate.analysis.kinds import KINDS
from tabmate.markdown import news as wording
from tabmate.markdown.news import Mention
from tabmate.problems.problem import Problem
from tabmate.recorder.batch import TraceBatch
from tabmate.recorder.news import News, compose
from tabmate.recorder.tally import Tally, served_problems
from tabmate.stores.counted import CountedTraces
from tabmate.stores.keys import Keys
from tabmate.stores.problems import ProblemStore, holds
from tabmate.stores.routes import RouteStore
from tabmate.stores.scopes import SCOPE_SECONDS
from tabmate.stores.sessions import Session, Sessions
from tabmate.stores.sessions.notices import MAX_UNREAD, Notices
from tabmate.stores.traces.entries import AnalysedTrace, ListedTrace, StoredTrace, route_key
from tabmate.stores.traces.store import KEPT_SECONDS, Hold, TraceStore, new_token, session_list

_REPLY_SECONDS = 120  # longer than a job may take
_RETRY_SECONDS = 0.02


@dataclass(frozen=True)
class Recorded:
    stored: list[ListedTrace]
    """Oldest first."""
    new: frozenset[str] = frozenset()
    """The ids of those that were counted for the first time, stored or not."""
    reply: str = ""
    """The news, for a batch that answers a job."""
    fuller: Sequence[ListedTrace] = ()
    """The stored traces of which the batch had only a part, and which stay as they were."""


class Recorder:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys
        self._traces = TraceStore(redis, keys)
        self._problems = ProblemStore(redis, keys)
        self._routes = RouteStore(redis, keys)
        self._counted = CountedTraces(redis, keys)
        self._sessions = Sessions(redis, keys)
        self._notices = Notices(redis, keys)
        self._turn = asyncio.Lock()  # two batches of one process would only make each other start again

    async def record(self, batch: TraceBatch) -> Recorded:
        if not batch.traces:
            return Recorded([])
        async with self._turn:
            while True:
                try:
                    async with self._redis.pipeline() as pipe:
                        return await self._try_to_record(batch, pipe)
                except WatchError:  # another process has changed one of the scopes
                    await asyncio.sleep(random.uniform(0, _RETRY_SECONDS))

    async def _try_to_record(self, batch: TraceBatch, pipe: Pipeline) -> Recorded:
        revisions = [self._keys.scope(scope, "revision") for scope in batch.scopes]
        await pipe.watch(*revisions)
        earlier = await self._earlier_analyses(batch)
        rivals = {} if batch.replaces else earlier
        traces = [trace for trace in batch.traces if not _is_outdated(trace, rivals.get(trace.entry.id))]
        fuller = [rivals[one.entry.id] for one in batch.traces if _is_outdated(one, rivals.get(one.entry.id))]
        if not traces:
            return Recorded([], fuller=fuller)
        stored = _place(batch, traces, earlier)
        tallies = [await self._tally(scope, batch, traces, stored, earlier) for scope in batch.counted_in]
        all_news = await self._news(pipe, batch, traces, stored, tallies)
        reply = await self._earlier_reply(batch)

        pipe.multi()  # type: ignore[no-untyped-call]
        for revision in revisions:
            pipe.set(revision, time.time_ns(), ex=KEPT_SECONDS)
        kept = [hold for tally in tallies for hold in self._save(pipe, tally)]
        for news in all_news:
            kept += _link_holds(news, stored)
            await self._notices.add(pipe, news.session.id, news.update)
            if batch.reply_to and news.session == batch.session:
                reply = reply or news.update.notice.markdown
                pipe.set(self._keys.reply(batch.reply_to), reply, ex=_REPLY_SECONDS)
            else:
                await self._send(pipe, news)
        lists = [*batch.scopes, *([session_list(batch.session.id)] if batch.session else [])]
        written = [(stored[trace.entry.id], trace) for trace in traces if trace.entry.id in stored]
        await self._traces.write(pipe, written, lists, kept)
        await pipe.execute()
        return Recorded(list(stored.values()), frozenset(tallies[-1].new_traces), reply, fuller)

    async def _earlier_analyses(self, batch: TraceBatch) -> dict[str, ListedTrace]:
        records = [batch.record_of(trace) for trace in batch.traces]
        return {trace.entry.id: trace for trace in await self._traces.among(batch.scopes[-1:], records)}

    async def _earlier_reply(self, batch: TraceBatch) -> str:
        """An earlier attempt at this job may have marked the news as heard, and died before it could reply."""
        reply = await self._redis.get(self._keys.reply(batch.reply_to)) if batch.reply_to else None
        return reply.decode() if isinstance(reply, bytes) else ""

    async def _tally(
        self,
        scope: str,
        batch: TraceBatch,
        traces: Sequence[AnalysedTrace],
        stored: dict[str, ListedTrace],
        earlier: dict[str, ListedTrace],
    ) -> Tally:
        entries = [trace.entry for trace in traces]
        found = [(one.id, id) for one in (*entries, *(one.entry for one in earlier.values())) for id in one.problems]
        problem_ids = {id for _, id in found}.union(*map(served_problems, traces))
        watched = {route_key(trace.run.service, trace.run.watched_route) for trace in traces}
        tally = Tally(
            await self._counted.load(scope, [*((entry.id, "") for entry in entries), *found]),
            await self._routes.load(scope, {entry.route_key for entry in entries}),
            await self._problems.load(scope, problem_ids, watched),
        )
        now, session = datetime.now(UTC), batch.session.id if batch.session else None
        for trace in traces:
            id = trace.entry.id
            if id in earlier and trace.entry.span_count > earlier[id].entry.span_count:
                for problem in set(earlier[id].entry.problems) - set(trace.entry.problems):
                    tally.retract(id, problem)
            tally.add(trace, stored[id].record if id in stored else None, session, now)
        return tally

    def _save(self, pipe: Pipeline, tally: Tally) -> list[Hold]:
        """Write a tally, and return the changes to which traces are kept for its problems."""
        self._counted.save(pipe, tally.marks)
        self._routes.save(pipe, tally.routes)
        loaded = tally.problems
        written = self._problems.save(pipe, loaded)
        changes = [(one.id, one.kept_records, 0) for one in loaded.leaving.values() if one]
        changes += [(one.id, loaded.kept_before.get(one.id, []), 0) for one in written]
        changes += [(one.id, one.kept_records, SCOPE_SECONDS) for one in written]
        return [hold for change in changes for hold in holds(loaded.scope, *change)]

    async def _news(
        self,
        pipe: Pipeline,
        batch: TraceBatch,
        traces: Sequence[AnalysedTrace],
        stored: dict[str, ListedTrace],
        tallies: Sequence[Tally],
    ) -> list[News]:
        """For the batch's own session, and for those that met a problem which it has fixed."""
        own = tallies[0]
        fixes = _fixes_by_session(batch, tallies)
        all_news = []
        if batch.session:
            candidates = _worst_of_each_problem(traces, stored, own)
            still_fixed = [id for id, problem in own.problems.by_id.items() if problem.fix]
            fixed = fixes.pop(batch.session.id, [])
            all_news.append(await self._news_for(pipe, batch.session, candidates, fixed, still_fixed, batch.repeat))
        for id, fixed in fixes.items():
            session = await self._sessions.find(id)
            if session:
                all_news.append(await self._news_for(pipe, session, [], fixed))
        return [news for news in all_news if news]

    async def _news_for(
        self,
        pipe: Pipeline,
        session: Session,
        candidates: Sequence[Mention],
        fixed: Sequence[Problem],
        still_fixed: Sequence[str] = (),
        repeat: bool = False,
    ) -> News | None:
        ids = [*(candidate.finding.problem for candidate in candidates), *(problem.id for problem in fixed)]
        if not ids:
            return None
        places = {one.finding.problem: Place.of(one.finding, one.trace.summary.route) for one in candidates}
        muted = await self._problems.muted_among(session.user, places | {one.id: one.place for one in fixed})
        notified = await self._notices.notified(pipe, session.id, ids)
        candidates = [candidate for candidate in candidates if candidate.finding.problem not in muted]
        fixed = [problem for problem in fixed if problem.id not in muted]
        return compose(session, notified, candidates, fixed, still_fixed, repeat=repeat)

    async def _send(self, pipe: Pipeline, news: News) -> None:
        session, notified = news.session, news.notified
        if notified.unread < MAX_UNREAD:
            await self._notices.send(pipe, session.id, news.update.notice.markdown)
        else:
            count = notified.left_out + news.size
            await self._notices.send_count(pipe, session.id, notified, wording.left_out(count, session.base_url), count)


def _is_outdated(trace: AnalysedTrace, earlier: ListedTrace | None) -> bool:
    """Whether it has fewer spans than the stored analysis of its trace, which it must then not replace."""
    return bool(earlier and trace.entry.span_count < earlier.entry.span_count)


def _place(
    batch: TraceBatch, traces: Sequence[AnalysedTrace], earlier: dict[str, ListedTrace]
) -> dict[str, ListedTrace]:
    """Where each trace will be stored. An export keeps its place in the lists when late spans come."""
    now = time.time_ns() // 1000
    placed = {}
    for offset, trace in enumerate(traces):
        entry, before = trace.entry, earlier.get(trace.entry.id)
        role = batch.roles.get(entry.id, "")
        if before:
            position = before.position if entry.origin == "export" else now + offset
            placed[entry.id] = replace(before, entry=entry, position=position, role=role or before.role)
        elif trace.report:
            placed[entry.id] = ListedTrace(entry, batch.record_of(trace), new_token(), now + offset, role)
    return placed


def _worst_of_each_problem(
    traces: Sequence[AnalysedTrace], stored: dict[str, ListedTrace], tally: Tally
) -> list[Mention]:
    """The costliest finding of each problem. A stored trace is preferred, since only it has a link."""
    mentions = []
    for trace in traces:
        listed = stored.get(trace.entry.id)
        linked = StoredTrace(listed.token if listed else "", trace.entry.id, trace.summary)
        # That it is slower than before adds nothing where the cause is known.
        causes = [finding for finding in trace.summary.findings if not KINDS[finding.kind].is_symptom]
        for finding in causes or trace.summary.findings:
            if (trace.entry.id, finding.problem) in tally.marks.present:
                mentions.append(Mention(linked, finding, "back" if finding.problem in tally.reopened else "new"))
    mentions.sort(key=lambda mention: (bool(mention.trace.token), mention.finding.saving_ms))
    return list({mention.finding.problem: mention for mention in mentions}.values())


def _fixes_by_session(batch: TraceBatch, tallies: Sequence[Tally]) -> dict[str, list[Problem]]:
    """Those that met a problem hear of its fix. So does the session that proved it, if its user has met it."""
    fixes: dict[str, dict[str, Problem]] = defaultdict(dict)
    for tally in tallies:
        for problem in tally.fixed:
            if not problem.fix or KINDS[problem.finding.kind].is_symptom:  # its cause, if any, has a message of its own
                continue
            proving = [batch.session.id] if batch.session and tally is tallies[0] else []
            for session in (*proving, *problem.sessions):
                fixes[session].setdefault(problem.id, problem)
    return {session: list(problems.values()) for session, problems in fixes.items()}


def _link_holds(news: News, stored: dict[str, ListedTrace]) -> list[Hold]:
    linked = [trace for trace in stored.values() if trace.token in news.linked]
    return [Hold(trace.record, session_list(news.session.id), "link", KEPT_SECONDS) for trace in linked]
