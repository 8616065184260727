"""The probe changes its process, so one run of `app/scenes.py` plays every scene in a process of its own."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tabmate_probe.definitions import qualified_name
from tabmate_probe.sampler import by_function
from tabmate_probe.sites import Site

APP = Path(__file__).parent / "app"


@pytest.fixture(scope="module")
def played():
    return subprocess.run([sys.executable, "scenes.py"], cwd=APP, capture_output=True, text=True, check=True)


@pytest.fixture(scope="module")
def scenes(played):
    """The spans of each scene, with the request's last."""
    traces = {}
    for span in map(json.loads, played.stdout.splitlines()):
        traces.setdefault(span["context"]["trace_id"], []).append(span)
    return {spans[-1]["name"]: spans for spans in traces.values()}


def line_of(mark):
    lines = (APP / "scenes.py").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"  # {mark}"))


def site(holder):
    return tuple(holder["attributes"].get(f"code.{name}") for name in ("file.path", "line.number", "function.name"))


def own_time(spans):
    return json.loads(spans[-1]["attributes"].get("tabmate.own_time", "[]"))


@pytest.mark.parametrize(
    ("scene", "function"),
    [("method", "Order.total"), ("gathered", "gathered"), ("threaded", "threaded"), ("greenlet", "greenlet")],
)
def test_a_call_has_the_line_of_the_app_that_made_it(scenes, scene, function):
    assert site(scenes[scene][-2]) == ("scenes.py", line_of(scene), function)


def test_a_thread_that_outruns_its_task_has_the_line_that_started_it(scenes):
    assert ("scenes.py", line_of("not_yet_awaited"), "not_yet_awaited") in map(site, scenes["not_yet_awaited"])


def test_a_query_from_a_template_has_the_line_of_the_template(scenes):
    assert site(scenes["template"][0]) == ("templates/orders.html", 3, None)


@pytest.mark.parametrize("scene", ["library_view", "middleware"])
def test_code_that_only_starts_a_request_or_passes_it_on_is_not_blamed_for_a_librarys_query(scenes, scene):
    assert site(scenes[scene][0]) == (None, None, None)


def test_an_exception_has_the_deepest_line_of_the_app_and_no_values(scenes, played):
    (event,) = scenes["error"][-1]["events"]
    assert site(event) == ("scenes.py", line_of("error"), "error")
    assert "hunter2" not in played.stdout


@pytest.mark.parametrize(
    "scene", ["busy", "pooled", "in_anyio_thread", "in_child_task", "forked", "with_sleep_replaced"]
)
def test_uncovered_time_goes_to_the_function_that_took_it(scenes, scene):
    functions = [(one["file"], one["line"], one["function"]) for one in own_time(scenes[scene])]
    assert ("scenes.py", line_of("crunch"), "crunch") in functions


@pytest.mark.parametrize("scene", ["waiting", "waiting_too"])
def test_requests_that_share_an_event_loop_each_get_their_own_line(scenes, scene):
    assert [(one["function"], one["line"]) for one in own_time(scenes[scene])] == [(scene, line_of(scene))]


def test_time_that_a_span_covers_is_not_sampled(scenes):
    assert sum(one["ms"] for one in own_time(scenes["covered"])) < 150


def test_a_fault_in_the_probe_is_logged_once_and_the_request_goes_on(scenes, played):
    assert [span["status"]["status_code"] for span in scenes["with_broken_probe"]] == ["UNSET", "UNSET"]
    assert played.stderr.count("could not find a span's line of code") == 1


def test_python_3_10_gets_the_names_that_later_versions_have():
    file = Path(inspect.getfile(Site))
    codes = [compile(file.read_text(), file, "exec")]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
    assert [qualified_name(code) for code in codes] == [code.co_qualname for code in codes]
    assert "Project.own_frames" in map(qualified_name, codes)


def test_a_function_has_the_time_of_all_its_lines_and_is_placed_at_the_busiest():
    samples = {Site("a.py", 1, "f"): 0.2, Site("a.py", 9, "g"): 0.4, Site("a.py", 2, "f"): 0.3}
    assert by_function(samples) == [
        {"file": "a.py", "line": 2, "function": "f", "ms": 500},
        {"file": "a.py", "line": 9, "function": "g", "ms": 400},
    ]
