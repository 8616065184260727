"""Pages of quick queries under `tabmate trace`, in Python, Node and Java."""

import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from benchmarks.probe import setups
from benchmarks.probe.setups import APPS, SENTRY, UNTRACED, ZEAL, Setup, Sink, record_with_rivals
from benchmarks.probe.turns import App, Costs, Server, measure, running
from benchmarks.table import Row, record
from tabmate.runtime.downloads import build_once
from tabmate_cli.tracing import maven
from tests.support.postgres import run_postgres

ROUNDS = 12
DJANGO_PAGES = {"/orders/3": 60, "/orders/50": 10, "/statements/1": 30, "/statements/101": 10}
FASTAPI_PAGES = {"/orders/3": 25, "/orders/50": 5}
SERVER_PAGES = {"/statements/1": 30, "/statements/51": 5}
_TEN_AND_NOISE = 11  # a cost that grows as the work does gives 10
_JDBC = maven.Artifact(
    "org.postgresql", "postgresql", "42.7.10", "cab1cd67cfa25c25de4348e532298028288a877ba01c77d1619fe45416193387"
)


def django() -> None:
    with setups.sink() as sink:
        ways = _ways(sink) | {name: setups.rival(name, sink) for name in (SENTRY, ZEAL)}
        costs = _measure("Django", App, [setups.python(), "django_shop.py"], ways, DJANGO_PAGES, sink)
    record_with_rivals(
        "CPU of Django's pages of quick queries under `trace`, against untraced", _ratios(costs), at_most=1.25
    )
    record_with_rivals("Those pages of Django, without the start", _ratios_once_started(costs, DJANGO_PAGES))
    raw = _added_to_a_query(costs, "/statements/1", "/statements/101", 100)
    record_with_rivals("What tracing adds to one query", raw, at_most=20, set_against=118, form="{:.0f} µs")
    lazy = _added_to_a_query(costs, "/orders/3", "/orders/50", 47)
    record_with_rivals("What it adds to one lazy load of Django's ORM", lazy, form="{:.0f} µs")
    record_with_rivals("What it adds to Django's start", _added(costs.start), form="{:.2f} s")


def fastapi() -> None:
    with setups.sink() as sink:
        ways = _ways(sink) | {SENTRY: setups.rival(SENTRY, sink)}
        costs = _measure("FastAPI", App, [setups.python(), "fastapi_shop.py"], ways, FASTAPI_PAGES, sink)
    record_with_rivals(
        "CPU of FastAPI's and SQLAlchemy's pages under `trace`, against untraced", _ratios(costs), at_most=1.25
    )
    record_with_rivals("Those pages of FastAPI, without the start", _ratios_once_started(costs, FASTAPI_PAGES))


