"""Causes and silences that the recordings do not show, or show on one side of a limit only."""

import pytest

from tabmate.analysis.thresholds import Thresholds
from tests.support.trace_builders import analysed, fetch, flatten, kinds, loop, otlp, query, report_on, request, span

OK, FAILED = {"http.status_code": 200}, {"http.status_code": 500}


def answered(url, start, ms, status):
    call = fetch(url, start, ms, error="" if status >= 400 else None)
    call.tags["http.status_code"] = status
    return call


def task(start, ms, *children):
    handling = span("process", start, ms, *children, kind="consumer", service="worker")
    return span("publish", 1, 2, handling, kind="producer")


@pytest.mark.parametrize(("count", "found"), [(11, []), (12, ["n_plus_one"])])
def test_a_long_loop_is_found_however_fast_its_calls_are(count, found):
    assert kinds(analysed(request(10, *loop(count, ms=0.05)))) == found


@pytest.mark.parametrize(("name", "default"), Thresholds().model_dump(by_alias=True).items())
def test_writing_out_a_default_changes_nothing(name, default):
    for trace in (request(90, *loop(40, ms=1)), request(200), request(500)):
        assert kinds(analysed(trace, thresholds=Thresholds(**{name: default}))) == kinds(analysed(trace))


def test_each_rule_has_a_threshold_of_its_own():
    quick_loop = request(90, *loop(40, ms=1))
    assert kinds(analysed(quick_loop, thresholds=Thresholds(longLoopCount=41))) == []
    assert kinds(analysed(quick_loop, thresholds=Thresholds(nPlusOneCount=41))) == []
    assert kinds(analysed(request(200))) == []
    assert kinds(analysed(request(200), thresholds=Thresholds(bottleneckMs=150))) == ["bottleneck"]


def test_what_djangos_debug_mode_runs_beside_each_query_is_no_loop():
    calls = [query(text, n, 0.1) for n in range(30) for text in (f"SELECT a FROM t{n}", "SELECT QUOTE(?)")]
    assert kinds(analysed(request(40, *calls))) == []


def test_loops_that_follow_each_other_are_two_findings():
    second = [query(f"SELECT * FROM tags WHERE id = {n}", 50 + n, 1) for n in range(20)]
    assert [finding.count for finding in analysed(request(80, *loop(30, ms=1), *second)).findings] == [30, 20]


def test_preparing_a_statement_and_reading_its_rows_are_not_counted_as_calls():
    tags = {"db.system": "mysql", "db.statement": "SELECT a FROM t WHERE id = ?"}
    steps = ("sql.conn.prepare", "sql.stmt.query", "sql.rows")
    calls = [span(steps[n % 3], n, 0.9, kind="client", tags=tags) for n in range(60)]
    assert [finding.count for finding in analysed(request(70, *calls)).findings] == [20]


def test_a_read_after_a_write_is_no_duplicate():
    calls = query("SELECT * FROM t", 0, 20), query("DELETE FROM t", 25, 1), query("SELECT * FROM t", 30, 20)
    assert kinds(analysed(request(60, *calls))) == []


def test_addresses_whose_values_were_redacted_are_not_known_to_be_the_same():
    assert kinds(analysed(request(60, *(fetch("http://a/b?id=Redacted", start, 20) for start in (0, 30))))) == []


@pytest.mark.parametrize(("pause", "found"), [(50, []), (900, ["retries"])])
def test_one_retry_that_worked_is_a_finding_only_if_it_was_costly(pause, found):
    tries = answered("http://a/b", 0, 5, 503), answered("http://a/b", pause, 5, 200)
    assert kinds(analysed(request(pause + 10, *tries, tags=OK))) == found


def test_tries_that_never_succeed_are_one_finding():
    tries = [answered("http://a/b", start, 5, 503) for start in (0, 100, 300, 700, 1500)]
    [finding] = analysed(request(1510, *tries, error="gave up", tags=FAILED)).findings
    assert (finding.kind, finding.count, finding.saving_ms) == ("retries", 5, 1510)


