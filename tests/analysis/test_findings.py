from itertools import accumulate

import pytest

from tabmate.analysis.thresholds import Thresholds
from tests.support.trace_builders import (
    analysed,
    entry,
    fetch,
    flatten,
    har,
    kinds,
    loop,
    otlp,
    query,
    report_on,
    request,
    span,
)


def only(trace, kind):
    [finding] = [finding for finding in trace.findings if finding.kind == kind]
    return finding


def page(*entries):
    return report_on(har(*entries)).traces[0]


def test_a_healthy_fast_request_has_no_findings():
    trace = analysed(request(40, query("SELECT 1", 1, 1), query("SELECT 1", 2, 1), query("SELECT * FROM t", 5, 30)))
    assert (trace.findings, trace.caveats) == ([], [])


def test_a_loop_of_queries_is_one_finding_with_its_figures():
    trace = analysed(request(600, *loop(48)))
    [finding] = trace.findings
    assert (finding.kind, finding.subject) == ("n_plus_one", "SELECT * FROM items WHERE order_id = ?")
    assert (finding.count, finding.total_ms, finding.saving_ms) == (48, 480, 470)
    assert finding.detail == "Ran 48 times, one after another: 480 ms in all, 80% of the request."
    assert finding.spans == list(range(1, 49))


@pytest.mark.parametrize(("count", "ms", "found"), [(5, 10, True), (4, 20, False), (5, 9.9, False)])
def test_a_loop_needs_five_calls_and_fifty_milliseconds(count, ms, found):
    assert ("n_plus_one" in kinds(analysed(request(90, *loop(count, ms))))) == found


def test_thresholds_can_be_overridden():
    assert kinds(analysed(request(90, *loop(3, 5)), thresholds=Thresholds(nPlusOneCount=3, nPlusOneMs=10))) == [
        "n_plus_one"
    ]


