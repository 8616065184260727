"""Which sighting stands for which request. Times are seconds on Tabmate's clock."""

import random

import pytest

from tabmate.stores.sightings import Browser, Sighting
from tabmate.stores.unclaimed import ServedRequest
from tabmate_interactions.exports.clocks import Clocks
from tabmate_interactions.exports.matching import UnmatchedTrace, match

CHROME, FIREFOX = Browser.of("10.0.0.1", "Chrome"), Browser.of("10.0.0.1", "Firefox")
OTHER_CHROME = Browser.of("10.0.0.2", "Chrome")


def traced(key, ended, path="/orders", *, skew=0, delay=0.3, browser=CHROME, user=None, ms=200):
    """`skew` is how far the app's clock is ahead, and `delay` how long its exporter held the spans back."""
    end = ended + skew
    return UnmatchedTrace(
        key, ServedRequest(path=path, start=end - ms / 1000, end=end, lag=delay - skew, browser=browser), user
    )


def sighted(session, at, folder="", *, kind="page", browser=CHROME):
    return Sighting(session=session, user=session, kind=kind, at=at, folder=folder, browser=browser)


def sessions(traces, sightings, now=102):
    return {key: sighting.session for key, sighting in match(traces, sightings, {}, now).found.items()}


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
    traces = [traced("a", 100), traced("b", 100, browser=FIREFOX), traced("c", 100, browser=OTHER_CHROME)]
    assert sessions(traces, sightings) == {"a": "ann", "b": "bob", "c": "cy"}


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
    traces = [traced("earlier", 80, "/a/b"), traced("opening", 88, "/c/d"), traced("curl", 99, browser=FIREFOX)]
    assert sessions(traces, [sighted("ann", 100, kind="start")], now=104) == {"opening": "ann"}


@pytest.mark.parametrize(("skew", "delay"), [(-3, 0.3), (0.5, 0.4), (2, 4)])
def test_with_a_clock_that_is_a_little_off_a_chance_fit_is_not_trusted(skew, delay):
    traces = [traced("ann's", 100, skew=skew, delay=delay)]
    assert sessions(traces, [sighted("ann", 100.05), sighted("bob", 100.05 + skew)], now=120) == {}
    assert sessions(traces, [sighted("ann", 100.05)], now=120) == {"ann's": "ann"}


def test_a_request_that_was_never_traced_does_not_stand_in_the_way_of_a_prompt_export():
    assert sessions([traced("t", 100)], [sighted("bob", 97), sighted("ann", 100.05)]) == {"t": "ann"}


def browse(seed, skew):
    """Three look-alike testers make 20 requests in one folder in 90 s. Whether each match is right."""
    rng, clocks, taken, verdicts = random.Random(seed), Clocks(), {}, []
    visits = sorted((rng.uniform(0, 90), rng.choice(["ann", "bob", "cy"])) for _ in range(20))
    sightings = [sighted(tester, ended + rng.uniform(0.02, 0.15)) for ended, tester in visits]
    waiting = {}
    for ended, tester in visits:
        waiting[f"{tester} {ended}"] = traced("", ended, skew=skew, delay=rng.uniform(0.01, 0.6)).request
        traces = [UnmatchedTrace(key, clocks.corrected(request)) for key, request in waiting.items()]
        so_far = [sighting for sighting in sightings if sighting.at < ended + 2]
        for key, sighting in match(traces, so_far, taken, ended + 2).found.items():
            clocks.learn(waiting.pop(key), sighting)
            taken[sighting.id] = key
            verdicts.append(key.startswith(sighting.session))
    return verdicts


@pytest.mark.parametrize("skew", [0, 0.5, 2, 30, -0.5, -2, -5, -30])
def test_among_look_alike_testers_no_trace_goes_to_the_wrong_one_and_most_to_the_right_one(skew):
    verdicts = [verdict for seed in range(10) for verdict in browse(seed, skew)]
    assert all(verdicts)
    assert len(verdicts) >= 140


def test_a_clock_is_corrected_once_three_matches_agree_and_no_longer_once_it_is_set():
    clocks, behind, set_right = Clocks(), traced("t", 100, skew=-4).request, traced("t", 100).request
    ends = []
    for _ in range(3):
        clocks.learn(behind, sighted("ann", 100.08))
        ends.append(clocks.corrected(behind).end)
    assert ends == pytest.approx([96, 96, 100])
    assert clocks.corrected(set_right) == set_right


def test_a_session_that_has_just_begun_takes_nothing_from_a_tab_that_sighted_the_request():
    starts = [sighted("bob", 100.02, kind="start"), sighted("cy", 100.03, kind="start")]
    assert sessions([traced("t", 100)], [starts[0], sighted("ann", 100.05)]) == {"t": "ann"}
    assert sessions([traced("t", 100)], [*starts, sighted("ann", 104)], now=110) == {"t": "ann"}
    assert sessions([traced("after it", 100.1)], starts[:1], now=110) == {}
