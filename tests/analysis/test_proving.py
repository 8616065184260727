"""The search for the changes that are proved, over suites whose runs are scripted."""

import zlib
from typing import NamedTuple

import pytest

from tabmate.analysis.fix.needs import Need
from tabmate.analysis.fix.proving import Prover
from tabmate.analysis.fix.trials import Exchange, Trial
from tabmate.errors import SetupError

PAGES = ("good", "fine", "bad")


class Change(NamedTuple):
    file: str
    place: str


class Workspace:
    def patched(self, changes):
        return {change.file: b"" for change in changes}


def kept(outcome):
    """Each page has a test and a change. `outcome` gives its body in a run, or None if its test fails."""
    runs = []

    def run(patched, tests):
        runs.append(tests)
        bodies = {page: outcome(page, page in patched, tests is not None, len(runs)) for page in tests or PAGES}
        failed = {page for page, body in bodies.items() if body is None}
        trial = Trial(not failed, [], failed_tests=failed, patched_files=set(patched), can_select_tests=True)
        for page, body in bodies.items():
            parts, queries = [zlib.compress(body or b"")], 1 if page in patched else 4
            trial.exchanges[page, 1] = Exchange((page, 1), parts=parts, queries=queries, built_at={page})
        return trial

    needs = [Need(page, set(), [Change(page, page)], requests={(page, 1): page}) for page in PAGES]
    prover = Prover(needs, run({}, None), Workspace(), run)
    prover.prove()
    return [change.file for change in prover.changes]


@pytest.mark.parametrize("when_patched", [None, b"other"])
@pytest.mark.parametrize("when_alone", [None, b"other ids"])
def test_a_test_that_depends_on_earlier_ones_costs_only_the_change_that_it_refuses(when_patched, when_alone):
    def outcome(page, is_patched, is_alone, _run):
        if page == "bad" and (is_patched or is_alone):
            return when_patched if is_patched else when_alone
        return b"rows"

    assert kept(outcome) == ["good", "fine"]


def test_tests_that_pass_only_once_blame_no_change():
    with pytest.raises(SetupError, match="now fails with no change"):
        kept(lambda _page, _is_patched, _is_alone, run: b"rows" if run == 1 else None)
