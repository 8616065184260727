"""Whose an exported trace is: the session that it names, else the one that sighted its request, else its user's."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from redis.exceptions import RedisError

from tabmate.recorder import LateDelivery
from tabmate.runtime.users import LOCAL_USER
from tabmate.stores.exports import Exports, Reason
from tabmate.stores.sessions import Session, Sessions
from tabmate.stores.sightings import Sighting, Sightings
from tabmate.stores.traces.entries import Purpose
from tabmate.stores.unclaimed import WAIT_SECONDS, UnclaimedTrace, UnclaimedTraces
from tabmate_interactions.exports.clocks import Clocks
from tabmate_interactions.exports.gathering import GatheredTrace
from tabmate_interactions.exports.matching import Matches, UnmatchedTrace, earliest_sighting, match

_SHORTEST_REST_SECONDS, _LONGEST_REST_SECONDS = 0.5, 5
_REST_PER_WORK = 10


@dataclass(frozen=True)
class Recipient:
    user: str | None
    session: Session | None
    role: Purpose = ""
    is_certain: bool = False
    """Whether no other session may claim the trace later."""
    why_nobody: Reason = "no_session"


@dataclass(frozen=True)
class Recipients:
    sessions: Sessions
    sightings: Sightings
    unclaimed: UnclaimedTraces
    late: LateDelivery
    exports: Exports
    clocks: Clocks = field(default_factory=Clocks)

    async def find(self, traces: Sequence[GatheredTrace]) -> dict[str, Recipient]:
        """By the key of each trace."""
        # A `session.id` is as likely to be the application's own.
        named = await self.sessions.find_all({trace.session for trace in traces if trace.session})
        matches = await self._match(traces)
        sighting_sessions = await self.sessions.find_all({one.session for one in matches.found.values()})
        otherwise = {user: await self._without_sighting(user) for user in {trace.user for trace in traces}}

        recipients = {}
        for trace in traces:
            sighted = matches.found.get(trace.key)
            if trace.session and trace.session in named:
                session = named[trace.session]
                role = _role(sighted) if sighted and sighted.session == session.id else ""
                recipients[trace.key] = Recipient(session.user, session, role, is_certain=True)
            elif sighted and sighted.session in sighting_sessions:
                session = sighting_sessions[sighted.session]
                recipients[trace.key] = Recipient(session.user, session, _role(sighted), is_certain=True)
            elif trace.key in matches.ambiguous and not otherwise[trace.user].session:
                recipients[trace.key] = Recipient(trace.user, None, why_nobody="several_sessions")
            else:
                recipients[trace.key] = otherwise[trace.user]
        return recipients

    async def count_undelivered(self, recipients: Iterable[Recipient]) -> None:
        reasons = Counter(recipient.why_nobody for recipient in recipients if not recipient.session)
        for reason, count in reasons.items():
            await self.exports.count(reason, traces_undelivered=count)

    async def keep_waiting(self, traces: Sequence[UnclaimedTrace], user: str | None, session: Session | None) -> None:
        """For newly stored traces that went to this user and session, or to nobody, for want of a surer recipient."""
        await self.unclaimed.add(traces)
        # A session that began during the analysis looked for these too early.
        latest = await self.sessions.latest(user) if traces and user else None
        if latest and latest != session:
            await self.late.catch_up(latest)

    async def keep_matching(self) -> None:
        while True:
            began = time.monotonic()
            with suppress(RedisError):  # the worker's lease logs that Redis is away
                if await self.sightings.any_since(time.time() - 2 * WAIT_SECONDS):
                    await self._match_unclaimed()
            # Under a flood of traces that are nobody's, this must leave the time to the analysis.
            rest = (time.monotonic() - began) * _REST_PER_WORK
            await asyncio.sleep(min(max(rest, _SHORTEST_REST_SECONDS), _LONGEST_REST_SECONDS))

    async def _match_unclaimed(self) -> None:
        waiting = await self.unclaimed.waiting()
        matches = await self._match(waiting)
        by_session = defaultdict(list)
        for trace in waiting:
            if trace.key in matches.found:
                by_session[matches.found[trace.key].session].append(trace)
        for session in (await self.sessions.find_all(by_session)).values():
            traces = by_session[session.id]
            await self.late.deliver(traces, session, {one.record: _role(matches.found[one.key]) for one in traces})
        found = [trace for traces in by_session.values() for trace in traces]
        await self.exports.count("session_found", traces_delivered_later=await self.unclaimed.remove(found))

    async def _match(self, traces: Iterable[GatheredTrace | UnclaimedTrace]) -> Matches:
        requests, unmatched = {}, []
        for trace in traces:
            request = trace.request
            if request:
                requests[trace.key] = request
                unmatched.append(UnmatchedTrace(trace.key, self.clocks.corrected(request), trace.user))
        if not unmatched:
            return Matches({}, set())
        sightings, taken = await self.sightings.since(min(earliest_sighting(one.request) for one in unmatched))
        if not sightings:
            return Matches({}, set())
        matches = await asyncio.to_thread(match, unmatched, sightings, taken, time.time())
        newly_taken = {sighting: key for key, sighting in matches.found.items() if sighting.id not in taken}
        await self.sightings.take(newly_taken)
        for sighting, key in newly_taken.items():
            self.clocks.learn(requests[key], sighting)
        return matches

    async def _without_sighting(self, user: str | None) -> Recipient:
        """With sign-in a trace may name its user. Without, there is one user, who may be several people."""
        if not user:
            return Recipient(None, None, why_nobody="no_sighting")
        session = await self.sessions.latest(user)
        if session and user == LOCAL_USER and not await self.sightings.gets_every_trace(session):
            return Recipient(user, None, why_nobody="no_sighting")
        return Recipient(user, session)


def _role(sighting: Sighting) -> Purpose:
    return "call" if sighting.kind == "call" else "page"
