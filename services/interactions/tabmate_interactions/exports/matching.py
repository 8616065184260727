"""Which sighting stands for which traced request. Plain functions: a wrong match costs more than none.

A sighting gives the folder of a path and a time on our clock. A trace gives the whole path, and times on the
application's clock, which may be off by any amount. The arrival of its export ties the two clocks together.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from operator import attrgetter

from tabmate.stores.sightings import Sighting, folder_of, is_same_folder
from tabmate.stores.unclaimed import WAIT_SECONDS, ServedRequest

# All in seconds
_EARLIEST, _LATEST = -0.25, 1.0  # a sighting that is on time, from the end of its request
_JUST_BEFORE, _SAME_MOMENT = -0.02, 0.25
_TOO_CLOSE_TO_TELL = 0.75
_PROMPT_EXPORT_DELAY = 1.25
_LONGEST_EXPORT_DELAY = 6.0  # an SDK holds spans back for 5
_LONGEST_HOLD_UP = 60.0  # of an export that had to be sent again
_LONGEST_RETRY = 16.0  # the extension sends a sighting again after 5 and 10 more
_OWN_TRACE_DUE = 3.0  # beyond the exporter's delay

_TIME = attrgetter("at")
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
class UnmatchedTrace:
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


def match(
    traces: Sequence[UnmatchedTrace], sightings: Sequence[Sighting], taken: Mapping[str, str], now: float
) -> Matches:
    """`taken` says which trace a sighting stands for already. The surest match is made first, and may settle others."""
    taken = dict(taken)
    possible = _by_path_and_time(traces, sightings)
    waiting = [trace for trace in traces if possible[trace.key]]
    found: dict[str, Sighting] = {}
    while True:
        candidates = {trace: _candidates(trace, possible[trace.key], taken, now) for trace in waiting}
        on_time = {one.sighting.id for own in candidates.values() for one in own if one.fit is Fit.ON_TIME}
        explained = on_time | taken.keys()
        best = {}
        for trace in waiting:
            unexplained = [one for one in possible[trace.key] if one.id not in explained]
            best[trace] = _with_rivals(trace.request, _best(trace, candidates[trace]), unexplained)
        sure = [(trace, tied[0]) for trace, tied in best.items() if _sessions(tied) == 1]
        if not sure:
            return Matches(found, {trace.key for trace, tied in best.items() if tied})
        waiting = [trace for trace in waiting if best[trace]]
        taken_now = set()
        for trace, candidate in sorted(sure, key=lambda pair: (pair[1].fit, pair[1].gap)):
            if candidate.sighting.id not in taken_now:
                taken_now.add(candidate.sighting.id)
                taken.setdefault(candidate.sighting.id, trace.key)
                found[trace.key] = candidate.sighting
                waiting.remove(trace)


def gap_to(request: ServedRequest, sighting: Sighting) -> float:
    """A moment if the sighting is this request's, plus as much as the application's clock is behind."""
    return sighting.at - (request.start if sighting.kind == "form" else request.end)


def clocks_may_agree(request: ServedRequest) -> bool:
    """Whether its export came when it would if the application had our clock."""
    return _EARLIEST <= request.lag <= _LONGEST_EXPORT_DELAY


def earliest_sighting(request: ServedRequest) -> float:
    """No sighting before this time can fit."""
    by_arrival = request.start + request.lag - _LONGEST_EXPORT_DELAY
    return min(by_arrival, request.start + _EARLIEST) if request.lag <= _LONGEST_HOLD_UP else by_arrival


def _by_path_and_time(traces: Sequence[UnmatchedTrace], sightings: Sequence[Sighting]) -> dict[str, list[Sighting]]:
    """For each trace, the few sightings that are worth a closer look."""
    in_order = sorted(sightings, key=_TIME)

    @cache
    def in_folder(folder: str) -> list[Sighting]:
        return [one for one in in_order if one.kind == "start" or is_same_folder(folder, one.folder)]

    possible: dict[str, list[Sighting]] = {}
    for trace in traces:
        request = trace.request
        on_path = [] if _ASSET.search(request.path) else in_folder(folder_of(request.path))
        arrival = request.end + request.lag
        first = bisect_left(on_path, earliest_sighting(request), key=_TIME)
        last = bisect_right(on_path, arrival + WAIT_SECONDS, key=_TIME)
        possible[trace.key] = [one for one in on_path[first:last] if trace.user in (None, one.user)]
    return possible


def _candidates(
    trace: UnmatchedTrace, sightings: Sequence[Sighting], taken: Mapping[str, str], now: float
) -> list[_Candidate]:
    return list(filter(None, (_candidate(trace, one, taken.get(one.id), now) for one in sightings)))


def _with_rivals(request: ServedRequest, tied: list[_Candidate], unexplained: Sequence[Sighting]) -> list[_Candidate]:
    """A fit may be chance. If the clock is off, the true sighting is another, which no trace accounts for."""
    if not tied or tied[0].fit is Fit.KNOWN:
        return tied
    best = tied[0]
    is_prompt = best.fit <= Fit.SHARED and best.gap <= _SAME_MOMENT and request.lag <= _LATEST
    longest_delay = _PROMPT_EXPORT_DELAY if is_prompt else _LONGEST_EXPORT_DELAY
    rivals = [
        _Candidate(best.fit, best.gap, one)
        for one in unexplained
        if one.kind != "start"
        and -longest_delay <= gap_to(request, one) - request.lag <= _SAME_MOMENT
        and _shared_details(request, one) >= _shared_details(request, best.sighting)
    ]
    return tied + rivals


def _best(trace: UnmatchedTrace, candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """The sightings that nothing tells apart, the likeliest first. A start has no path, so must fit better."""
    starts = _tied(trace, [one for one in candidates if one.sighting.kind == "start"])
    others = _tied(trace, [one for one in candidates if one.sighting.kind != "start"])
    if not others or (_sessions(starts) == 1 and starts[0].fit < others[0].fit):
        return starts
    return others


def _tied(trace: UnmatchedTrace, candidates: Sequence[_Candidate]) -> list[_Candidate]:
    if not candidates:
        return []
    best_fit = min(candidate.fit for candidate in candidates)
    tied = [candidate for candidate in candidates if candidate.fit == best_fit]
    most_alike = max(_shared_details(trace.request, one.sighting) for one in tied)
    tied = [one for one in tied if _shared_details(trace.request, one.sighting) == most_alike]
    tied.sort(key=lambda one: one.gap)
    if best_fit is Fit.OTHER_CLOCK:  # there the nearest is no likelier than another
        return tied
    return [one for one in tied if one.gap < tied[0].gap + _TOO_CLOSE_TO_TELL]


def _candidate(trace: UnmatchedTrace, sighting: Sighting, taken_by: str | None, now: float) -> _Candidate | None:
    request = trace.request
    gap = gap_to(request, sighting)
    if taken_by == trace.key:
        return _Candidate(Fit.KNOWN, 0, sighting)
    if clocks_may_agree(request):
        fit = _fit_by_one_clock(request, sighting, gap, is_taken=bool(taken_by))
        distance = max(0, gap - request.lag) if fit is Fit.LEFT_OVER else abs(gap)
        # The trace of a request that had ended by then would have been in the same export.
        usual_delay = request.lag if gap > request.lag else 0
    else:
        fit = None if taken_by else _fit_by_arrival(request, sighting, gap)
        distance, usual_delay = abs(gap - request.lag), 0
    if fit is Fit.LEFT_OVER and now - sighting.at < _OWN_TRACE_DUE + usual_delay:
        return None
    return None if fit is None else _Candidate(fit, distance, sighting)


def _fit_by_one_clock(request: ServedRequest, sighting: Sighting, gap: float, *, is_taken: bool) -> Fit | None:
    """For an export that came as soon as it would if the clocks agree."""
    if sighting.kind == "start" and (is_taken or gap < _JUST_BEFORE):
        return None
    if is_taken:
        is_close = request.lag <= _LATEST and abs(gap) <= _SAME_MOMENT
        return Fit.SHARED if is_close and _is_same_browser(request, sighting) else None
    if gap < _EARLIEST:  # the clock may be ahead, by as much as the export was delayed
        longest_delay = _PROMPT_EXPORT_DELAY if request.lag <= _LATEST else _LONGEST_EXPORT_DELAY
        fits = gap - request.lag >= -longest_delay and not _is_other_browser(request, sighting)
        return Fit.LEFT_OVER if fits else None
    # A clock that is a few seconds behind looks like an exporter's delay, so then only a close fit is trusted.
    is_on_time = gap <= _LATEST if request.lag <= _LATEST else _JUST_BEFORE <= gap <= _SAME_MOMENT
    if is_on_time and not _is_other_browser(request, sighting):
        return Fit.ON_TIME
    return _left_over(request, sighting, gap - request.lag)


def _fit_by_arrival(request: ServedRequest, sighting: Sighting, gap: float) -> Fit | None:
    """By our clock, the request ended when its export came, less the time for which the exporter held it back."""
    if sighting.kind == "start" and not _is_same_browser(request, sighting):
        return None  # with neither a path nor a sure time, nothing else speaks for it
    after_export = gap - request.lag
    was_only_held_up = 0 < request.lag <= _LONGEST_HOLD_UP and _EARLIEST <= gap <= _LATEST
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


def _shared_details(request: ServedRequest, sighting: Sighting) -> tuple[bool, bool]:
    """The user agent counts before the address."""
    is_same_address = bool(request.browser.address) and request.browser.address == sighting.browser.address
    return _is_same_browser(request, sighting), is_same_address


def _is_same_browser(request: ServedRequest, sighting: Sighting) -> bool:
    return bool(request.browser.user_agent) and request.browser.user_agent == sighting.browser.user_agent


def _is_other_browser(request: ServedRequest, sighting: Sighting) -> bool:
    """It may still be the same: with device emulation a page has another user agent than the extension."""
    traced, sighted = request.browser.user_agent, sighting.browser.user_agent
    return bool(traced and sighted and traced != sighted)


def _sessions(candidates: Sequence[_Candidate]) -> int:
    return len({candidate.sighting.session for candidate in candidates})
