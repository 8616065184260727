"""An app does under `tabmate trace` what it does without it. These tests download, and so have a marker."""

import os
import shutil
import subprocess

import pytest

from tests.cli.tracing.environments import APPS, environment, needs_node
from tests.probe.collector import Collector
from tests.support.postgres import run_postgres
from tests.support.tracing import run_tabmate

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]

SERVER = 2


@pytest.fixture(autouse=True)
def _apps(tmp_path):
    shutil.copytree(APPS, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def gateway():
    with Collector() as gateway:
        yield gateway


def untraced(*command, cwd=None, **variables):
    variables = os.environ | {name.upper(): value for name, value in variables.items()}
    return subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True, check=True)


def traced(gateway, *command, **options):
    """Without what the command itself says before the app starts."""
    result = run_tabmate("trace", "--url", gateway.url, "--", *command, **options)
    assert result.returncode == 0, result.stderr
    result.stderr = result.stderr.partition(f"Sending traces to {gateway.url}.\n")[2]
    return result


def values(gateway, attribute):
    return [span["attributes"][attribute] for span in gateway.spans() if attribute in span["attributes"]]


def test_cursors_warnings_tracebacks_threads_and_random_numbers_are_as_untraced_also_under_gevent(tmp_path, gateway):
    command = environment(tmp_path / "venv", "django", "gevent") / "python", "unchanged.py"
    with_tabmate, without = traced(gateway, *command), untraced(*command)
    assert (with_tabmate.stdout, with_tabmate.stderr) == (without.stdout, without.stderr)
    assert len(values(gateway, "db.statement")) == 15


def test_a_request_is_marked_whole_only_if_nothing_can_add_to_it(tmp_path, gateway):
    with Collector() as service:
        traced(gateway, environment(tmp_path / "venv", "django") / "python", "whole.py", service=service.url)
    spans = gateway.spans()
    requests = {span["attributes"]["http.route"]: span for span in spans if span["kind"] == SERVER}
    marks = {route: span["attributes"].get("tabmate.whole") for route, span in requests.items()}
    sizes = {route: str(sum(span["traceId"] == one["traceId"] for span in spans)) for route, one in requests.items()}
    assert marks == dict.fromkeys(["thread", "job", "task", "call", "called"]) | {
        "plain": sizes["plain"],
        "waits": sizes["waits"],
    }
    assert "1" not in (sizes["plain"], sizes["waits"])


def test_hosts_tasks_variables_forks_and_mocked_calls_are_as_unchecked(tmp_path):
    command = environment(tmp_path / "venv", "django", "flask", "requests") / "python", "unchanged_frameworks.py"
    without = untraced(*command).stdout
    assert "run=1 errors=0" in without
    checked = run_tabmate("check", "--", *command)
    assert without in checked.stdout + checked.stderr
    assert "could not" not in checked.stderr


def test_postgres_drivers_keep_their_types_and_each_query_is_recorded_once(tmp_path, gateway):
    python = environment(tmp_path / "venv", "psycopg[binary]", "psycopg2-binary") / "python"
    with run_postgres() as url:
        if url is None:
            pytest.skip("needs Postgres")
        assert traced(gateway, python, "drivers.py", url).stdout == untraced(python, "drivers.py", url).stdout
    tables = [statement.partition("FROM ")[2].split()[0] for statement in values(gateway, "db.statement")]
    assert tables == ["pg_class", "pg_class", '"pg_type"', "pg_proc"]
    assert [span["status"]["code"] for span in gateway.spans() if "status" in span] == [2]


def test_an_apps_opentelemetry_gets_what_it_gets_untraced_and_tabmate_all_that_it_has_not_excluded(tmp_path, gateway):
    frameworks = ["django", "fastapi", "flask"]
    stock = [f"opentelemetry-instrumentation-{name}>=0.60b0" for name in (*frameworks, "urllib")]
    python = environment(tmp_path / "venv", *frameworks, "httpx2", "opentelemetry-sdk", *stock) / "python"
    with Collector() as vendor:
        with_tabmate = traced(gateway, python, "own_telemetry.py", vendor=vendor.url)
        assert with_tabmate.stdout == untraced(python, "own_telemetry.py", vendor=vendor.url).stdout

    spans = {span["spanId"]: span for span in gateway.spans()}
    requests = [span for span in spans.values() if span["kind"] == SERVER]
    apps = [*frameworks, "native", "starlette"]
    assert sorted(span["attributes"]["http.route"].strip("/").split("/")[0] for span in requests) == sorted(apps * 3)
    pages = sorted(["broken", "dropped", "kept"] * len(apps))
    assert sorted(statement.split()[1] for statement in values(gateway, "db.statement")) == pages
    assert sum(bool(span["events"]) for span in requests) == len(apps)
    queries = [span for span in spans.values() if "db.statement" in span["attributes"]]
    assert [spans[query["parentSpanId"]]["name"] for query in queries] == ["work"] * len(pages)
    assert {url for url in values(gateway, "http.url") if vendor.url in url} == {f"{vendor.url}/public"}
    assert all(b"named-in-code" in export.body for export in gateway.exports)


@needs_node
def test_a_node_apps_vendor_gets_what_it_gets_untraced_and_each_key_goes_only_to_its_own_host(gateway):
    subprocess.run(["npm", "install", "--silent", "--no-audit"], cwd="node_own_sdk", check=True)
    options = {"cwd": "node_own_sdk", "otel_exporter_otlp_headers": "x-vendor=vendors-key"}
    with Collector() as vendor, Collector() as vendor_alone:
        with_tabmate = traced(gateway, "node", "app.cjs", vendor.url, tabmate_token="tabmates-key", **options)
        without = untraced("node", "app.cjs", vendor_alone.url, **options)
    assert with_tabmate.stdout == without.stdout

    def shapes(collector):
        return [(span["name"], sorted(span["attributes"]), "parentSpanId" in span) for span in collector.spans()]

    def keys(collector):
        return {(export.headers.get("authorization"), export.headers.get("x-vendor")) for export in collector.exports}

    assert shapes(vendor) == shapes(vendor_alone) != []
    assert keys(vendor) == {(None, "vendors-key")}
    assert keys(gateway) == {("Bearer tabmates-key", None)}
    work = {span["name"]: span for span in gateway.spans() if span["attributes"].get("code.function.name") == "work"}
    assert sorted(work) == ["work for /dropped", "work for /kept"]
    assert work["work for /dropped"]["spanId"] in [span.get("parentSpanId") for span in gateway.spans()]
    assert sum(span["kind"] == SERVER for span in gateway.spans()) == 2
    assert all(b"named-in-code" in export.body for export in gateway.exports)


@needs_node
@pytest.mark.parametrize("ending", ["exit", "stay"])
def test_node_sends_again_what_a_busy_gateway_refused_and_prints_nothing(ending):
    with Collector(503) as gateway:
        assert traced(gateway, "node", "app.mjs", ending, cwd="node_app").stderr == ""
    refused, accepted = gateway.exports[:2]
    assert accepted.time - refused.time >= Collector.RETRY_AFTER
    assert len({span["spanId"] for span in gateway.spans() if span["kind"] == SERVER}) == 21