@pytest.mark.parametrize(
    "timing",
    [lambda n: (5, 30), lambda n: (5 + n, 30), lambda n: (5 + n // 3 * 10, 10), lambda n: (5, 0.9)],
    ids=["at once", "staggered", "three at a time", "tiny and at once"],
)
def test_a_few_requests_at_once_are_a_fan_out_and_many_are_a_loop(timing):
    def findings(count):
        return analysed(request(90, *(fetch(f"http://a/{n}", *timing(n)) for n in range(count)))).findings

    assert findings(10) == []
    [loop_of_many] = findings(21)
    assert (loop_of_many.kind, loop_of_many.count) == ("n_plus_one", 21)
    assert loop_of_many.detail.startswith("Ran 21 times, at once")


def test_a_loop_is_found_though_rounded_starts_make_its_calls_overlap():
    calls = [query(f"SELECT {n}", int(n * 1.4), 1.3) for n in range(60)]
    assert only(analysed(request(90, *calls)), "n_plus_one").count == 60


def test_two_statements_that_take_turns_are_one_loop():
    calls = [query(f"SELECT * FROM {'ab'[n % 2]} WHERE id IN ({'1, ' * n}1)", n * 10, 10) for n in range(13)]
    assert [finding.count for finding in analysed(request(140, *calls)).findings] == [13]


def test_a_loop_is_found_when_each_call_has_a_span_around_it():
    wrapped = [span("Repository.find", call.start, call.ms, call) for call in loop(12)]
    assert only(analysed(request(140, *wrapped)), "n_plus_one").count == 12


def test_loops_in_handlers_that_run_side_by_side_are_found():
    assert only(analysed(request(90, *(span("resolve", 0, 80, *loop(6)) for _ in range(3)))), "n_plus_one").count == 18


def test_a_loop_of_requests_is_blamed_on_the_caller_and_not_on_each_query_that_it_causes():
    def call(n):
        served = request(18, query(f"SELECT {n}", n * 20 + 2, 15, service="api"), start=n * 20 + 1, service="api")
        return fetch(f"http://api/v2/users/{n}?full=1", n * 20, 20, served)

    [finding] = analysed(request(210, *map(call, range(10)))).findings
    assert (finding.kind, finding.subject) == ("n_plus_one", "GET http://api/v2/users/{id}")


@pytest.mark.parametrize(
    ("first", "second", "found"),
    [
        (query("SELECT * FROM t WHERE id = 7", 0, 20), query("SELECT * FROM t WHERE id = 7", 50, 20), True),
        (query("SELECT * FROM t WHERE id = 7", 0, 20), query("SELECT * FROM t WHERE id = 8", 50, 20), False),
        (query("SELECT * FROM t WHERE id = $1", 0, 20), query("SELECT * FROM t WHERE id = $1", 50, 20), False),
        (query("COMMIT", 0, 20), query("COMMIT", 50, 20), False),
        (fetch("http://a/b?c=1", 0, 20), fetch("http://a/b?c=1", 50, 20), True),
        (fetch("http://a/b?c=1", 0, 20), fetch("http://a/b?c=2", 50, 20), False),
        (fetch("http://a/b", 0, 20, method="POST"), fetch("http://a/b", 50, 20, method="POST"), False),
        (fetch("http://a/b", 0, 20, error="reset"), fetch("http://a/b", 50, 20), False),
    ],
)
def test_a_duplicate_is_a_read_that_is_known_to_be_the_very_same(first, second, found):
    assert ("duplicate_call" in kinds(analysed(request(80, first, second)))) == found


def test_a_query_is_slow_by_the_clock_or_by_its_share_and_is_not_also_a_bottleneck():
    assert kinds(analysed(request(250, query("SELECT a", 10, 200)))) == ["slow_query"]
    assert only(analysed(request(9000, query("SELECT a", 10, 1000))), "slow_query").total_ms == 1000
    assert kinds(analysed(request(9000, query("SELECT a", 10, 999)))) == ["bottleneck"]


def test_calls_in_a_row_would_save_all_but_the_longest():
    calls = fetch("http://a/tax", 0, 150), fetch("http://a/stock", 151, 200), fetch("http://a/ship", 352, 150)
    [finding] = analysed(request(510, *calls)).findings
    assert (finding.kind, finding.count, finding.total_ms, finding.saving_ms) == ("serial_calls", 3, 500, 300)


@pytest.mark.parametrize(
    ("ms", "calls"),
    [
        (300, [fetch("http://a/a", 0, 99), fetch("http://a/b", 100, 150)]),
        (5000, [fetch("http://a/a", 0, 150), fetch("http://a/b", 150, 150)]),
        (200, [fetch("http://a/a", 0, 150), fetch("http://a/b", 5, 150)]),
        (900, [fetch("http://a/a", 0, 150), fetch("http://a/b", 700, 150)]),
        (310, [query("INSERT INTO t VALUES (1)", 0, 150), query("COMMIT", 150, 150)]),
    ],
    ids=["saves too little", "too small a share", "already together", "far apart", "writes"],
)
def test_other_calls_are_not_called_serial(ms, calls):
    assert "serial_calls" not in kinds(analysed(request(ms, *calls)))


def test_a_bottleneck_says_when_it_is_time_between_children():
    gap = only(analysed(request(500, span("a", 0, 50), span("b", 450, 50))), "bottleneck")
    assert (gap.subject, gap.total_ms) == ("GET /orders", 400)
    assert "uninstrumented" in gap.detail
    leaf = only(analysed(request(500, span("render", 10, 480))), "bottleneck")
    assert (leaf.subject, "uninstrumented" in leaf.detail) == ("render", False)


def test_findings_rank_by_what_the_request_would_gain_and_not_by_their_size():
    beside = span("in the background", 0, 1500, query("SELECT slow", 0, 1500))
    trace = analysed(request(2000, beside, span("work", 0, 2000, *loop(20, 70))))
    assert [(finding.kind, finding.saving_ms) for finding in trace.findings][::2] == [
        ("n_plus_one", 1330),
        ("slow_query", 0),
    ]


def test_a_chain_of_failures_is_told_once_at_its_deepest_span_and_comes_first():
    charge = span("charge", 400, 10, span("connect", 401, 5, error=""), error="Card service is down")
    trace = analysed(request(420, *loop(30), charge, error="Internal Server Error"))
    assert (kinds(trace), trace.error_count) == (["error", "n_plus_one"], 3)
    assert trace.findings[0].subject == "connect"
    assert trace.findings[0].detail == "Failed after 5 ms, and the request failed with it: Card service is down."


def test_an_http_500_that_nobody_flagged_is_a_finding_but_not_counted():
    trace = analysed(request(20, tags={"http.status_code": 503}))
    assert (only(trace, "error").detail, trace.error_count) == ("Failed after 20 ms: HTTP 503.", 0)


def after_quick_runs(*steps):
    """The trace of a request with steps that take these times, after three quick ones to its route."""

    def run(number, name, *times):
        starts = accumulate(times, initial=number * 1000)
        spans = [span(f"step {'abc'[n]}", start, ms) for n, (start, ms) in enumerate(zip(starts, times, strict=False))]
        return otlp(flatten(request(sum(times) + 10, *spans, name=name, start=number * 1000)), f"{number + 1:032x}")

    runs = [("GET /orders/1", 40), ("GET /orders/2", 50), ("GET /orders/3", 60), ("GET /other", 290, 290, 290)]
    other, slow, *_ = report_on(
        {"traces": [run(n, *one) for n, one in enumerate([*runs, ("GET /orders/4", *steps)])]}
    ).traces
    assert kinds(other) == []
    return slow


def test_a_regression_is_against_earlier_requests_to_the_same_route_and_says_what_grew():
    assert only(after_quick_runs(220, 180), "regression").detail == (
        "Took 410 ms, against a median of 60 ms in 3 earlier requests. What grew: step b by 180 ms; step a by 170 ms."
    )


def test_a_request_whose_cause_is_found_is_not_also_slower_than_before():
    assert kinds(after_quick_runs(400)) == ["bottleneck"]


def test_a_slow_response_names_the_phase():
    [finding] = page(entry("http://a/report", 0, 2000)).findings
    assert (finding.kind, finding.detail) == ("slow_response", "Took 2.0 s, 1.5 s of it waiting for the server.")
    assert "slow_response" not in kinds(page(entry("ws://a/live", 0, 9000, status=101)))


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ({"size": 3_000_000, "mime": "image/png"}, ["large_payload"]),
        ({"size": 300_000}, ["uncompressed"]),
        ({"size": 3_000_000, "headers": {"Content-Encoding": "br"}, "bodySize": 200_000}, []),
        ({"size": 3_000_000, "_transferSize": 0}, []),
        ({"size": 3_000_000, "status": 304}, []),
    ],
)
def test_a_payload_is_judged_by_what_was_sent(response, expected):
    assert kinds(page(entry("http://a/b", 0, 50, **response))) == expected


def test_two_redirects_make_a_chain_and_one_does_not():
    first = entry("http://a/", 0, 20, status=301, redirectURL="https://a/")
    second = entry("https://a/", 20, 20, status=302, headers={"Location": "/en?x=1"})
    last = entry("https://a/en?x=1", 40, 20)
    finding = only(page(first, second, last), "redirect_chain")
    assert (finding.subject, finding.count, finding.saving_ms) == ("GET http://a/", 2, 40)
    assert kinds(page(second, last)) == []


def test_a_pages_loop_of_api_calls_is_found_but_not_its_images_or_its_polling():
    assert kinds(page(*(entry(f"http://a/api/items/{n}", n * 21, 20) for n in range(8)))) == ["n_plus_one"]
    assert kinds(page(*(entry(f"http://a/{n}.png", n * 21, 20, mime="image/png") for n in range(8)))) == []
    assert kinds(page(*(entry(f"http://a/news?since={n}", n * 5000, 20) for n in range(8)))) == []
