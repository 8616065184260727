"""The names and figures in the manual's tables are those in the code."""

import re

from prometheus_client import REGISTRY

from tabmate.agent_folder.thresholds import Thresholds
from tests.docs.pages import ROOT


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_every_threshold_is_given_with_its_default():
    given = {name: float(value) for name, value in re.findall(r"`([a-z]+[A-Z]\w+)` ([\d.]*\d)", page("findings.md"))}
    assert given == Thresholds().model_dump(by_alias=True)


async def test_every_metric_is_described(copilot):
    scraped = (await (await copilot()).get("/metrics")).content.decode()
    served = {*re.findall(r"# TYPE (tabmate_\w+)", scraped), *(one.name for one in REGISTRY.collect())}
    described = re.findall(r"`(tabmate_\w+)", page("operations.md"))
    assert {name.removesuffix("_total") for name in described} == {
        name.removesuffix("_total") for name in served if name.startswith("tabmate_")
    }
