"""A baseline that a release wrote keeps its meaning. That of 0.2.0 is tested in `test_planted_secrets.py`."""

import asyncio
from pathlib import Path

import pytest

from tests.releases.write import HERE, checked

BASELINES = sorted({file.name for file in HERE.glob("baseline-*.json")} - {"baseline-0.2.0.json"})


@pytest.mark.parametrize("name", BASELINES)
def test_a_releases_baseline_accepts_its_problems_until_a_loop_grows(name, tabmate):
    def check(traces, *options):
        Path("traces.json").write_bytes(traces)
        return asyncio.run(tabmate("check", "traces.json", *options))[0]

    baseline = ("--baseline", str(HERE / name))
    assert (check(checked()), check(checked(), *baseline), check(checked("shops"), *baseline)) == (1, 0, 1)
