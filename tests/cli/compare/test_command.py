import asyncio
import gzip
import json
from pathlib import Path

import pytest

from tests.support.trace_builders import encode, entry, flatten, har, jaeger, loop, otlp, query, request


@pytest.fixture
def run(tabmate):
    return lambda *arguments: asyncio.run(tabmate("compare", *arguments))


@pytest.fixture
def compared(run):
    def as_json(before, after):
        code, printed = run(before, after, "--json")
        assert code == 0, printed
        return json.loads(printed)

    return as_json


def saved(name, roots):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(b"\n".join(encode(otlp(flatten(root), f"{n:032x}")) for n, root in enumerate(roots, 1)))
    return name


def orders(queries, name="GET /orders"):
    calls = loop(queries, ms=2)
    for call in calls:
        call.tags |= {"code.file.path": "shop/views.py", "code.line.number": "12", "code.function.name": "orders"}
    return request(queries * 2 + 10, *calls, name=name)


@pytest.fixture
def healthy():
    return saved("healthy.json", [orders(1) for _ in range(10)])


@pytest.fixture
def looping():
    return saved("looping.json", [orders(40) for _ in range(10)])


def test_the_text_gives_the_suspect_its_line_the_route_and_the_new_problem(run, healthy, looping):
    code, printed = run(healthy, looping)
    said = " ".join(printed.split())
    assert code == 0
    assert "1. shop +78 ms SELECT * FROM items WHERE order_id = ?" in said
    assert "It runs 40 times in each, and ran once. At shop/views.py:12 in orders" in said
    assert "GET /orders shop 10 → 10 0 → 0 12 → 90 12 → 90" in said
    assert "New problems - N+1 in GET /orders: 10 requests" in said


def test_a_problem_is_new_one_way_and_gone_the_other_with_the_id_that_check_gives(compared, tabmate, healthy, looping):
    worse, better, same = compared(healthy, looping), compared(looping, healthy), compared(looping, looping)
    [checked] = json.loads(asyncio.run(tabmate("check", looping, "--format", "json"))[1])["problems"]
    assert list(worse) == ["suspects", "routes", "gone", "new"]
    assert [(one["service"], one["added_ms"]) for one in worse["suspects"]] == [("shop", 78)]
    assert ([one["id"] for one in worse["new"]], worse["gone"]) == ([checked["id"]], [])
    assert ([one["id"] for one in better["gone"]], better["new"], better["suspects"]) == ([checked["id"]], [], [])
    assert same["suspects"] == same["gone"] == same["new"] == []


def test_routes_have_their_median_and_p95_and_the_most_slowed_comes_first(compared):
    before = [request(ms) for ms in range(1, 21)] + [request(5, name="GET /cart"), request(5, name="GET /old")]
    after = [request(ms) for ms in range(2, 22)] + [request(50, name="GET /cart", error="no stock")]
    routes = compared(saved("before.json", before), saved("after.json", after))["routes"]
    assert [(one["route"], one["after"]) for one in routes] == [
        ("GET /cart", {"count": 1, "errors": 1, "p50_ms": 50, "p95_ms": 50}),
        ("GET /orders", {"count": 20, "errors": 0, "p50_ms": 11, "p95_ms": 20}),
        ("GET /old", None),
    ]


def test_one_slow_request_among_many_is_no_new_problem(compared):
    def recording(slow):
        return [request(ms + 5, query("SELECT 1 FROM stock", 1, ms)) for ms in [2000] * slow + [5] * (20 - slow)]

    quick = saved("quick.json", recording(0))
    assert compared(quick, saved("once.json", recording(1)))["new"] == []
    assert [one["kind"] for one in compared(quick, saved("often.json", recording(10)))["new"]] == ["slow_query"]


def test_a_problem_whose_route_did_not_run_again_says_so(run, looping):
    _, printed = run(looping, saved("other.json", [orders(1, name="GET /cart")]))
    assert "no route in common" in printed
    assert "N+1 in GET /orders: 10 requests, but its route did not run again" in printed


def test_a_folder_is_read_whole_whatever_the_formats_and_other_files(run, healthy):
    spans = flatten(orders(40))
    Path("after/more").mkdir(parents=True)
    Path("after/first half.JSON").write_bytes(encode(otlp(spans[:20])))
    Path("after/more/second.json.gz").write_bytes(gzip.compress(encode(jaeger(spans[20:]))))
    Path("after/labels.json").write_text('{"release": 2}')
    Path("after/._first half.json").write_bytes(b"\0\5\26\7")
    Path("after/notes.md").write_text("# Notes")
    code, printed = run(healthy, "after")
    assert code == 0
    assert "Left out after/labels.json. This is JSON, but not a trace" in printed
    assert "Ran 40 times" in printed


def test_each_browser_recording_in_a_folder_is_a_request_of_its_own(compared):
    Path("loads").mkdir()
    for number in range(3):
        Path(f"loads/{number}.har").write_bytes(encode(har(entry("https://shop.test/", number * 9000, 40))))
    [route] = compared("loads", "loads")["routes"]
    assert (route["before"]["count"], route["before"]["p95_ms"]) == (3, 40)


@pytest.mark.parametrize(
    ("after", "message"),
    [
        ("missing.json", "missing.json: No such file or directory."),
        ("cut/traces.json", "cut/traces.json: The JSON is cut off"),
        ("cut", "cut/traces.json: The JSON is cut off"),
        ("empty", "empty: This folder holds no traces"),
    ],
)
def test_a_recording_that_cannot_be_read_is_named(run, healthy, after, message):
    Path("empty").mkdir()
    saved("cut/whole.json", [orders(1)])
    Path("cut/traces.json").write_bytes(Path(healthy).read_bytes()[:300])
    code, printed = run(healthy, after)
    assert code == 1
    assert printed.startswith(f"tabmate: {message}")


def test_text_from_a_trace_is_not_markup_and_cannot_drive_the_terminal(run):
    def recording(ms):
        return [request(ms, name="GET /[bold]x[/nope]\x1b[2J", service="[red]\x1b[1m") for _ in range(10)]

    _, printed = run(saved("before.json", recording(10)), saved("after.json", recording(900)))
    assert "[bold]x[/nope]" in printed
    assert "\x1b" not in printed


def test_runs_that_ended_otherwise_are_neither_suspects_nor_fixes(run, compared, looping):
    refused = saved("refused.json", [request(2, tags={"http.status_code": "403"}) for _ in range(10)])
    after = compared(looping, refused)
    assert "refused with status 403" in after["routes"][0]["other_work"] == after["gone"][0]["other_work"]
    assert compared(refused, looping)["suspects"] == []
    assert "did not do the same work" in run(looping, refused)[1]
