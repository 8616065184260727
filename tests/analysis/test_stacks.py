"""How other languages' instrumentation and each browser record a request."""

import pytest

from tabmate.analysis.formats import export_as_recording
from tabmate.analysis.formats.otlp_logs import read_exceptions, with_exceptions
from tabmate.analysis.spans import Span, record_failure
from tabmate.errors import BadInput
from tests.support.trace_builders import (
    analysed,
    encode,
    entry,
    flatten,
    har,
    kinds,
    logs,
    logs_protobuf,
    loop,
    otlp,
    protobuf,
    report_on,
    request,
    span,
    zipkin,
)

PETS, VETS = "select name from pet where owner_id=?", "select name from vet where id=?"
PAGE = entry("https://shop.test/", 0, 50, mime="text/html")


def client(name, start, ms, *children, **more):
    return span(name, start, ms, *children, kind="client", **more)


def found(trace):
    return [(finding.kind, finding.count, finding.subject) for finding in trace.findings]


def jdbc(name, start, ms, *children, sql="", **more):
    return client(name, start, ms, *children, tags={"jdbc.datasource.name": "main", "jdbc.query[0]": sql}, **more)


@pytest.mark.parametrize("holder", ["connection", "result-set"])
@pytest.mark.parametrize("is_nested", [True, False])
def test_what_spring_holds_open_is_not_blamed_for_the_queries_made_meanwhile(holder, is_nested):
    queries = [jdbc("query", 2 + 50 * n, 50, sql=PETS) for n in range(15)]
    spans = [jdbc(holder, 1, 752, *queries)] if is_nested else [jdbc(holder, 1, 752), *queries]
    trace = analysed(request(755, *spans))
    assert found(trace) == [("n_plus_one", 15, PETS)]
    assert trace.findings[0].saving_ms == 700


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("result-set", {"jdbc.row-count": "2"}),
        ("PDOStatement::fetchColumn", {"db.system": "mysql"}),
        ("PDOStatement::bindValue", {"db.system": "mysql"}),
        ("mysqli_stmt_store_result", {"db.system": "mysql"}),
    ],
)
def test_a_step_of_a_query_is_no_query(name, tags):
    queries = [client("query", 2 * n, 1, tags={"jdbc.query[0]": PETS}) for n in range(15)]
    steps = [client(name, 2 * n + 1, 0.5, tags=tags) for n in range(15)]
    assert found(analysed(request(31, *queries, *steps))) == [("n_plus_one", 15, PETS)]


@pytest.mark.parametrize("frame", ["at Page ({}:7:3)", "at {}:7:3", "at async {}:7:3"])
@pytest.mark.parametrize("file", ["app/(shop)/page.tsx", "src/old shop (2)/page.ts"])
def test_a_frame_of_nodes_may_have_brackets_and_spaces_in_its_path(frame, file):
    failed = Span()
    record_failure(failed, "", "TypeError", "", f"TypeError\n    {frame.format(file)}\n    at main (src/main.ts:2:1)")
    assert (failed.raised.code.file, failed.raised.code.line) == (file, 7)


def test_a_connection_that_spring_could_not_get_is_a_wait_for_the_pool():
    waiting = jdbc("connection", 1, 3000, error="Connection is not available, request timed out after 3000ms")
    assert kinds(analysed(request(3005, waiting, error=""))) == ["pool_wait"]


def test_a_plain_status_attribute_counts_only_beside_micrometers_outcome():
    assert kinds(analysed(request(20, tags={"status": "500", "outcome": "SERVER_ERROR"}))) == ["error"]
    assert kinds(analysed(request(20, tags={"status": "500"}))) == []


def prepared_in_turns():
    ids = {PETS: "a" * 16, VETS: "b" * 16}
    prepares = [client("PDO::prepare", n, 0.5, id=ids[sql], tags={"db.statement": sql}) for n, sql in enumerate(ids)]
    runs = [client("PDOStatement::execute", 5 + n, 1, link=ids[VETS if n % 3 == 2 else PETS]) for n in range(21)]
    return flatten(request(30, *prepares, *runs))


