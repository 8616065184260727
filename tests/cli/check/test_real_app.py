"""The command on a real app, whose own sampler drops every request."""

import json
import shutil
from pathlib import Path

import pytest

from tests.cli.tracing.environments import environment
from tests.support.tracing import run_tabmate

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]

FAILING = {
    **dict.fromkeys(["timeout", "retries", "swallowed"], "test_failures"),
    **dict.fromkeys(["export", "slow_rows"], "test_loops"),
    "growing": "test_growing",
}


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    return environment(tmp_path_factory.mktemp("app"), "django", "opentelemetry-sdk", "pytest", "pytest-xdist")


@pytest.fixture(autouse=True)
def _app(tmp_path):
    shutil.copy(Path(__file__).parent / "apps" / "pages.py", tmp_path)


def checked(*arguments, **variables):
    """The exit code, and the tests of each page that fails the check."""
    result = run_tabmate("check", "--format", "json", *arguments, **variables)
    assert result.returncode != 2, result.stderr
    new = [one for one in json.loads(result.stdout)["problems"] if one["new"]]
    return result.returncode, {one["route"].removeprefix("GET ").removeprefix("/"): one["tests"] for one in new}


def test_each_fault_fails_the_check_and_names_its_test_in_parallel_too(scripts):
    code, pages = checked("--", scripts / "pytest", "--numprocesses=2", "pages.py")
    assert (code, {page: test.rpartition("::")[2] for page, [test] in pages.items()}) == (1, FAILING)


def test_an_accepted_loop_fails_once_queries_are_added_to_it(scripts):
    command = "--", scripts / "python", "-m", "unittest", "pages.Live"
    assert checked("--update-baseline", *command) == checked(*command) == (0, {})
    assert checked(*command, grown=1) == (1, {"growing": ["pages.Live.test_growing"]})
