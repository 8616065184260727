import pytest

from tabmate.analysis.compare.suspects import find_suspects
from tabmate.analysis.examining import collector_paused
from tests.support import delays

if not delays.FOLDER.is_dir():
    pytest.skip(f"the public samples are not at {delays.FOLDER}", allow_module_level=True)


@pytest.fixture(scope="module")
def quiet():
    with collector_paused():
        yield {name: delays.traces_in(name) for name in delays.quiet_recordings()}


def test_the_slowed_service_comes_first_in_all_but_two_cases(quiet):
    missed = []
    for case in delays.cases():
        suspects = find_suspects(quiet[case["before"]], delays.traces_in(case["after"]))
        if [suspect.service for suspect in suspects[:1]] != [case["service"]]:
            missed.append(case["after"])
    assert len(missed) <= 2, missed


@pytest.mark.parametrize("name", delays.quiet_recordings())
def test_two_halves_of_a_quiet_recording_give_no_suspect(quiet, name):
    for before, after in delays.halves(quiet[name], shuffles=1):
        assert find_suspects(before, after) == []
