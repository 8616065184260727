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
_JUST_BEFORE, _SAME_MOMENT = -0.02, 0.25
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
    return request.start + min(request.lag - _LONGEST_EXPORT_DELAY, _EARLIEST)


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
    if _EARLIEST <= request.lag <= _LONGEST_EXPORT_DELAY:
        fit = _fit_by_one_clock(request, sighting, gap, is_taken=bool(taken_by))
        distance = max(0, gap - request.lag) if fit is Fit.LEFT_OVER else abs(gap)
        usual_delay = request.lag
    else:
        fit = None if taken_by else _fit_by_arrival(request, sighting, gap)
        distance, usual_delay = abs(gap - request.lag), 0
    if fit is Fit.LEFT_OVER and now - sighting.at < _OWN_TRACE_DUE + usual_delay:
        return None
    return None if fit is None else _Candidate(fit, distance, sighting)


def _fit_by_one_clock(request: ServedRequest, sighting: Sighting, gap: float, *, is_taken: bool) -> Fit | None:
    """For an export that came as soon as it would if the clocks agree."""
    if is_taken:
        is_same_browser = request.browser.user_agent == sighting.browser.user_agent
        is_close = request.lag <= _LATEST and abs(gap) <= _SAME_MOMENT
        return Fit.SHARED if is_same_browser and is_close else None
    if gap < _EARLIEST:
        return None
    # A clock that is a few seconds behind looks like an exporter's delay, so then only a close fit is trusted.
    is_on_time = gap <= _LATEST if request.lag <= _LATEST else _JUST_BEFORE <= gap <= _SAME_MOMENT
    if is_on_time and not _is_other_browser(request, sighting):
        return Fit.ON_TIME
    return _left_over(request, sighting, gap - request.lag)


def _fit_by_arrival(request: ServedRequest, sighting: Sighting, gap: float) -> Fit | None:
    """By our clock, the request ended when its export came, less the time for which the exporter held it back."""
    after_export = gap - request.lag
    was_only_held_up = request.lag > 0 and _EARLIEST <= gap <= _LATEST  # as when an export had to be sent again
    if after_export < -_LONGEST_EXPORT_DELAY and not was_only_held_up:
        return None
    if after_export <= _LATEST and not _is_other_browser(request, sighting):
        return Fit.OTHER_CLOCK
    return _left_over(request, sighting, after_export)


def _left_over(request: ServedRequest, sighting: Sighting, after_export: float) -> Fit | None:
    if sighting.kind == "start":  # which a sign-in may have held up
        fits = after_export <= WAIT_SECONDS and not _is_other_browser(request, sighting)
    else:
        fits = after_export <= _LONGEST_RETRY
    return Fit.LEFT_OVER if fits else None


def _is_other_browser(request: ServedRequest, sighting: Sighting) -> bool:
    """It may still be the same: with device emulation a page has another user agent than the extension."""
    traced, sighted = request.browser.user_agent, sighting.browser.user_agent
    return bool(traced and sighted and traced != sighted)


def _sessions(candidates: Sequence[_Candidate]) -> int:
    return len({candidate.sighting.session for candidate in candidates})
