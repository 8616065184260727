"""What a browser gets from real servers under `tabmate trace`. These tests download, and so have a marker."""

import json
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

from tests.cli.tracing.environments import APPS, environment, needs_node
from tests.probe.collector import Collector
from tests.support.commands import TABMATE
from tests.support.tracing import run_tabmate

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]

TAG = '<script src="/_tabmate/page.js" data-profile></script>'
NAVIGATION = {"Sec-Fetch-Dest": "document", "Sec-Fetch-Site": "none"}
FETCH = {"Sec-Fetch-Dest": "empty", "Sec-Fetch-Site": "same-origin"}
SERVERS = [
    "python browsed.py runserver --noreload 127.0.0.1:{port}",
    "flask --app browsed:flask_app run --port {port}",
    "uvicorn browsed:wrapped_fastapi_app --port {port}",
    "gunicorn browsed:django_wsgi --access-logfile - --bind 127.0.0.1:{port}",
    "hypercorn browsed:django_asgi --workers 0 --bind 127.0.0.1:{port}",
]


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    return environment(
        tmp_path_factory.mktemp("venv"),
        "django",
        "flask",
        "fastapi",
        "uvicorn",
        "gunicorn",
        "hypercorn",
        "pytest-playwright",
    )


@pytest.fixture(scope="module")
def node_modules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    packages = "express@5", "compression@1", "@playwright/test@1"
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--prefix", folder, *packages], check=True)
    return folder / "node_modules"


@pytest.fixture(autouse=True)
def _apps(tmp_path):
    shutil.copytree(APPS / "browsed", tmp_path, dirs_exist_ok=True)


@contextmanager
def serving(command, port, *options):
    """A client of the traced app, whose output goes to `app.log`."""
    with Path("app.log").open("w") as log:
        app = subprocess.Popen([*TABMATE, "trace", *options, "--", *command], stdout=log, stderr=log)
    try:
        while not is_listening(port):
            with pytest.raises(subprocess.TimeoutExpired):
                app.wait(0.1)
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client:
            yield client
    finally:
        app.terminate()
        app.wait()


def is_listening(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


def span_ids(response):
    return re.findall(r'traceparent;desc="00-\w{32}-(\w{16})-01"', response.headers.get("server-timing", ""))


def assert_browsers_get_the_script_and_their_traces(command, port):
    with Collector() as gateway, serving(command, port, "--url", gateway.url, "--token", "key") as client:
        page = client.get("/orders/1", headers=NAVIGATION)
        plain = client.get("/orders/1")
        call = client.get("/data", headers=FETCH)
        shared = client.get("/data", headers={"Sec-Fetch-Dest": "empty", "Origin": "http://localhost:5173"})
        redirect = client.get("/save", headers=NAVIGATION)
        client.post("/_tabmate/page", headers=FETCH, json={"tabmate_page": 1, "action": {}})  # as the last page is left
        script = client.get("/_tabmate/page.js", headers=FETCH)
        strict = [client.get("/strict", headers=NAVIGATION) for _ in range(2)]

        claimed = {*span_ids(page), *span_ids(call), *span_ids(redirect)}
        expected = {*claimed, *span_ids(strict[0]), *span_ids(strict[1])}
        gateway.wait_until(lambda: expected <= {span["spanId"] for span in gateway.spans()} and gateway.reports)

    assert (page.text.count(TAG), page.text.replace(TAG, "")) == (1, plain.text)
    assert re.search(r'tabmate-route;desc="/?orders/.+number', page.headers["server-timing"])
    assert (span_ids(plain), span_ids(script), len(expected)) == ([], span_ids(redirect), 5)
    assert shared.headers["server-timing"].startswith("db;dur=3, traceparent")
    assert [one.headers.get("timing-allow-origin") for one in (shared, call)] == ["http://localhost:5173", None]
    assert "readPage" in script.text
    assert not client.cookies
    assert {span["spanId"] for span in gateway.spans() if "tabmate.page.claims" in span["attributes"]} == claimed
    assert "_tabmate" not in str(gateway.spans())
    assert gateway.reports[0].headers["authorization"] == "Bearer key"
    assert [TAG in one.text for one in strict] == [False, False]
    log = Path("app.log").read_text()
    assert log.count("allow 'self' in script-src") == 1
    assert "/_tabmate/" not in log
    assert "could not" not in log


@pytest.mark.parametrize("server", SERVERS, ids=lambda server: server.split()[0])
def test_a_browser_gets_the_script_and_its_traces_from_a_python_server(scripts, server, unused_tcp_port):
    program, *arguments = server.format(port=unused_tcp_port).split()
    assert_browsers_get_the_script_and_their_traces([scripts / program, *arguments], unused_tcp_port)


@needs_node
def test_a_browser_gets_the_script_and_its_traces_from_express(node_modules, unused_tcp_port):
    Path("node_modules").symlink_to(node_modules)
    assert_browsers_get_the_script_and_their_traces(["node", "server.cjs", str(unused_tcp_port)], unused_tcp_port)


@needs_node
def test_the_modules_that_vite_compiles_are_not_traced(node_modules, unused_tcp_port):
    Path("node_modules").symlink_to(node_modules)
    command = ["node", "server.cjs", str(unused_tcp_port)]
    with Collector() as gateway, serving(command, unused_tcp_port, "--url", gateway.url) as client:
        module = {**FETCH, "Sec-Fetch-Dest": "script"}
        requests = [("/made.js", module), ("/@vite/client", module), ("/src/main.ts", module), ("/api", FETCH)]
        traced = [path for path, headers in requests if span_ids(client.get(path, headers=headers))]
    assert traced == ["/made.js", "/api"]


def test_no_page_leaves_a_browsers_responses_as_they_are(scripts, unused_tcp_port):
    command = scripts / "uvicorn", "browsed:fastapi_app", "--port", str(unused_tcp_port)
    with Collector() as gateway, serving(command, unused_tcp_port, "--url", gateway.url, "--no-page") as client:
        page = client.get("/orders/1", headers=NAVIGATION)
        assert (TAG in page.text, span_ids(page), client.get("/_tabmate/page.js").status_code) == (False, [], 404)


def errors_found_by(*command, **variables):
    """Each one's file and tests."""
    result = run_tabmate("check", "--format", "json", "--", *command, chromium=shutil.which("chromium"), **variables)
    assert result.returncode == 1, result.stderr
    assert "tabmate:" not in result.stderr.replace("tabmate: Installing", "")
    problems = [one for one in json.loads(result.stdout)["problems"] if not one["timed"]]
    assert {one["kind"] for one in problems} == {"error"}
    return {one["code"]["file"]: one["tests"] for one in problems}


@needs_node
def test_playwright_loses_neither_a_tests_last_click_nor_its_servers_last_request(node_modules, unused_tcp_port):
    Path("node_modules").symlink_to(node_modules)
    found = errors_found_by("npx", "playwright", "test", port=unused_tcp_port)
    assert found == {"public/cart.js": ["cart.spec.cjs › paying"], "server.cjs": ["cart.spec.cjs › adding"]}


def test_pytest_playwright_does_not_lose_a_tests_last_click(scripts):
    assert errors_found_by(scripts / "pytest", "cart_checks.py") == {
        "public/cart.js": ["cart_checks.py::test_paying[chromium]"],
        "cart_checks.py": ["cart_checks.py::test_adding[chromium]"],
    }
