"""Apps in environments of their own, without pip or OpenTelemetry. These tests download, and so have a marker."""

import json
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

import jsonschema
import pytest
from uv import find_uv_bin

import tabmate_probe
from tests.cli.tracing.environments import APPS, environment, needs_node
from tests.support.postgres import run_postgres
from tests.support.tracing import run_tabmate

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]

ROOT = Path(__file__).parents[3]
LIBRARIES = ["djangorestframework", "flask", "fastapi", "httpx2", "sqlalchemy[asyncio]", "aiosqlite", "pytest"]


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    return environment(tmp_path_factory.mktemp("venv"), *LIBRARIES)


@pytest.fixture(autouse=True)
def _apps(tmp_path):
    shutil.copytree(APPS, tmp_path, dirs_exist_ok=True)


def checked(*command, **options):
    """The exit code, and each problem's kind and place."""
    result = run_tabmate("check", "--format", "json", "--", *command, **options)
    assert result.stdout, result.stderr
    assert "could not" not in result.stderr
    problems = [one for one in json.loads(result.stdout)["problems"] if not one["timed"]]
    return result.returncode, sorted((one["kind"], *one["code"].values()) for one in problems)


def test_a_django_templates_loop_is_found_and_its_fix_passes_though_the_test_still_loops(scripts):
    installed = sorted(scripts.parent.glob("lib/*/site-packages/*.dist-info"))
    command = scripts / "python", "manage.py", "test", "checks.Users.test_page"
    assert checked(*command, cwd="django_app") == (1, [("n_plus_one", "templates/users.html", 3, None)])

    views = Path("django_app/views.py")
    views.write_text(views.read_text().replace("objects.all()", 'objects.prefetch_related("groups")'))
    assert checked(*command, cwd="django_app") == (0, [])
    assert sorted(scripts.parent.glob("lib/*/site-packages/*.dist-info")) == installed


def test_an_async_view_and_a_serializer_have_their_own_lines_and_not_the_middlewares(scripts):
    found = checked(scripts / "python", "manage.py", "test", "checks.Users.test_others", cwd="django_app")
    places = [("views.py", 14, "counts"), ("views.py", 17, "UserSerializer.groups")]
    assert found == (1, [("n_plus_one", *place) for place in places])


def test_an_async_query_is_found_through_the_pytest_script_with_warnings_as_errors(scripts):
    found = checked(scripts / "pytest", "-W", "error", "fastapi_app.py")
    assert found == (1, [("n_plus_one", "fastapi_app.py", 28, "tables")])


def test_a_streamed_body_is_part_of_its_request_and_the_content_type_says_what_is_a_stream(scripts):
    result = run_tabmate("check", "--format", "json", "--", scripts / "python", "streams.py")
    assert "could not" not in result.stderr
    assert sorted(
        (one["route"].split()[1].strip("/"), one["kind"]) for one in json.loads(result.stdout)["problems"]
    ) == [
        ("django/async", "n_plus_one"),
        ("django/broken", "error"),
        ("django/export", "n_plus_one"),
        ("django/stream", "bottleneck"),
        ("flask/context", "n_plus_one"),
        ("flask/export", "n_plus_one"),
    ]


def test_an_interpreter_behind_a_shell_is_found(scripts):
    assert checked("sh", "-c", f"{scripts}/python flask_app.py") == (1, [("n_plus_one", "flask_app.py", 12, "tables")])


def test_an_app_that_has_opentelemetry_keeps_its_version_its_provider_and_its_exporter(tmp_path):
    scripts = environment(tmp_path / "venv", *LIBRARIES[2:], "opentelemetry-sdk==1.30.0")
    found = checked(scripts / "pytest", "fastapi_app.py", own_otel=1)
    assert found == (1, [("n_plus_one", "fastapi_app.py", 28, "tables")])


def test_an_app_that_is_started_by_opentelemetry_instrument_gets_the_probe(tmp_path):
    packages = ["opentelemetry-distro", *(f"opentelemetry-instrumentation-{name}" for name in ("flask", "sqlite3"))]
    scripts = environment(tmp_path / "venv", "flask", *(f"{package}>=0.60b0" for package in packages))
    app = Path("flask_app.py")
    app.write_text(app.read_text().replace("database.execute", "database.cursor().execute"))
    command = scripts / "opentelemetry-instrument", "--traces_exporter", "none", scripts / "python", "flask_app.py"
    found = checked(*command, otel_metrics_exporter="none", otel_logs_exporter="none")
    assert found == (1, [("n_plus_one", "flask_app.py", 12, "tables")])


def test_the_wheel_holds_the_probe(tmp_path, scripts):
    subprocess.run([find_uv_bin(), "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    [wheel] = tmp_path.glob("*.whl")
    tabmate = environment(tmp_path / "tabmate", wheel) / "tabmate"
    command = [tabmate, "check", "--", scripts / "python", "flask_app.py"]
    assert "flask_app.py:12 in tables" in subprocess.run(command, capture_output=True, text=True, check=False).stdout


@needs_node
def test_a_node_loop_is_found_through_npm_though_the_process_exits_at_once():
    assert checked("npm", "test", cwd="node_app") == (1, [("n_plus_one", "app.mjs", 4, "listItems")])


@needs_node
def test_a_query_that_a_node_pool_starts_in_a_callback_has_its_line():
    subprocess.run(["npm", "install", "--silent", "--no-audit", "pg@8"], cwd="node_app", check=True)
    with run_postgres() as url:
        if url is None:
            pytest.skip("needs Postgres")
        found = checked("node", "pooled.cjs", url, cwd="node_app")
    assert found == (1, [("n_plus_one", "pooled.cjs", 7, "listTables")])


@needs_node
def test_a_traced_node_app_still_ends_on_sigterm(unused_tcp_port):
    result = run_tabmate("trace", f"--url=127.0.0.1:{unused_tcp_port}", "node", "app.mjs", "kill", cwd="node_app")
    assert result.returncode == -signal.SIGTERM


@needs_node
def test_the_sarif_fits_its_schema(scripts):
    subprocess.run(["npm", "pack", "--silent", "@microsoft/jest-sarif@1.0.0-beta.0"], check=True)
    with tarfile.open(next(Path().glob("*.tgz"))) as package:
        schema = json.load(package.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))
    without_code = ROOT / "services/gateway/tabmate_gateway/console/examples/error.json"
    result = run_tabmate("check", without_code, "--format", "sarif", "--", scripts / "python", "flask_app.py")
    sarif = json.loads(result.stdout)
    jsonschema.validate(sarif, schema)
    assert {one["ruleId"] for one in sarif["runs"][0]["results"]} >= {"n_plus_one", "error"}


def test_a_body_that_django_hands_on_as_a_stream_is_part_of_the_input(scripts):
    script = """
import json, types
from django.conf import settings
settings.configure()
from django.core.handlers import base
from django.test import RequestFactory
from tabmate_probe.auto import inputs
inputs.follow_django(base)
for name, read in [("ann", json.load), ("ann", lambda request: request.body), ("bob", json.load)]:
    request = RequestFactory().post("/", {"name": name}, "application/json")
    read(request)
    print(inputs.input_of(types.SimpleNamespace(of_request={inputs.ATTRIBUTE: request})))
"""
    probe = Path(tabmate_probe.__file__).parents[1]
    streamed, whole, other = subprocess.check_output([scripts / "python", "-c", script], cwd=probe).splitlines()

    assert streamed == whole != other
