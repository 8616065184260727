"""Which sighting stands for which request. Times are seconds on Tabmate's clock."""

import random

import pytest

from tabmate.recorder.late import CLAIM_SECONDS, seconds_to_wait
from tabmate.stores.sessions import Session
from tabmate.stores.sightings import Browser, Sighting
from tabmate.stores.unclaimed import Clues, ServedRequest
from tabmate_interactions.exports.matching import Sighted, match, taken_by

CHROME, FIREFOX = Browser.of("10.0.0.1", "Chrome"), Browser.of("10.0.0.1", "Firefox")
OTHER_CHROME = Browser.of("10.0.0.2", "Chrome")


def traced(key, ended, path="/orders", *, skew=0, delay=0.3, browser=CHROME, user="local", ms=200, **more):
    """`skew` is how far the app's clock is ahead, and `delay` how long its exporter held the spans back."""
    end = ended + skew
    request = ServedRequest(path=path, start=end - ms / 1000, end=end, lag=delay - skew, browser=browser, **more)
    return Clues(key=key, user=user, request=request)


def sighted(session, at, folder="", *, kind="page", browser=CHROME, user="local"):
    return Sighting(session=session, user=user, kind=kind, at=at, folder=folder, browser=browser)


def sessions(traces, sightings, now=110, **more):
    return {key: one.session for key, one in match(traces, Sighted(sightings, {}, **more), now).found.items()}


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


def test_the_user_agent_and_then_the_address_break_a_tie():
    sightings = [
        sighted("ann", 100.05),
        sighted("bob", 100.05, browser=FIREFOX),
        sighted("cy", 100.05, browser=OTHER_CHROME),
    ]
    traces = [traced("a", 100), traced("b", 100, browser=FIREFOX), traced("c", 100, browser=OTHER_CHROME)]
    assert sessions(traces, sightings) == {"a": "ann", "b": "bob", "c": "cy"}


def test_a_trace_that_fits_several_goes_to_none():
    matches = match([traced("t", 100)], Sighted([sighted("ann", 100.05), sighted("bob", 100.2)], {}), 120)
    assert (matches.found, matches.ambiguous) == ({}, {"t"})


def test_with_sign_in_a_sighting_gets_only_a_trace_that_names_its_user():
    traces = [traced("nobody's", 100, user=None), traced("ann's", 100, user="ann"), traced("bob's", 100, user="bob")]
    assert sessions(traces, [sighted("bob's tab", 100.05, user="bob")]) == {"bob's": "bob's tab"}


def test_a_sighting_that_is_taken_is_no_rival_but_may_stand_for_a_redirect_too():
    traces = [traced("a", 100), traced("a's redirect", 100.02), traced("b", 102)]
    assert sessions(traces, [sighted("ann", 100.05), sighted("bob", 102.05)]) == {
        "a": "ann",
        "a's redirect": "ann",
        "b": "bob",
    }


def test_only_a_lone_tab_gets_a_trace_before_other_sightings_have_had_time_to_come():
    traces, sightings = [traced("t", 100)], [sighted("ann", 99)]
    assert sessions(traces, sightings, now=100.4) == {}
    assert sessions(traces, sightings, now=100.4, lone={"local"}) == {"t": "ann"}


def test_a_late_sighting_counts_where_none_is_on_time():
    assert sessions([traced("t", 100)], [sighted("ann", 105.05)]) == {"t": "ann"}
    assert sessions([traced("t", 100)], [sighted("bob", 100.05), sighted("ann", 105.05)]) == {"t": "bob"}


def test_a_form_is_sighted_as_it_is_sent():
    assert sessions([traced("t", 100, ms=9000)], [sighted("ann", 91.02, kind="form")]) == {"t": "ann"}


def test_the_start_of_a_session_stands_for_the_page_that_opened_it_unless_a_tab_sighted_that():
    start = sighted("ann", 100.1, kind="start")
    assert sessions([traced("t", 100, "/c/d"), traced("curl", 99, browser=FIREFOX)], [start]) == {"t": "ann"}
    assert sessions([traced("t", 100)], [start, sighted("bob", 100.05)]) == {"t": "bob"}


def test_a_tab_with_the_script_gets_by_a_sighting_nothing_that_it_could_have_claimed():
    traces, sightings = [traced("t", 100, has_script=True)], [sighted("ann", 100.05), sighted("cy", 100, kind="start")]
    assert sessions(traces, sightings, with_script={"ann"}) == {}
    assert sessions(traces, sightings) == {"t": "ann"}


def test_a_form_that_no_page_has_claimed_in_time_goes_to_the_tab_that_sent_it():
    traces, sightings = [traced("t", 100, has_script=True)], [sighted("ann", 99.8, kind="form")]
    assert sessions(traces, sightings, now=102, with_script={"ann"}) == {}
    assert sessions(traces, sightings, now=105, with_script={"ann"}) == {"t": "ann"}


def browse(seed, skew):
    """Three look-alike testers make 20 requests in one folder in 90 s. Whose each went to, by whose it was."""
    rng, taken, found = random.Random(seed), {}, {}
    visits = sorted((rng.uniform(0, 90), rng.choice(["ann", "bob", "cy"])) for _ in range(20))
    sightings = [sighted(tester, ended + rng.uniform(0.02, 0.15)) for ended, tester in visits]
    for ended, tester in visits:
        traces = [traced(f"{tester} {ended}", ended, skew=skew, delay=rng.uniform(0.01, 0.6))]
        matches = match(traces, Sighted([one for one in sightings if one.at < ended + 2], taken), ended + 2)
        taken = {one.id: key for one, key in taken_by(matches, traces).items()} | taken
        found |= {key: one.session for key, one in matches.found.items()}
    return found


@pytest.mark.parametrize("skew", [0, 0.5, 2, -2, -5, 7200])
def test_whatever_the_apps_clock_no_trace_goes_to_the_wrong_tester_and_most_to_the_right_one(skew):
    found = [pair for seed in range(20) for pair in browse(seed, skew).items()]
    assert all(key.startswith(session) for key, session in found)
    assert len(found) >= 200


@pytest.mark.parametrize(
    ("has_script", "tabs", "seconds"),
    [
        (True, {}, 0),
        (False, {"latest": 60}, 0),
        (False, {"latest": 1}, 2),
        (True, {"latest": 60}, CLAIM_SECONDS),
        (False, {"latest": 60, "other": 60}, CLAIM_SECONDS),
        (False, {"other": 60}, CLAIM_SECONDS),
    ],
)
def test_a_trace_is_kept_from_the_latest_session_only_while_a_tab_may_claim_it(has_script, tabs, seconds):
    latest = Session("latest", "local", [], "")
    assert seconds_to_wait(traced("t", 100, has_script=has_script), latest, tabs) == seconds
