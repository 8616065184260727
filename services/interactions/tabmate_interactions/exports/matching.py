"""Which sighting stands for which traced request. Plain functions: a wrong match costs more than none.

A sighting gives the folder of a path and a time on our clock. A trace gives the whole path, and times on the
application's clock, which may be off by any amount. The arrival of its export ties the two clocks together.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from tabmate.stores.sightings import Sighting, is_in_folder
from tabmate.stores.unclaimed import WAIT_SECONDS, ServedRequest

# All in seconds
_EARLIEST, _LATEST = -0.25, 1.0  # a sighting that is on time, from the end of its request
_SAME_MOMENT = 0.3
_TOO_CLOSE_TO_TELL = 0.75
_LONGEST_EXPORT_DELAY = 6.0  # an SDK holds spans back for 5
_LONGEST_RETRY = 16.0  # the extension sends a sighting again after 5 and 10 more
_OWN_TRACE_DUE = 3.0  # beyond the exporter's delay

# The rules report no such request, and one would take the sighting of the page that it belongs to.
_ASSET = re.compile(r"\.(?:css|m?js|map|ico|png|jpe?g|gif|svg|webp|avif|woff2?|ttf)$", re.IGNORECASE)


class Fit(IntEnum):
    """The best first."""

    KNOWN = 0  # from an earlier analysis of the same trace
    ON_TIME = 1
    SHARED = 2  # on time, though another request fits it too
    OTHER_CLOCK = 3
    LEFT_OVER = 4  # late, or from another browser, and no other trace has come for it


@dataclass(frozen=True)
class Seeker:
    """A trace that looks for its sighting."""

    key: str
    request: ServedRequest
    user: str | None = None
    """If it names one, no other user's sighting fits."""


@dataclass(frozen=True)
class Matches:
    found: dict[str, Sighting]
    ambiguous: set[str]
    """Those that several sessions fit equally well."""


@dataclass(frozen=True)
class _Candidate:
    fit: Fit
    gap: float
    sighting: Sighting


def match(seekers: Sequence[Seeker], sightings: Sequence[Sighting], taken: Mapping[str, str], now: float) -> Matches:
    """`taken` says which trace a sighting stands for already. The surest match is made first, and may settle others."""
    taken = dict(taken)
    possible = {seeker.key: [one for one in sightings if _is_possible(seeker, one)] for seeker in seekers}
    waiting = [seeker for seeker in seekers if possible[seeker.key]]
    found: dict[str, Sighting] = {}
    while True:
        best = {seeker: _best(seeker, possible[seeker.key], taken, now) for seeker in waiting}
        sure = [(seeker, tied[0]) for seeker, tied in best.items() if _sessions(tied) == 1]
        if not sure:
            return Matches(found, {seeker.key for seeker, tied in best.items() if tied})
        waiting = [seeker for seeker in waiting if best[seeker]]
        taken_now = set()
        for seeker, candidate in sorted(sure, key=lambda pair: (pair[1].fit, pair[1].gap)):
            if candidate.sighting.id not in taken_now:
                taken_now.add(candidate.sighting.id)
                taken.setdefault(candidate.sighting.id, seeker.key)
                found[seeker.key] = candidate.sighting
                waiting.remove(seeker)


def earliest_sighting(request: ServedRequest) -> float:
    """No sighting before this time can fit."""
    return request.start + request.lag - _LONGEST_EXPORT_DELAY - 1


def _is_possible(seeker: Seeker, sighting: Sighting) -> bool:
    if seeker.user not in (None, sighting.user) or _ASSET.search(seeker.request.path):
        return False
    return sighting.kind == "start" or is_in_folder(seeker.request.path, sighting.folder)


def _best(seeker: Seeker, sightings: Sequence[Sighting], taken: Mapping[str, str], now: float) -> list[_Candidate]:
    """The sightings that nothing tells apart, the likeliest first."""
    candidates = [_candidate(seeker, sighting, taken.get(sighting.id), now) for sighting in sightings]
    fitting = [candidate for candidate in candidates if candidate]
    if not fitting:
        return []
    best_fit = min(candidate.fit for candidate in fitting)
    tied = [candidate for candidate in fitting if candidate.fit == best_fit]

    browser = seeker.request.browser
    tied = [one for one in tied if browser.user_agent and one.sighting.browser.user_agent == browser.user_agent] or tied
    tied = [one for one in tied if browser.address and one.sighting.browser.address == browser.address] or tied
    if best_fit != Fit.OTHER_CLOCK:  # there the nearest is no likelier than another
        nearest = min(one.gap for one in tied)
        tied = [one for one in tied if one.gap < nearest + _TOO_CLOSE_TO_TELL]
    return sorted(tied, key=lambda one: (one.sighting.kind == "start", one.gap))


def _candidate(seeker: Seeker, sighting: Sighting, taken_by: str | None, now: float) -> _Candidate | None:
    request = seeker.request
    gap = sighting.at - (request.start if sighting.kind == "form" else request.end)
    if taken_by == seeker.key:
        return _Candidate(Fit.KNOWN, 0, sighting)

    user_agents = {request.browser.user_agent, sighting.browser.user_agent}
    is_other_browser = len(user_agents - {""}) == 2
    if _EARLIEST <= gap <= _LATEST and not is_other_browser:
        if not taken_by:
            return _Candidate(Fit.ON_TIME, abs(gap), sighting)
        if abs(gap) <= _SAME_MOMENT and len(user_agents) == 1:
            return _Candidate(Fit.SHARED, abs(gap), sighting)
    if taken_by:
        return None

    # By our clock the request ended when its export came, less the time for which the exporter held it back.
    after_export = gap - request.lag
    clocks_agree = _EARLIEST <= request.lag <= _LATEST
    is_early = gap < _EARLIEST if clocks_agree else after_export < -_LONGEST_EXPORT_DELAY
    if is_early or after_export > (WAIT_SECONDS if sighting.kind == "start" else _LONGEST_RETRY):
        return None
    # An ordinary delay explains such a lag as well as a clock does, and a sighting cannot come before its request.
    is_only_delayed = _LATEST < request.lag <= _LONGEST_EXPORT_DELAY
    if is_only_delayed and gap < _EARLIEST:
        return None
    if not (clocks_agree or is_only_delayed or is_other_browser) and after_export <= _LATEST:
        return _Candidate(Fit.OTHER_CLOCK, abs(after_export), sighting)

    usual_delay = request.lag if is_only_delayed else 0
    if now - sighting.at < _OWN_TRACE_DUE + usual_delay or (is_other_browser and sighting.kind == "start"):
        return None
    return _Candidate(Fit.LEFT_OVER, abs(after_export), sighting)


def _sessions(candidates: Sequence[_Candidate]) -> int:
    return len({candidate.sighting.session for candidate in candidates})