@pytest.mark.parametrize("write", [otlp, protobuf])
def test_a_run_has_the_statement_that_it_links_to(write):
    [trace] = report_on(write(prepared_in_turns())).traces
    [finding] = trace.findings
    assert (finding.subject, finding.loop.rows, finding.loop.statements) == (PETS, 14, [PETS, VETS])


def test_without_links_a_run_has_a_statement_only_if_there_is_no_doubt():
    spans = prepared_in_turns()
    assert found(report_on(zipkin(spans)).traces[0]) == [("n_plus_one", 21, "PDOStatement::execute")]
    del spans[2]
    assert found(report_on(zipkin(spans)).traces[0]) == [("n_plus_one", 21, PETS)]


@pytest.mark.parametrize(
    ("prepare", "run", "operation"),
    [
        ("mysqli_prepare", "mysqli_stmt_execute", "SELECT"),
        ("mysqli::prepare", "mysqli_stmt::execute", "SELECT"),
        ("pg_prepare", "pg_execute", "SELECT"),
        ("SELECT pet", "Doctrine::execute", "prepare"),
        ("db.Prepare", "stmt.Query", ""),
        ("sql:prepare", "sql:query", ""),
    ],
)
def test_a_statement_that_is_prepared_and_run_counts_once(prepare, run, operation):
    tags = {"db.statement": PETS, "db.operation.name": operation}
    own = {} if operation == "prepare" else tags
    steps = [(client(prepare, 2 * n, 0.5, tags=tags), client(run, 2 * n + 0.6, 1, tags=own)) for n in range(15)]
    assert found(analysed(request(31, *sum(steps, ())))) == [("n_plus_one", 15, PETS)]


@pytest.mark.parametrize(("cached", "expected"), [("true", []), ("false", ["n_plus_one"])])
def test_only_queries_that_reach_the_database_are_a_loop(cached, expected):
    queries = loop(15, ms=1)
    for one in queries:
        one.tags["active_record.db.cached"] = cached
    assert kinds(analysed(request(25, *queries))) == expected


@pytest.mark.parametrize(
    ("name", "tags", "is_a_loop"),
    [
        ("CACHE", {"db.statement": "SELECT * FROM users WHERE id = $1"}, False),
        ("CACHE Shop::User Exists?", {"db.system": "postgresql", "db.sql.table": "users"}, False),
        ("User Load", {"db.system": "postgresql", "db.sql.table": "users", "cached": "true"}, False),
        ("User Load", {"db.system": "postgresql", "db.sql.table": "users"}, True),
        ("CACHE", {"db.system": "redis", "db.statement": "GET user:?"}, True),
    ],
)
def test_a_hit_in_the_query_cache_is_known_by_its_name_or_without_a_statement(name, tags, is_a_loop):
    calls = [span(name, 5 + 10 * n, 10, kind="client", tags=dict(tags)) for n in range(30)]
    assert kinds(analysed(request(310, *calls))) == (["n_plus_one"] if is_a_loop else [])


@pytest.mark.parametrize("tags", [{"rpc.status_code": "NOT_FOUND"}, {"rpc.connect_rpc.error_code": "not_found"}])
def test_a_remote_procedures_refusal_is_no_error_under_any_name(tags):
    assert kinds(analysed(request(20, error="no such order", tags=tags))) == []


def asking(one, **headers):
    one["request"]["headers"] = [{"name": name.replace("_", "-"), "value": value} for name, value in headers.items()]
    return one


def kinds_on_page(*entries):
    return kinds(report_on(har(PAGE, *entries)).traces[0])