def growth() -> None:
    """Requests of 100 queries and of 1,000, each kind in processes of its own."""
    seconds, memory = [], []
    for queries in (100, 1000):
        page = f"/orders/{queries}"
        with setups.sink() as sink:
            ways = {name: way for name, way in _ways(sink).items() if name != "beside"}
            with running(App, [setups.python(), "django_shop.py"], ways) as apps:
                seconds.append(_added(measure(apps, {page: 1000 // queries}, 4).each[page])["today"])
                memory.append(_added({name: app.process.memory_info().rss for name, app in apps.items()})["today"])
    record(
        Row("Ten times the queries in a request: times the added CPU", seconds[1] / seconds[0], at_most=_TEN_AND_NOISE),
        Row("Ten times the queries in a request: times the added memory", memory[1] / memory[0], at_most=10),
    )


def node() -> None:
    def install(folder: Path) -> None:
        options = ["--prefix", str(folder), "--silent", "--no-audit", "--no-fund", "--ignore-scripts"]
        subprocess.run(["npm", "install", *options, "express@5", "pg@8"], check=True)

    if not shutil.which("npm"):
        print("Node was not measured: there is no npm.")
        return
    packages = build_once("benchmarks/node", install) / "node_modules"
    _on_postgres("Node", ["node", "node_shop.cjs"], {"NODE_PATH": str(packages)}, warm_up=10)


def java() -> None:
    def compile_app(folder: Path) -> None:
        maven.fetch(_JDBC, folder / "jdbc.jar", [])
        subprocess.run(["javac", "-d", folder, APPS / "JavaShop.java"], check=True)

    if not shutil.which("javac"):
        print("Java was not measured: there is no JDK.")
        return
    classes = build_once("benchmarks/java", compile_app)
    _on_postgres("Java", ["java", "-cp", f"{classes}:{classes}/jdbc.jar", "JavaShop"], {}, warm_up=20)


def _on_postgres(language: str, command: list[str], variables: dict[str, str], warm_up: int) -> None:
    with run_postgres() as url, setups.sink() as sink:
        if not url:
            print(f"{language} was not measured: there is no Postgres.")
            return
        variables |= {"DATABASE_URL": url, "JDBC_URL": f"jdbc:postgresql://{url.rpartition('@')[2]}?user=postgres"}
        ways = {name: Setup(way.prefix, way.environment | variables) for name, way in _ways(sink).items()}
        if language == "Java":
            ways.pop("beside", None)  # release 0.2.0 does not trace it
        costs = _measure(language, Server, command, ways, SERVER_PAGES, sink, warm_up)
    record_with_rivals(f"CPU of {language}'s pages of quick queries under `trace`, against untraced", _ratios(costs))
    record_with_rivals(f"Those pages of {language}, without the start", _ratios_once_started(costs, SERVER_PAGES))
    added = _added_to_a_query(costs, "/statements/1", "/statements/51", 50)
    record_with_rivals(f"What tracing adds to one query in {language}", added, form="{:.0f} µs")
    record_with_rivals(f"What it adds to {language}'s start", _added(costs.start), form="{:.2f} s")


def _ways(sink: Sink) -> dict[str, Setup]:
    return {UNTRACED: setups.untraced(), **setups.tabmate("trace", "--url", sink.address)}


def _measure(
    title: str,
    kind: type[App],
    command: list[str],
    ways: Mapping[str, Setup],
    pages: Mapping[str, int],
    sink: Sink,
    warm_up: int = 1,
) -> Costs:
    with running(kind, command, ways) as apps:  # a first run installs and compiles
        for app in apps.values():
            app.request(next(iter(pages)), 1)
    with running(kind, command, ways) as apps:
        costs = measure(apps, pages, ROUNDS, warm_up=warm_up)
    assert sink.received > 100_000, "The app was not traced."
    print(f"\n{title:26}" + "".join(f"{name:>20}" for name in ways))
    lines = {"start": costs.start, **costs.each, "the whole process": costs.whole}
    for label, cost in lines.items():
        cells = (f"{1000 * seconds:,.2f} ms {seconds / cost[UNTRACED]:5.2f}" for seconds in cost.values())
        print(f"  {label:24}" + "".join(f"{cell:>20}" for cell in cells), flush=True)
    return costs


def _ratios(costs: Costs) -> dict[str, float]:
    return {name: seconds / costs.whole[UNTRACED] for name, seconds in costs.whole.items()}


def _ratios_once_started(costs: Costs, pages: Mapping[str, int]) -> dict[str, float]:
    seconds = {name: sum(costs.each[page][name] * count for page, count in pages.items()) for name in costs.whole}
    return {name: one / seconds[UNTRACED] for name, one in seconds.items()}


def _added(cost: Mapping[str, float]) -> dict[str, float]:
    return {name: figure - cost[UNTRACED] for name, figure in cost.items()}


def _added_to_a_query(costs: Costs, short: str, long: str, more_queries: int) -> dict[str, float]:
    """In microseconds, from two pages that differ only in their number of queries."""
    few, many = _added(costs.each[short]), _added(costs.each[long])
    return {name: 1e6 * (many[name] - few[name]) / more_queries for name in many}
