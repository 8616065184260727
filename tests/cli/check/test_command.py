import asyncio
import json
import sys
from pathlib import Path

import pytest

from tabmate.analysis.check.requests import within_requests
from tabmate.analysis.check.verdict import judge
from tabmate.analysis.formats import read
from tabmate.analysis.formats.page_report import PageReport
from tabmate.analysis.thresholds import Thresholds
from tabmate.problems.items import CheckedProblem
from tabmate_cli.check.output import Result, as_sarif
from tests.support.page_reports import action, frame, thrown
from tests.support.trace_builders import encode, fetch, flatten, logs, loop, otlp, query, request, span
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


def with_more_in_its_loop(*statements, rows=30):
    page = orders(rows, ms=20)
    for one in page.children:
        one.ms = 1
    added = [query(f"{text} = {n}", 7 + row * 20 + n, 1) for row in range(rows) for n, text in enumerate(statements)]
    page.children += tuple(added)
    return page


def test_a_loop_in_the_baseline_fails_once_it_gains_queries_but_not_for_more_rows_or_columns(run):
    tags, prices = "SELECT name FROM tags WHERE item_id", "SELECT * FROM prices WHERE item_id"
    run("check", saved("before.json", with_more_in_its_loop(tags)), "--update-baseline")
    wider = with_more_in_its_loop(tags.replace("name", "name, colour"), rows=90)
    assert run("check", saved("wider.json", wider, with_more_in_its_loop()))[0] == 0

    code, printed = run("check", saved("grown.json", with_more_in_its_loop(tags, *[prices] * 10)))
    assert code == 1
    assert "It makes 3 different calls, and the baseline accepts 2." in printed

    code, printed = run("check", saved("swapped.json", with_more_in_its_loop(*[prices] * 10)))
    assert (code, "It queries prices" in printed) == (1, True)

    nested = saved("nested.json", with_more_in_its_loop(*[tags] * 10))
    assert [run("check", nested, *more)[0] for more in ([], ["--update-baseline"], [])] == [1, 0, 0]


def test_a_copy_of_an_accepted_loop_in_the_same_function_fails(run):
    run("check", saved("before.json", orders()), "--update-baseline")
    page, copy = orders(), orders(line=30).children
    for one in copy:
        one.start += 100
    assert run("check", saved("twice.json", request(200, *page.children, *copy)))[0] == 1


def test_a_file_whose_calls_have_lost_their_request_is_not_passed(run):
    Path("lost.json").write_bytes(encode(otlp(flatten(healthy())[1:])))
    assert run("check", "lost.json")[0] == 2


def test_an_entry_of_version_1_accepts_its_loop_at_any_size_and_one_problem_in_its_place(run):
    run("check", saved("before.json", orders()), "--update-baseline")
    [entry] = json.loads(Path("tabmate-baseline.json").read_text())["problems"]
    del entry["calls_in_loop"], entry["tables_in_loop"]
    grown = saved("grown.json", with_more_in_its_loop("SELECT * FROM tags WHERE item_id"))
    for id in (entry["id"], "an earlier id"):
        Path("tabmate-baseline.json").write_text(json.dumps({"version": 1, "problems": [entry | {"id": id}]}))
        assert run("check", grown)[0] == 0
        assert run("check", saved("other.json", orders(name="GET /invoices")))[0] == 1


def test_a_problem_past_the_findings_that_a_report_keeps_still_fails(run):
    def loops(count):
        calls = [
            query(f"SELECT * FROM t{n} WHERE id = {row}", n * 20 + row, 1) for n in range(count) for row in range(12)
        ]
        return saved("loops.json", request(1000, *calls))

    run("check", loops(30), "--update-baseline")
    assert [run("check", loops(count))[0] for count in (30, 31)] == [0, 1]


def test_a_503_on_purpose_never_fails_and_a_500_does(run):
    def answer(status):
        return saved("answer.json", request(20, tags={"http.status_code": status}, error=""))

    code, printed = run("check", answer("503"), "--timed")
    assert (code, "[on purpose]" in printed) == (0, True)
    assert run("check", answer("500"))[0] == 1


@pytest.mark.parametrize("format", ["text", "json", "markdown", "sarif"])
def test_the_tests_that_showed_a_problem_are_named(run, format):
    pages = [orders(), healthy()]
    for page, name in zip(pages, ("testList", "testEmpty"), strict=True):
        page.tags["test.case.name"] = f"shop.Orders.{name}"
    _, printed = run("check", saved("bad.json", *pages), "--format", format)
    assert ("shop.Orders.testList" in printed, "testEmpty" in printed) == (True, False)


def test_sarif_puts_a_problem_with_no_line_on_a_file_that_exists(run):
    def uri(*options):
        _, printed = run("check", saved("bad.json", request(420, *loop(40))), "--format", "sarif", *options)
        [result] = json.loads(printed)["runs"][0]["results"]
        return result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]

    assert uri() == "bad.json"
    run("check", saved("good.json", healthy()), "--update-baseline", "--baseline", "ci/accepted.json")
    assert uri("--baseline", "ci/accepted.json") == "ci/accepted.json"


