"""The names and figures in the manual's tables are those in the code."""

import re

from fastapi.routing import iter_route_contexts
from prometheus_client import REGISTRY

from tabmate.analysis.thresholds import Thresholds
from tabmate.runtime.settings import Settings
from tabmate_gateway.app import create_app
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


def test_every_route_is_listed():
    def without_names(path):
        return re.sub(r"\{\w+\}", "{}", path)

    routes = iter_route_contexts(create_app(Settings()).routes)
    served = {(method, without_names(route.path_format)) for route in routes for method in route.methods - {"HEAD"}}
    table = page("api.md").partition("## Routes")[2].partition("## Errors")[0]
    first_column = "\n".join(re.findall(r"(?m)^\| ([^|]+)", table))
    listed = re.findall(r"`([A-Z]+) (/[^`?]*)", first_column)
    assert {(method, without_names(path)) for method, path in listed} == served
