"""Which sighting stands for which request, on a page without the script. A wrong match costs more than none.

A sighting gives the folder of a path, and a time on our clock. The application's clock may be off by any amount, so
only the arrival of the export says when a request ended, and that to within the exporter's delay.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from tabmate.stores.sightings import Sighting, folder_of, is_same_folder
from tabmate.stores.unclaimed import WAIT_SECONDS, Clues, ServedRequest

# In seconds
_LONGEST_EXPORT_DELAY = 6.0  # an SDK holds spans back for 5
_ON_TIME = 1.0  # for a sighting, after the export
_CLAIM_DUE = 4.0  # before the latest session would get it
_LONGEST_RETRY = 16.0  # the extension sends a sighting again after 5 and 10 more

# The rules report no such request, and one would take the sighting of the page that it belongs to.
_ASSET = re.compile(r"\.(?:css|m?js|map|ico|png|jpe?g|gif|svg|webp|avif|woff2?|ttf)$", re.IGNORECASE)


@dataclass(frozen=True)
class Sighted:
    sightings: Sequence[Sighting]
    taken: Mapping[str, str]
    """Which trace a sighting stands for already."""
    with_script: Collection[str] = ()
    """The sessions that make claims."""
    lone: Collection[str] = ()
    """The users who have only one tab open."""


@dataclass(frozen=True)
class Matches:
    found: dict[str, Sighting]
    ambiguous: set[str]
    """Those that several sessions fit."""


def earliest_sighting(request: ServedRequest) -> float:
    """No sighting before this time can fit."""
    return request.start + request.lag - _LONGEST_EXPORT_DELAY


def match(traces: Sequence[Clues], sighted: Sighted, now: float) -> Matches:
    """The oldest request first, since the sighting that it takes is then no rival for the next."""

    @cache
    def in_folder(folder: str) -> list[Sighting]:
        return [one for one in sighted.sightings if one.kind == "start" or is_same_folder(folder, one.folder)]

    taken, matches = dict(sighted.taken), Matches({}, set())
    requests = [(trace, trace.request) for trace in traces if trace.request and trace.request.path]
    for trace, request in sorted(requests, key=lambda pair: pair[1].latest_end):
        is_early = now < request.latest_end + _ON_TIME  # its own sighting may not have come yet
        if _ASSET.search(request.path) or (is_early and trace.user not in sighted.lone):
            continue
        possible = [
            one
            for one in in_folder(folder_of(request.path))
            if one.user == trace.user and _fits(request, one)
            if not (is_early and (one.kind == "start" or one.id in taken))
            if not _would_claim(request, one, sighted.with_script, now)
        ]
        best = [one for one in possible if taken.get(one.id) == trace.key] or _best(request, possible, taken)
        if len({one.session for one in best}) > 1:
            matches.ambiguous.add(trace.key)
        elif best:
            # Among one session's, a wrong clock can only take a page for a call.
            nearest = matches.found[trace.key] = min(best, key=lambda one: abs(one.at - request.end))
            if _is_on_time(request, nearest):
                taken.setdefault(nearest.id, trace.key)
    return matches


def taken_by(matches: Matches, traces: Sequence[Clues]) -> dict[Sighting, str]:
    """The sightings that now stand for a trace. A late one may still have a trace of its own to come."""
    requests = {trace.key: trace.request for trace in traces if trace.request}
    return {one: key for key, one in reversed(matches.found.items()) if _is_on_time(requests[key], one)}


def _fits(request: ServedRequest, sighting: Sighting) -> bool:
    """A form is sighted as it is sent. A start has no path, so it needs a user agent, and a sign-in may hold it up."""
    traced, sighted = request.browser.user_agent, sighting.browser.user_agent
    earliest = earliest_sighting(request) if sighting.kind == "form" else request.latest_end - _LONGEST_EXPORT_DELAY
    if sighting.kind == "start":
        return bool(traced) and traced == sighted and earliest <= sighting.at <= request.latest_end + WAIT_SECONDS
    is_other_browser = traced and sighted and traced != sighted
    return not is_other_browser and earliest <= sighting.at <= request.latest_end + _LONGEST_RETRY


def _would_claim(request: ServedRequest, sighting: Sighting, with_script: Collection[str], now: float) -> bool:
    """Whether that tab would say so itself. A form may redirect to a page that cannot, so its claim is only awaited."""
    if sighting.kind == "form" and now >= request.latest_end + _CLAIM_DUE:
        return False
    return request.has_script and (sighting.kind == "start" or sighting.session in with_script)


def _best(request: ServedRequest, possible: Sequence[Sighting], taken: Collection[str]) -> list[Sighting]:
    """The sightings that nothing tells apart."""

    def rank(one: Sighting) -> tuple[bool, ...]:
        is_same_address = bool(request.browser.address) and request.browser.address == one.browser.address
        # One that is taken may stand for a second request, as after a redirect.
        return _is_on_time(request, one), is_same_address, one.id not in taken, one.kind != "start"

    usable = [one for one in possible if one.id not in taken or (one.kind != "start" and _is_on_time(request, one))]
    best = max(map(rank, usable), default=None)
    return [one for one in usable if rank(one) == best]


def _is_on_time(request: ServedRequest, sighting: Sighting) -> bool:
    return sighting.at <= request.latest_end + _ON_TIME
