"""Whose a trace is: the session that it names, else the one that claims it or sighted it, else its user's latest."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from redis.exceptions import RedisError

from tabmate.recorder import LateDelivery
from tabmate.recorder.late import seconds_to_wait
from tabmate.runtime.users import LOCAL_USER
from tabmate.stores.claims import Claimant, Claims
from tabmate.stores.exports import Exports, Reason
from tabmate.stores.sessions import Session, Sessions
from tabmate.stores.sightings import Sightings
from tabmate.stores.traces.entries import Purpose
from tabmate.stores.unclaimed import Clues, UnclaimedTrace, UnclaimedTraces
from tabmate_interactions.exports.gathering import GatheredTrace
from tabmate_interactions.exports.matching import Matches, Sighted, earliest_sighting, match, taken_by

_SHORTEST_REST_SECONDS, _LONGEST_REST_SECONDS = 0.3, 5
_REST_PER_WORK = 10
_FRESH_SECONDS = 2  # after its export, within which a response is not yet taken to be from a cache
_CLOCKS_APART_SECONDS = 1  # of an application's services


@dataclass(frozen=True)
class Recipient:
    user: str | None
    session: Session | None
    role: Purpose = ""
    is_certain: bool = False
    """Whether no other session may claim the trace later."""
    why_nobody: Reason | None = None
    """None also while it is held back for a tab to claim."""


def clues_of(trace: GatheredTrace) -> Clues:
    """Only a trace's first request says whose it is: whoever knows its id can add a request of their own to it."""
    labels = [parcel.label for parcel in trace.parcels]
    requests = [label.request for label in labels if label.request]
    first = min(requests, key=lambda request: request.start, default=None)
    if first:
        labels = [one for one in labels if not one.request or one.request.start <= first.end + _CLOCKS_APART_SECONDS]
        requests = [label.request for label in labels if label.request]
    request = max(requests, key=lambda request: request.end - request.start, default=None)  # it holds the others
    if request and len(requests) > 1:
        request = request.model_copy(
            update={
                "tickets": tuple(ticket for one in requests for ticket in one.tickets),
                "has_script": any(one.has_script for one in requests),
                "is_cacheable": any(one.is_cacheable for one in requests),
            }
        )
    user = min(filter(None, (label.user for label in labels)), default=None)
    session = min(filter(None, (label.session for label in labels)), default=None)
    return Clues(
        key=trace.key, user=user.id if user else None, session=session.id if session else None, request=request
    )


def may_claim(trace: Clues, claimant: Claimant, user: str) -> bool:
    """With sign-in, not what names another user, nor what a cache may have passed on from somebody else's request."""
    request = trace.request
    if trace.user or not (request and request.is_cacheable):
        return trace.user in (None, user)
    return claimant.browser == request.browser and claimant.at <= request.latest_end + _FRESH_SECONDS