def test_sarif_puts_a_script_that_is_known_only_by_its_address_on_a_file_that_exists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("README.md").write_text("-")
    errors = [thrown(frame("total", 41, file=file)) for file in ("cart.js", "/assets/index.js")]
    pages = [(PageReport(tabmate_page=1, action=action(errors=errors)), "")]
    problems = list(map(CheckedProblem.judged, judge([], Thresholds(), fail_on_timed=False, pages=pages)))

    results = json.loads(as_sarif(Result(problems, 1, []), []))["runs"][0]["results"]

    said = {one["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]: one["message"] for one in results}
    assert said.keys() == {"README.md", "cart.js"}
    assert "At /assets/index.js:41 in total" in said["README.md"]["text"]


def lose_spans():
    """Writes an export for each way to lose spans."""
    dropped = {"attributes": [{"key": "tabmate.dropped_spans", "value": {"intValue": "7"}}]}
    Path("dropped.json").write_bytes(encode({"resourceSpans": [{"resource": dropped, "scopeSpans": []}]}))
    Path("damaged.json").write_text('{"resourceSpans": [{')
    Path("orphans.json").write_bytes(encode(otlp(flatten(orders())[1:], "a" * 32)))
    cut = otlp(flatten(healthy()), "b" * 32)
    cut["resourceSpans"][0]["scopeSpans"][0]["spans"][1]["droppedAttributesCount"] = 1
    Path("cut.json").write_bytes(encode(cut))


def posting(*files):
    url = '"$OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"'
    return "; ".join(f'curl -s --noproxy "*" --json @{file} {url}' for file in files)


def test_a_run_that_lost_spans_and_found_nothing_exits_with_2_and_says_how():
    lose_spans()
    script = posting(saved("good.json", healthy()), "dropped.json", "damaged.json", "orphans.json", "cut.json")
    result = run_tabmate("check", "--", "sh", "-c", script)
    assert (result.returncode, "No new problems" in result.stdout) == (2, False)
    for reason in ("At least 7 spans", "1 export of spans could not be read", "40 calls came without", "tracer cut"):
        assert reason in result.stderr


def test_lost_spans_hide_no_new_problem_and_make_no_baseline(run):
    lose_spans()
    for name, page in (("good.json", healthy()), ("bad.json", orders())):
        Path(name).write_bytes(b"\n".join(Path(part).read_bytes() for part in (saved(name, page), "dropped.json")))
    assert [run("check", name)[0] for name in ("good.json", "bad.json")] == [2, 1]
    assert (run("check", "bad.json", "--update-baseline")[0], Path("tabmate-baseline.json").exists()) == (2, False)


def test_fix_refuses_a_run_that_lost_spans():
    lose_spans()
    result = run_tabmate("fix", "--", "sh", "-c", posting(saved("good.json", healthy()), "dropped.json"))
    assert (result.returncode, "At least 7 spans" in result.stderr) == (2, True)


def test_what_was_found_is_listed_though_a_test_failed():
    result = run_tabmate(
        "check", "--format", "json", "--", "sh", "-c", posting(saved("bad.json", orders())) + "; exit 1"
    )
    printed = json.loads(result.stdout)
    assert (result.returncode, printed["problems"][0]["kind"]) == (2, "n_plus_one")
    assert "sh exited with 1" in printed["incomplete"][0]


@pytest.mark.parametrize("arguments", [("check", "good.json"), ("fix", "--", "true")])
def test_a_crash_is_not_taken_for_a_new_problem(run, monkeypatch, arguments):
    monkeypatch.setattr("tabmate_cli.trace_files.folder_thresholds", lambda: 1 / 0)
    code, printed = run(*arguments)
    assert (code, "ZeroDivisionError" in printed) == (2, True)


def test_a_command_may_send_logs_and_metrics_and_a_span_that_went_unread_is_owned_up_to():
    spans = flatten(request(20, error=""))
    export = otlp(spans)
    export["resourceSpans"] += otlp(spans, "0" * 32)["resourceSpans"]
    sent = {"logs": logs((spans[0].id, 17, {"exception.type": "NoCoupon"})), "metrics": {}, "traces": export}
    Path("app.py").write_text(
        "import json, os, urllib.request as web\n"
        f"for signal, body in {sent!r}.items():\n"
        "    web.urlopen(os.environ['OTEL_EXPORTER_OTLP_ENDPOINT'] + '/v1/' + signal, json.dumps(body).encode())"
    )
    result = run_tabmate("check", "--", "sh", "-c", f"{sys.executable} -I app.py")
    printed = result.stdout + result.stderr
    assert (result.returncode != 0, "NoCoupon" in printed, "1 span went unread" in printed) == (True, True, True)
