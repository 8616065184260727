"""Which sighting stands for which request. Times are seconds on Tabmate's clock."""

import random

import pytest

from tabmate.stores.sightings import Browser, Sighting
from tabmate.stores.unclaimed import ServedRequest
from tabmate_interactions.exports.matching import Seeker, match

CHROME, FIREFOX = Browser.of("10.0.0.1", "Chrome"), Browser.of("10.0.0.1", "Firefox")
OTHER_CHROME = Browser.of("10.0.0.2", "Chrome")


def traced(key, ended, path="/orders", *, skew=0, delay=0.3, browser=CHROME, user=None, ms=200):
    """`skew` is how far the app's clock is ahead, and `delay` how long its exporter held the spans back."""
    end = ended + skew
    return Seeker(
        key, ServedRequest(path=path, start=end - ms / 1000, end=end, lag=delay - skew, browser=browser), user
    )


def sighted(session, at, folder="", *, kind="page", browser=CHROME):
    return Sighting(session=session, user=session, kind=kind, at=at, folder=folder, browser=browser)


def sessions(seekers, sightings, now=102):
    return {key: sighting.session for key, sighting in match(seekers, sightings, {}, now).found.items()}


@pytest.mark.parametrize(
    ("path", "folder", "fits"),
    [
        ("/orders/43", "orders", True),
        ("/blog/p7/", "blog/p7", True),
        ("/", "", True),
        ("/café/1", "caf%C3%A9", True),
        ("/reset/***/done", "reset/abc", True),
        ("/orders/43", "", False),
        ("/orders", "orders", False),
        ("/favicon.ico", "", False),
    ],
)
def test_a_sighting_fits_the_paths_of_its_folder(path, folder, fits):
    assert bool(sessions([traced("t", 100, path)], [sighted("ann", 100.05, folder)])) == fits


@pytest.mark.parametrize("skew", [0, 0.1, 2, -3, 45, -45, 7200, -7200])
@pytest.mark.parametrize("delay", [0.05, 0.6])
def test_the_apps_clock_may_be_off_by_any_amount(skew, delay):
    sightings = [sighted("bob", 90), sighted("ann", 100.05), sighted("bob", 108)]
    assert sessions([traced("t", 100, skew=skew, delay=delay)], sightings, now=109) == {"t": "ann"}


def test_the_user_agent_and_then_the_address_break_a_tie():
    sightings = [
        sighted("ann", 100.05),
        sighted("bob", 100.05, browser=FIREFOX),
        sighted("cy", 100.05, browser=OTHER_CHROME),
    ]
    seekers = [traced("a", 100), traced("b", 100, browser=FIREFOX), traced("c", 100, browser=OTHER_CHROME)]
    assert sessions(seekers, sightings) == {"a": "ann", "b": "bob", "c": "cy"}


def test_a_trace_that_fits_several_goes_to_none_unless_it_names_its_user():
    sightings = [sighted("ann", 100.05), sighted("bob", 100.2)]
    matches = match([traced("t", 100)], sightings, {}, 120)
    assert (matches.found, matches.ambiguous) == ({}, {"t"})
    assert sessions([traced("t", 100, user="bob")], sightings) == {"t": "bob"}


def test_a_sure_match_settles_a_doubtful_one():
    sightings = [sighted("ann", 100.05), sighted("bob", 100.45)]
    assert sessions([traced("a", 100), traced("b", 100.4)], sightings) == {"a": "ann", "b": "bob"}


def test_a_late_sighting_is_taken_only_once_no_trace_of_its_own_has_come():
    stranger, own, sightings = traced("stranger", 95), traced("own", 100), [sighted("ann", 100.05)]
    assert sessions([stranger], sightings, now=101) == {}
    assert sessions([stranger, own], sightings, now=110) == {"own": "ann"}
    assert sessions([stranger], sightings, now=110) == {"stranger": "ann"}


def test_a_form_is_sighted_as_it_is_sent():
    assert sessions([traced("t", 100, ms=9000)], [sighted("ann", 91.02, kind="form")]) == {"t": "ann"}


def test_the_start_of_a_session_stands_for_the_page_that_opened_it_even_after_a_sign_in():
    seekers = [traced("earlier", 80, "/a/b"), traced("opening", 88, "/c/d"), traced("curl", 99, browser=FIREFOX)]
    assert sessions(seekers, [sighted("ann", 100, kind="start")], now=104) == {"opening": "ann"}


@pytest.mark.parametrize("seed", range(20))
def test_among_look_alike_testers_no_trace_goes_to_the_wrong_one(seed):
    rng = random.Random(seed)
    skew, seekers, sightings = rng.choice([0, 0, 30, -30]), [], []
    for number in range(30):
        tester, ended = rng.choice(["ann", "bob", "cy"]), rng.uniform(0, 90)
        seekers.append(traced(f"{tester} {number}", ended, skew=skew, delay=rng.uniform(0.01, 0.6)))
        sightings.append(sighted(tester, ended + rng.uniform(0.02, 0.15)))

    found = sessions(seekers, sightings, now=120)

    assert all(key.startswith(session) for key, session in found.items())
    assert skew or len(found) >= 20


def test_a_session_that_has_just_begun_takes_nothing_from_a_tab_that_sighted_the_request():
    starts = [sighted("bob", 100.02, kind="start"), sighted("cy", 100.03, kind="start")]
    assert sessions([traced("t", 100)], [starts[0], sighted("ann", 100.05)]) == {"t": "ann"}
    assert sessions([traced("t", 100)], [*starts, sighted("ann", 104)], now=110) == {"t": "ann"}
    assert sessions([traced("after it", 100.1)], starts[:1], now=110) == {}