@dataclass(frozen=True)
class Recipients:
    sessions: Sessions
    claims: Claims
    sightings: Sightings
    unclaimed: UnclaimedTraces
    late: LateDelivery
    exports: Exports

    async def find(self, traces: Sequence[Clues]) -> dict[str, Recipient]:
        """By the key of each trace."""
        recipients = await self.find_certain(traces)
        others = [trace for trace in traces if trace.key not in recipients]
        latest = {user: await self.sessions.latest(user) if user else None for user in {one.user for one in others}}
        tabs = {one.id: await self.sightings.open_tabs(one.user) for one in latest.values() if one}
        for trace in others:
            session = latest[trace.user]
            if not session:
                reason: Reason = "no_session" if trace.user else "no_sighting"
                recipients[trace.key] = Recipient(trace.user, None, why_nobody=reason)
            else:
                must_wait = seconds_to_wait(trace, session, tabs[session.id])
                recipients[trace.key] = Recipient(trace.user, None if must_wait else session)
        return recipients

    async def find_certain(self, traces: Sequence[Clues]) -> dict[str, Recipient]:
        """Only for those that name a session, or that a tab has claimed or sighted. If several sighted one, nobody."""
        claimed = await self.claims.of([ticket for trace in traces for ticket in trace.tickets])
        claimants = {trace.key: next(filter(None, map(claimed.get, trace.tickets)), None) for trace in traces}
        matches = await self._match([trace for trace in traces if not claimants[trace.key]])
        # A `session.id` is as likely to be the application's own.
        ids = [trace.session for trace in traces if trace.session]
        ids += [one.session for one in claimed.values()] + [one.session for one in matches.found.values()]
        sessions = await self.sessions.find_all(set(ids))

        recipients = {}
        for trace in traces:
            claimant, sighting = claimants[trace.key], matches.found.get(trace.key)
            tab: Session | None = None
            role: Purpose = ""
            if claimant and (tab := sessions.get(claimant.session)):
                tab, role = tab if may_claim(trace, claimant, tab.user) else None, claimant.role
            elif sighting:
                tab, role = sessions.get(sighting.session), "call" if sighting.kind == "call" else "page"
            session = sessions.get(trace.session or "") or tab
            if session:
                recipients[trace.key] = Recipient(session.user, session, role if session == tab else "", True)
            elif trace.key in matches.ambiguous and trace.user == LOCAL_USER:  # any other user is one person
                recipients[trace.key] = Recipient(trace.user, None, why_nobody="several_sessions")
        return recipients

    async def count_undelivered(self, recipients: Iterable[Recipient]) -> None:
        for reason, count in Counter(one.why_nobody for one in recipients if one.why_nobody).items():
            await self.exports.count(reason, traces_undelivered=count)

    async def keep_waiting(self, traces: Sequence[UnclaimedTrace], user: str | None, session: Session | None) -> None:
        """For newly stored traces that went to this user and session, or to nobody, for want of a surer recipient."""
        await self.unclaimed.add(traces)
        # They were held back, or a session began during the analysis and looked for them too early.
        latest = await self.sessions.latest(user) if traces and user else None
        if latest and latest != session:
            await self.late.offer(traces, latest)

    async def keep_matching(self) -> None:
        while True:
            began = time.monotonic()
            with suppress(RedisError):  # the worker's lease logs that Redis is away
                held = await self.unclaimed.held()
                if held or await self.sightings.any_lately():
                    await self._hand_out(await self.unclaimed.waiting(), held)
            # Under a flood of traces that are nobody's, this must leave the time to the analysis.
            rest = (time.monotonic() - began) * _REST_PER_WORK
            await asyncio.sleep(min(max(rest, _SHORTEST_REST_SECONDS), _LONGEST_REST_SECONDS))

    async def _hand_out(self, waiting: Sequence[UnclaimedTrace], held: Mapping[str, float]) -> None:
        due = {record for record, until in held.items() if until <= time.time()}
        recipients = await self.find_certain(waiting)
        by_session, by_user = defaultdict(list), defaultdict(list)
        for trace in waiting:
            recipient = recipients.get(trace.key)
            if recipient and recipient.session:
                by_session[recipient.session.id].append(trace)
            elif not recipient and trace.user and trace.record in due:
                by_user[trace.user].append(trace)

        for session in (await self.sessions.find_all(by_session)).values():
            traces = by_session[session.id]
            await self.late.deliver(traces, session, {one.record: recipients[one.key].role for one in traces})
        for user, traces in by_user.items():
            if latest := await self.sessions.latest(user):
                await self.late.deliver(traces, latest, {})
        found = [trace for traces in by_session.values() for trace in traces]
        await self.exports.count("session_found", traces_delivered_later=await self.unclaimed.remove(found))
        await self.unclaimed.release(due | (held.keys() & {trace.record for trace in found}))

    async def _match(self, traces: Sequence[Clues]) -> Matches:
        """Anyone could make up a sighting, so with sign-in it only tells apart the tabs of the user that is named."""
        starts = [earliest_sighting(trace.request) for trace in traces if trace.request and trace.user]
        sightings, taken = await self.sightings.since(min(starts)) if starts else ([], {})
        if not sightings:
            return Matches({}, set())
        with_script = await self.sightings.with_script({sighting.session for sighting in sightings})
        lone = {user for user in {one.user for one in sightings} if len(await self.sightings.open_tabs(user)) <= 1}
        matches = await asyncio.to_thread(match, traces, Sighted(sightings, taken, with_script, lone), time.time())
        await self.sightings.take({one: key for one, key in taken_by(matches, traces).items() if one.id not in taken})
        return matches