def test_a_failure_that_was_handled_is_not_blamed_for_a_later_one():
    calls = answered("http://a/avatar", 0, 5, 404), query("SELECT a FROM t", 6, 1)
    [finding] = analysed(request(10, *calls, error="KeyError: 'price'", tags=FAILED)).findings
    assert (finding.subject, finding.detail) == ("GET /orders", "Failed after 10 ms: KeyError: 'price'.")


def test_a_slow_404_is_slow_and_no_error():
    handler = span("handler", 1, 590, error="NotFoundException")
    assert kinds(analysed(request(600, handler, tags={"http.status_code": 404}))) == ["bottleneck"]


def test_a_timeout_with_a_fallback_is_still_told():
    assert kinds(analysed(request(820, fetch("http://a/b", 5, 800, error="ReadTimeout"), tags=OK))) == ["timeout"]


def test_a_timeout_is_laid_on_the_call_that_was_cancelled_though_it_recorded_nothing():
    [finding] = analysed(request(820, fetch("http://a/b", 5, 800), error="TimeoutError", tags=FAILED)).findings
    assert (finding.kind, finding.subject) == ("timeout", "GET http://a/b")


def test_a_pool_that_times_out_is_a_wait_for_the_pool():
    waiting = span("HikariDataSource.getConnection", 1, 3000, error="request timed out after 3000ms")
    assert kinds(analysed(request(3010, waiting, error="", tags=FAILED))) == ["pool_wait"]


def test_a_queue_matters_only_when_the_request_waits_for_the_task():
    assert kinds(analysed(request(1000, task(950, 40)))) == ["queue_wait"]
    assert kinds(analysed(request(10, task(950, 2000, query("SELECT slow", 960, 1900, service="worker"))))) == []


def test_asking_for_a_tasks_result_until_it_is_there_is_no_loop():
    polls = [query("SELECT state FROM jobs WHERE id = ?", 5 + n * 20, 1) for n in range(50)]
    assert kinds(analysed(request(1000, task(950, 30), *polls))) == ["queue_wait"]


def test_a_task_that_fails_is_told_though_nobody_waited():
    sent = task(50, 10)
    sent.children[0].error = "ZeroDivisionError"
    assert kinds(analysed(request(10, sent, tags=OK))) == ["error"]


def test_listening_for_the_clients_leaving_does_not_hide_a_slow_query():
    listening = span("GET /orders http receive", 1, 598)
    [finding] = analysed(request(600, listening, query("SELECT slow", 2, 590))).findings
    assert (finding.kind, finding.saving_ms) == ("slow_query", 590)


@pytest.mark.parametrize(
    "tags", [{"http.status_code": 101}, {"http.response.header.content-type": "text/event-stream"}]
)
def test_a_stream_is_no_bottleneck(tags):
    assert kinds(analysed(request(9000, tags=tags))) == []


def test_slivers_between_many_calls_count_only_when_they_add_up_to_a_lot():
    def page(count):
        return request(count * 20, *(query(f"SELECT a FROM t{n}", n * 20, 1) for n in range(count)))

    assert (kinds(analysed(page(25))), kinds(analysed(page(70)))) == ([], ["bottleneck"])


@pytest.mark.parametrize(
    ("route", "name"),
    [
        *((route, "GET /blog/tea") for route in (r"^((?:[\w\-]+/)*)$", "/*", "/**", "/{*path}", "/{rest:path}")),
        *((route, "GET /blog/tea") for route in ("/<path:page>", "/[[...slug]]", "/blog/:rest*", "(.*)", "{**slug}")),
        *((route, f"GET {route}") for route in ("/blog/{slug}", r"^blog/(?P<slug>[^/]*)$", "<path:id>/change/")),
    ],
)
def test_a_request_to_a_catch_all_route_is_named_by_its_path(route, name):
    tags = {"http.method": "GET", "http.route": route, "http.url": "http://shop:81/blog/tea?page=2"}
    assert analysed(request(5, name=f"GET {route}", tags=tags)).name == name


