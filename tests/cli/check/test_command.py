import asyncio
import json
from pathlib import Path

import pytest

from tabmate.analysis.check.requests import within_requests
from tabmate.analysis.formats import read
from tests.support.trace_builders import encode, fetch, flatten, loop, otlp, query, request, span
from tests.support.tracing import run_tabmate


@pytest.fixture
def run(tabmate):
    return lambda *arguments: asyncio.run(tabmate(*arguments))


def saved(name, *roots):
    lines = (encode(otlp(flatten(root), f"{number:032x}")) for number, root in enumerate(roots, 1))
    Path(name).write_bytes(b"\n".join(lines))
    return name


def orders(count=40, line=12, ms=1, name="GET /orders"):
    queries = loop(count, ms=ms)
    for one in queries:
        one.tags |= {
            "code.file.path": "shop/my views.py",
            "code.line.number": str(line),
            "code.function.name": "orders",
        }
    return request(count * ms + 10, *queries, name=name)


def healthy():
    return request(20, query("SELECT * FROM orders", 1, 5))


def test_a_new_problem_fails_with_its_line_and_a_healthy_run_passes(run):
    code, printed = run("check", saved("bad.json", orders()))
    assert code == 1
    assert "shop/my views.py:12 in orders" in printed
    assert run("check", saved("good.json", healthy())) == (0, "No new problems in 1 trace.\n")


def test_json_has_each_problem_once_with_the_traces_that_showed_it(run):
    _, printed = run("check", saved("bad.json", orders(), orders(30), healthy()), "--format", "json")
    [problem] = json.loads(printed)["problems"]
    assert problem["code"] == {"file": "shop/my views.py", "line": 12, "function": "orders"}
    assert [problem[key] for key in ("kind", "route", "count", "status", "new")] == [
        *("n_plus_one", "GET /orders", 2, "open", True)
    ]
    assert "40" in problem["detail"]


def test_a_baseline_survives_moved_lines_and_other_counts_and_still_catches_a_new_problem(run):
    before = saved("before.json", orders(), orders(name="GET /basket"))
    assert run("check", before, "--update-baseline")[0] == 0
    written = Path("tabmate-baseline.json").read_text()

    moved = saved("moved.json", orders(25, line=80, ms=3, name="GET /basket"), orders(60, line=80))
    assert run("check", moved)[0] == 0
    run("check", moved, "--update-baseline")
    assert Path("tabmate-baseline.json").read_text() == written
    assert run("check", saved("worse.json", orders(name="GET /invoices")))[0] == 1


@pytest.mark.parametrize(
    "slow",
    [request(3000, query("SELECT * FROM orders", 1, 2900)), request(2000), orders(6, ms=30)],
    ids=["slow query", "slow code", "short loop"],
)
def test_what_a_slow_machine_alone_would_show_fails_only_when_asked(run, slow):
    code, printed = run("check", saved("slow.json", slow))
    assert code == 0
    assert "depends on the machine's speed" in printed
    assert run("check", "slow.json", "--timed")[0] == 1


def test_check_and_analyze_take_the_agent_folders_thresholds_and_no_other_setting(run):
    run("init", "agent")
    manifest = json.loads(Path("agent/manifest.json").read_text())
    manifest["tabmate"] = {"thresholds": {"nPlusOneCount": 50}}
    Path("agent/manifest.json").write_text(json.dumps(manifest))
    Path(".env").write_text("AGENT_DIR=agent\nREDIS_URL=the app's own\nMAX_TOKENS=many\n")

    assert run("check", saved("forty.json", orders(40)))[0] == 0
    assert "n_plus_one" not in run("analyze", "forty.json")[1]
    assert run("check", saved("sixty.json", orders(60)))[0] == 1


def test_text_from_a_trace_stays_text_in_markdown(run):
    _, printed = run("check", saved("bad.json", orders(name="GET /![x](y)<b>")), "--format", "markdown")
    assert "### N+1 in GET /!\\[x\\](y)\\<b>" in printed


def test_sarif_points_at_the_line_from_the_repositorys_root(run, monkeypatch, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "backend").mkdir()
    monkeypatch.chdir(tmp_path / "backend")
    _, printed = run("check", saved("bad.json", orders()), "--format", "sarif")
    [result] = json.loads(printed)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "backend/shop/my%20views.py"},
        "region": {"startLine": 12},
    }


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ((), "Give trace files"),
        (("absent.json",), "absent.json: No such file"),
        (("sh", "tests"), "sh is a command, so put -- before it"),
        (("empty.json",), "empty.json: This is empty"),
        (("good.json", "--baseline", "good.json"), "good.json is not a baseline"),
        (("--", "no-such-command"), "no-such-command was not found"),
    ],
)
def test_what_cannot_be_judged_exits_with_2_and_one_line(run, arguments, reason):
    saved("good.json", healthy())
    Path("empty.json").touch()
    code, printed = run("check", *arguments)
    assert (code, printed.count("\n")) == (2, 1)
    assert reason in printed


@pytest.mark.parametrize(("script", "reason"), [("exit 3", "sh exited with 3"), ("true", "No spans came")])
def test_a_command_that_fails_or_sends_nothing_exits_with_2_and_writes_no_baseline(script, reason):
    result = run_tabmate("check", "--update-baseline", "--", "sh", "-c", script)
    assert (result.returncode, Path("tabmate-baseline.json").exists()) == (2, False)
    assert reason in result.stderr


def test_an_app_in_any_language_can_send_to_the_private_receiver_and_its_output_stays_out_of_the_json():
    saved("bad.json", orders())
    post = 'echo noise; curl -s --noproxy "*" --json @bad.json "$OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"'
    result = run_tabmate("check", "--format", "json", "--", "sh", "-c", post)
    assert (result.returncode, json.loads(result.stdout)["problems"][0]["kind"]) == (1, "n_plus_one")


def test_a_run_in_which_no_call_was_traced_passes_and_says_that_it_could_see_no_loop():
    saved("bare.json", request(20))
    post = 'curl -s --noproxy "*" --json @bare.json "$OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"'
    result = run_tabmate("check", "--", "sh", "-c", post)
    assert result.returncode == 0
    assert "No query or outgoing call was traced" in result.stderr


def test_a_tests_own_queries_and_its_loop_of_requests_do_not_count():
    calls = [fetch(f"http://app/orders/{n}", 100 + n * 10, 9, request(8, start=100 + n * 10)) for n in range(20)]
    spans = read(encode(otlp(flatten(span("test_orders", 0, 400, *loop(40, ms=1), *calls))))).spans
    kept = within_requests(spans)
    assert [one.kind for one in kept] == ["server"] * 20
    assert len({one.trace_id for one in kept}) == 20