@pytest.mark.parametrize(
    ("reason", "ms", "expected"),
    [
        ("net::ERR_BLOCKED_BY_CLIENT.Inspector", 2, []),
        ("net::ERR_ABORTED", 260, []),
        ("NS_BINDING_ABORTED", 40, []),
        ("NS_ERROR_TRACKING_URI", 0, []),
        ("cancelled", 40, []),
        ("The URL was blocked by a content blocker", 0, []),
        ("net::ERR_ABORTED", 5001, ["timeout"]),
        ("net::ERR_CONNECTION_REFUSED", 2, ["error"]),
        ("net::ERR_CONNECTION_ABORTED", 2, ["error"]),
        ("net::ERR_BLOCKED_BY_RESPONSE", 2, ["error"]),
        ("NS_ERROR_CONNECTION_REFUSED", 2, ["error"]),
        ("Could not connect to the server.", 2, ["error"]),
    ],
)
@pytest.mark.parametrize("field", ["_error", "_failureText"])
def test_a_request_with_no_answer_fails_unless_it_was_stopped_on_purpose(field, reason, ms, expected):
    assert kinds_on_page(entry("https://shop.test/api", 60, ms, status=0, **{field: reason})) == expected


def test_with_no_reason_as_in_firefox_a_request_fails_unless_something_shows_that_it_was_stopped():
    def unanswered(url):
        return entry(url, 60, 0, status=0)

    tracker = asking(unanswered("https://ads.test/tag.js"), Sec_Fetch_Site="cross-site", Sec_Fetch_Mode="no-cors")
    assert kinds_on_page(tracker) == []
    assert kinds_on_page(unanswered("https://shop.test/find?q=l"), entry("https://shop.test/find?q=la", 90, 20)) == []
    assert kinds_on_page(unanswered("https://shop.test/find?q=l")) == ["error"]


@pytest.mark.parametrize(
    ("headers", "status", "expected"),
    [
        ({"Sec_Purpose": "prefetch;prerender"}, 200, []),
        ({"Purpose": "prefetch"}, 200, []),
        ({"X_moz": "prefetch"}, 200, []),
        ({"X_Sec_Purpose": "prefetch"}, 200, []),
        ({"Next_Router_Segment_Prefetch": "/_tree"}, 200, []),
        ({"Sec_Purpose": "prefetch"}, 503, []),
        ({"Sec_Purpose": "prefetch"}, 500, ["error"]),
        ({"RSC": "1"}, 200, ["n_plus_one"]),
    ],
)
def test_prefetches_are_no_loop_but_may_fail(headers, status, expected):
    links = [asking(entry(f"https://shop.test/items/{n}", 60 + n, 70, status=status), **headers) for n in range(12)]
    assert kinds_on_page(*links) == expected


def test_text_that_is_not_utf_8_spoils_one_span_of_an_export():
    data = protobuf(flatten(request(50, span("caf@", 1, 2), *loop(3)))).replace(b"caf@", b"caf\xe9")
    recording = export_as_recording(data, protobuf=True)
    assert (len(recording.spans), recording.unread, {one.service for one in recording.spans}) == (4, 1, {"shop"})
    with pytest.raises(BadInput, match=r"span 2 .* not UTF-8"):
        report_on(data)


@pytest.mark.parametrize("write", [logs, logs_protobuf])
def test_a_span_gets_the_gravest_exception_logged_in_it_and_the_line_that_raised(write):
    sketches = flatten(request(20, span("step", 1, 2), error=""))
    stack = "Traceback (most recent call last):\n  File \"/app/cart.py\", line 7, in total\n    x\nKeyError: 'vat'"
    fatal = {"exception.type": "KeyError", "exception.stacktrace": stack}
    export = write(
        (sketches[0].id, 17, fatal | {"code.file.path": "/app/logging.py", "code.line.number": "1"}),
        (sketches[0].id, 13, {"exception.type": "Handled"}),
        (sketches[1].id, 5, {"exception.type": "Cancelled"}),
        ("", 17, {"exception.type": "InNoSpan"}),
    )
    logged = read_exceptions(encode(export), protobuf=write is logs_protobuf)
    root, step = with_exceptions(export_as_recording(protobuf(sketches), protobuf=True).spans, logged)
    assert (len(logged), root.error, root.raised.code.line, step.raised) == (2, "KeyError", 7, None)


@pytest.mark.parametrize(("data", "is_protobuf"), [(b'{"resourceSpans": []}', False), (b"\n\x09cut", True)])
def test_what_is_no_export_of_logs_is_refused(data, is_protobuf):
    with pytest.raises(BadInput, match="logs"):
        read_exceptions(data, protobuf=is_protobuf)