def test_an_exception_that_was_only_noted_is_no_failure_of_its_span():
    document = otlp(flatten(request(400, query("SELECT slow", 5, 390), tags=OK)))
    noted = {"attributes": [{"key": "exception.type", "value": {"stringValue": "CacheMiss"}}]}
    document["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["events"] = [noted]
    assert kinds(report_on(document).traces[0]) == ["slow_query"]


@pytest.mark.parametrize(("ms", "found"), [(150, []), (800, ["error"])])
def test_a_failure_with_a_fallback_is_told_only_if_it_was_costly(ms, found):
    assert kinds(analysed(request(ms + 10, answered("http://a/b", 5, ms, 503), tags=OK))) == found


def test_a_loop_is_found_inside_a_span_that_calls_itself_a_client():
    step = span("sync", 0, 50, span("inner step", 1, 48, *loop(20, ms=2), kind="client"), kind="client")
    assert [finding.count for finding in analysed(request(60, step)).findings] == [20]


def test_requests_for_named_items_are_a_loop_but_those_for_different_resources_are_not():
    def page(folder):
        calls = (fetch(f"http://a/{folder}/{letter}", n * 2, 1) for n, letter in enumerate("ghijklmnopqr"))
        return [finding.subject for finding in analysed(request(30, *calls)).findings]

    assert (page("users"), page("api")) == (["GET http://a/users/{id}"], [])


def test_the_route_that_served_them_shows_that_a_few_requests_are_alike():
    def call(n, name):
        served = request(18, start=n * 20 + 1, service="api", tags={"http.route": "/{user}/cart"})
        return fetch(f"http://api/{name}/cart", n * 20, 20, served)

    [finding] = analysed(request(110, *(call(n, name) for n, name in enumerate("ghijk")))).findings
    assert finding.subject == "GET http://api/{id}/cart"


def test_one_read_at_a_steady_pace_is_a_long_poll_but_slow_work_for_each_row_is_not():
    def page(statement):
        return kinds(analysed(request(2000, *(query(statement.format(n), n * 250, 1) for n in range(8)))))

    assert page("SELECT * FROM news WHERE id > 7") == []
    assert page("SELECT * FROM news WHERE id = {}") == ["bottleneck"]


def test_a_refused_connection_is_told_as_the_call_that_needed_it():
    def refused(start):
        return fetch("http://a/b", start, 3, span("tcp.connect", start, 2, error="ECONNREFUSED"), error="")

    [once] = analysed(request(9, refused(1), error="", tags=FAILED)).findings
    assert (once.kind, once.subject) == ("error", "GET http://a/b")
    assert kinds(analysed(request(710, *map(refused, (1, 100, 300, 700)), error="", tags=FAILED))) == ["retries"]


def test_queries_at_once_that_two_spans_each_record_are_counted_once():
    def recorded_by(name, start, ms):
        return span(name, start, ms, kind="client", tags={"db.statement": "SELECT a FROM t WHERE id = ?"})

    calls = []
    for start in range(0, 600, 100):
        calls += [recorded_by("orm", start + 0.1, 80), recorded_by("driver", start + 1.2, 60)]
        calls += [recorded_by("orm", start + 10.3, 80), recorded_by("driver", start + 11.4, 5)]
    assert [finding.count for finding in analysed(request(600, *calls)).findings] == [12]


@pytest.mark.parametrize(
    ("declared", "path", "route"),
    [("/oauth2/token", "/oauth2/token", "/oauth2/token"), ("", "/a/b7", "/a/{id}"), ("/a/17", "/a/17", "/a/{id}")],
)
def test_a_digit_in_a_declared_route_is_no_id(declared, path, route):
    tags = {"http.method": "GET", "http.route": declared, "http.target": path}
    assert analysed(request(5, name="GET", tags=tags)).route == f"GET {route}"


def served(path, ms, *children, method="GET", status=200, content_type="", **more):
    tags = {"http.method": method, "http.target": path, "http.status_code": status}
    return analysed(request(ms, *children, tags=tags | {"http.response.header.content-type": content_type}, **more))


def rows(count, every, statement="SELECT * FROM tags WHERE id = ?"):
    return [query(statement.format(n), n * every, 1) for n in range(count)]


def gates(trace):
    return [(finding.kind, finding.gate, finding.is_failure) for finding in trace.findings]


@pytest.mark.parametrize("path", ["/products/watch", "/feed", "/notifications", "/events", "/poll", "/live-stream"])
@pytest.mark.parametrize("content_type", ["", "text/html"])
def test_a_word_in_its_route_does_not_hide_a_slow_page(path, content_type):
    assert kinds(served(path, 900, content_type=content_type)) == ["bottleneck"]


def test_an_address_stands_in_for_the_content_type_only_where_there_is_none_and_is_called_a_guess():
    guessed = served("/stream", 900)
    assert (kinds(guessed), ["guess" in caveat for caveat in guessed.caveats]) == ([], [True])
    assert kinds(served("/stream", 900, content_type="text/html")) == ["bottleneck"]
    known = served("/prices", 900, content_type="Text/Event-Stream; charset=utf-8")
    assert (kinds(known), known.caveats) == ([], [])


def test_only_a_sign_in_is_excused_for_hashing_a_password_and_that_is_called_a_guess():
    for path in ("/catalog-index", "/design-update", "/registered-cars", "/orders?next=/login"):
        assert kinds(served(path, 900, method="POST")) == ["bottleneck"]
    sign_in = served("/accounts/log-in/", 900, method="POST")
    assert (kinds(sign_in), ["guess" in caveat for caveat in sign_in.caveats]) == ([], [True])


@pytest.mark.parametrize("statement", ["SELECT * FROM tags WHERE id = ?", "SELECT * FROM tags WHERE id = {}"])
@pytest.mark.parametrize("content_type", ["", "text/csv"])
def test_a_loop_is_the_same_counted_problem_however_long_its_rows_take(statement, content_type):
    traces = [served("/export", 15 * ms, *rows(15, ms, statement), content_type=content_type) for ms in (2, 100, 300)]
    loops = [(one.problem, one.gate) for trace in traces for one in trace.findings if one.kind == "n_plus_one"]
    assert loops == [(loops[0][0], "always")] * 3


def test_slow_work_on_each_row_is_not_promised_as_the_loops_saving():
    slow_code, loop_ = served("/export", 1500, *rows(15, 100, "SELECT * FROM tags WHERE id = {}")).findings
    assert (slow_code.kind, loop_.kind, loop_.saving_ms < 150) == ("bottleneck", "n_plus_one", True)


def test_polling_is_no_loop_where_its_values_its_pace_or_its_content_type_show_it():
    assert kinds(served("/news", 1500, *rows(15, 100, "SELECT * FROM news WHERE id > 7"))) == []
    assert kinds(served("/news", 15_000, *rows(15, 1000))) == []
    assert kinds(served("/news", 1500, *rows(15, 100), content_type="text/event-stream")) == []


@pytest.mark.parametrize(
    ("first", "count", "pause", "is_a_loop"),
    [
        ("INSERT INTO jobs VALUES (?)", None, 200, False),
        ("SELECT * FROM jobs WHERE name = ?", 1, 200, False),
        ("SELECT * FROM jobs", None, 200, True),
        ("SELECT * FROM jobs", 12, 600, True),
    ],
)
def test_the_rows_before_tell_slow_rows_from_polls_whose_values_are_not_recorded(first, count, pause, is_a_loop):
    source = query(first, 0, 1)
    source.tags |= {"db.response.returned_rows": count} if count else {}
    calls = [query("SELECT * FROM states WHERE id = ?", 2 + n * pause, 1) for n in range(12)]

    assert ("n_plus_one" in kinds(served("/jobs", 12 * pause, source, *calls))) is is_a_loop


def test_a_list_and_then_a_query_with_other_values_every_second_is_a_loop():
    calls = rows(13, 1000, "SELECT * FROM tags WHERE id = {}")[1:]
    assert "n_plus_one" in kinds(served("/export", 13_000, query("SELECT * FROM orders", 0, 1), *calls))


@pytest.mark.parametrize(("error", "found"), [("KeyError: name", ["error"]), ("BrokenPipeError: closed", [])])
def test_a_stream_that_ends_in_a_mistake_has_failed_but_not_one_whose_client_left(error, found):
    tags = OK | {"http.response.header.content-type": "text/event-stream"}
    assert kinds(analysed(request(30, error=error, tags=tags))) == found


def test_a_loop_says_what_it_does_for_each_row_whatever_their_number():
    def shape(count, *tables):
        calls = [
            query(f"SELECT a FROM {t} WHERE id = {n}", n * 3 + at, 0.5)
            for n in range(count)
            for at, t in enumerate(tables)
        ]
        [finding] = analysed(request(count * 3, *calls)).findings
        return finding.problem, finding.loop.calls_per_row, len(finding.loop.statements)

    problem = shape(30, "a")[0]
    assert shape(30, "a") == shape(90, "a") == (problem, 1, 1)
    assert shape(30, "a", "b", "c") == (problem, 3, 3)


def test_a_failure_comes_before_what_costs_more_time():
    resolver = span("price", 900, 1, error="KeyError", tags={"graphql.field.name": "price"})
    assert kinds(served("/graphql", 910, query("SELECT slow", 0, 890), resolver)) == ["error", "slow_query"]


def test_whatever_a_request_fails_with_is_a_failure_on_any_machine():
    tries = [answered("http://a/b", start, 5, 503) for start in (0, 100, 300)]
    waiting = span("getConnection", 1, 300, error="timed out")
    for kind, spans in (
        ("retries", tries),
        ("timeout", [fetch("http://a/b", 5, 300, error="ReadTimeout")]),
        ("pool_wait", [waiting]),
    ):
        assert gates(served("/orders", 310, *spans, status=500, error="")) == [(kind, "always", True)]
    assert gates(served("/orders", 310, *tries)) == [("retries", "timed", False)]


def test_retries_that_worked_do_not_hide_a_later_500():
    tries = [answered("http://a/b", start, 5, status) for start, status in ((0, 503), (100, 503), (300, 200))]
    assert gates(served("/orders", 310, *tries, status=500)) == [("error", "always", True), ("retries", "timed", False)]


@pytest.mark.parametrize(
    ("status", "error", "gate"), [(503, "", "never"), (503, "OSError: full", "always"), (500, None, "always")]
)
def test_only_a_503_with_no_exception_is_taken_to_be_meant(status, error, gate):
    assert [finding.gate for finding in served("/orders", 5, status=status, error=error).findings] == [gate]


@pytest.mark.parametrize("name", ["connect", "HikariDataSource.getConnection"])
@pytest.mark.parametrize("times", [[20] * 5, [200] * 5, [200] * 15, [5, 90, 30] * 5])
def test_slow_checkouts_are_a_wait_for_the_pool_and_no_new_connections(name, times):
    checkouts = [span(name, sum(times[:n]) + n, ms) for n, ms in enumerate(times)]
    assert kinds(analysed(request(sum(times) + len(times), *checkouts))) == ["pool_wait"]


@pytest.mark.parametrize(("commit_ms", "listed"), [(1, ["SELECT a FROM b"]), (900, ["COMMIT", "SELECT a FROM b"])])
def test_the_drivers_own_commands_are_listed_as_queries_only_when_slow(commit_ms, listed):
    queries = query("SELECT a FROM b", 0, 2), query("SELECT QUOTE(?)", 3, 3), query("COMMIT", 7, commit_ms)
    trace = analysed(request(commit_ms + 10, *queries))
    assert [one.statement for one in trace.statements] == [one.statement for one in trace.slowest_queries] == listed
