from urllib.parse import urljoin

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabmate.analysis.check.baseline import Baseline
from tabmate.analysis.check.verdict import judge
from tabmate.analysis.examining import analyze
from tabmate.analysis.formats.page_report import PageReport
from tabmate.analysis.page.reporting import report_action, served_traces
from tabmate.analysis.report import TraceReport, TraceSummary
from tabmate.analysis.thresholds import Thresholds
from tests.support.page_reports import ORIGIN, action, call, calls, frame, freeze, paint, thrown
from tests.support.trace_builders import encode, flatten, otlp, request, span

SERVED = {"trace": "a" * 32, "span": "b" * 16}
LOOP = [[frame("showBooks", 12)]]


def report(served=None, **parts):
    return report_action("shop", action(**parts), Thresholds(), served or {})


def kinds(**parts):
    return [finding.kind for finding in report(**parts).findings]


def only(**parts):
    [finding] = report(**parts).findings
    return finding


def broken(address, status=404, element="img", **more):
    return {"start": 5, "element": element, "address": urljoin(ORIGIN, address), "status": status} | more


@pytest.fixture(scope="module")
def servers_loop():
    queries = [
        span("SELECT", 10 + row * 100, 90, kind="client", tags={"db.statement": f"SELECT * FROM a WHERE id = {row}"})
        for row in range(30)
    ]
    [trace] = analyze(encode(otlp(flatten(request(3020, *queries)), SERVED["trace"]))).traces
    return trace


def test_the_servers_spans_lie_within_their_request_and_keep_their_findings_to_themselves(servers_loop):
    parts = {"kind": "load", "requests": [call("/orders", 0, 3040, kind="document", served=SERVED)]}
    joined = report({SERVED["trace"]: servers_loop}, paint=paint(first_byte=3030, render_delay=60), **parts)

    assert served_traces(action(**parts)) == [SERVED["trace"]]
    _, asked, answered, query, *_ = joined.spans
    assert [(row.depth, row.start_ms) for row in (asked, answered, query)] == [(1, 0), (2, 10), (3, 20)]
    assert (asked.service, answered.service) == ("browser", "shop")
    assert joined.statements == servers_loop.statements
    assert sum(step.ms for step in joined.critical_path) == joined.request_ms == 3090
    assert not joined.findings
    assert [finding.kind for finding in joined.all_findings] == ["n_plus_one"]
    [served] = joined.served
    assert (served.route, served.findings[0].problem) == (servers_loop.route, servers_loop.findings[0].problem)
    assert {joined.spans[row].name for row in served.findings[0].spans} == {"SELECT"}
    assert TraceReport.model_validate_json(joined.model_dump_json()) == joined


def test_a_server_trace_without_its_rows_is_one_row(servers_loop):
    summary = TraceSummary.model_validate_json(servers_loop.model_dump_json())
    joined = report({SERVED["trace"]: summary}, requests=[call("/orders", 0, 3040, served=SERVED)])
    assert [(row.depth, row.duration_ms) for row in joined.spans] == [(0, 3040), (1, 3040), (2, 3020)]


def test_no_secret_of_a_page_reaches_its_report():
    page, token = "/reset/Zk3xV9qPw7LmT2/", "Zk3xV9qPw7LmT2"
    inline = frame("send", file=page, is_inline=True)
    masked = report(
        label="Mail ann@example.com",
        page=f"{page}?next=kumquat",
        route="reset/<token>/",
        steps=[{"kind": "page", "label": f"/invite/{token}"}, {"kind": "click", "label": "Pay 4111 1111 1111 1111"}],
        scripts={page: "a1"},
        loaded=[f"/files/{token}.png"],
        stacks=[[inline]],
        requests=calls(f"/api/{token}/items/{{}}?q=kumquat", stack=0),
        errors=[thrown(inline, message=f"Bad token '{token}' for ann@example.com")],
        broken=[broken(f"/avatars/{token}.png?q=kumquat")],
        paint=paint(load=3000, address=f"/photos/{token}.jpg"),
    )
    assert len(masked.findings) == 4
    assert masked.name == 'Click "Mail ***" on /reset/***/'
    assert list(map(str, masked.action.steps)) == ["Open /invite/***", 'Click "Pay ***"']
    assert not [secret for secret in (token, "ann@", "4111", "kumquat") if secret in masked.model_dump_json()]


@pytest.mark.parametrize(
    ("page", "route", "expected"),
    [
        ("/orders/17", "orders/<int:id>", "/orders/<int:id>"),
        ("/orders/17?tab", "", "/orders/{id}"),
        ("/blog/2", "/*", "/blog/{id}"),
        ("/#/orders/17?tab", "/", "/#/orders/{id}"),
    ],
)
def test_the_route_is_the_pages(page, route, expected):
    assert report(page=page, route=route).route == expected


def test_a_slow_script_is_the_function_that_took_the_time_or_says_that_it_was_only_entered():
    sampled = only(freezes=[freeze(600, frame("onSave", 4), (frame("draw", 20), 60), (frame("rank", 30), 500))])
    assert (str(sampled.code), sampled.saving_ms, sampled.gate) == ("/static/app.js:30 in rank", 600, "timed")
    for samples in ((), [(frame("draw", 20), 60)]):
        entered = only(freezes=[freeze(600, frame("onSave", 4), *samples)])
        assert entered.code.function == "onSave"
        assert "the function that was entered" in entered.detail


def test_a_short_freeze_a_bundles_start_and_a_widget_are_no_slow_script():
    assert not kinds(freezes=[freeze(150, frame("onSave"))])
    assert not kinds(kind="load", freezes=[freeze(600, frame(""), (frame("t", is_built=True), 500))])
    assert not kinds(freezes=[freeze(300, frame("onSave"), (frame("draw"), 120))])
    widget = frame("chat", file="https://chat.example/w.js", is_library=True)
    assert not kinds(kind="load", freezes=[freeze(1600, widget)])
    assert kinds(kind="load", freezes=[freeze(600, frame(""), (frame("rank"), 500))]) == ["slow_script"]


def test_an_error_is_at_the_apps_own_line_and_says_if_that_is_not_the_sources():
    library = frame("each", file="/vendor/jquery.js", is_library=True)
    error = only(errors=[thrown(library, frame("total", 41), frame("onSave", 4))] * 2)
    assert (str(error.code), error.count, error.gate) == ("/static/app.js:41 in total", 2, "always")
    assert "TypeError: Cannot read properties of null (reading 'price')." in error.detail
    assert "built file" in only(errors=[thrown(frame("t", 1, is_built=True))]).detail
    assert "HTML as it was sent" in only(errors=[thrown(frame("total", file="/orders/17", is_inline=True))]).detail


@pytest.mark.parametrize(
    "parts",
    [
        {"errors": [thrown(frame("scan", file="chrome-extension://abc/content.js"), frame("onSave"))]},
        {"errors": [thrown(frame("chat", file="https://chat.example/w.js", is_library=True))]},
        {"errors": [thrown(type="Error", message="Script error.")]},
        {"errors": [thrown(type="", message="ResizeObserver loop completed with undelivered notifications.")]},
        {"errors": [thrown(frame("search"), type="AbortError", message="signal is aborted", is_rejection=True)]},
        {"errors": [thrown(frame("load"), message="Failed to fetch", is_rejection=True)], "is_cut_short": True},
        {"errors": [thrown(frame("load"), is_rejection=True)], "requests": [call("/api/orders", 0, 28, status=500)]},
        {"errors": [thrown(frame("debug"))], "requests": [call("/", 0, 1, kind="document", status=500)]},
    ],
)
def test_what_is_not_the_pages_own_failure_is_no_error(parts):
    assert not kinds(**parts)


def test_an_error_is_reported_after_a_refusal_or_before_the_servers_failure_but_not_after_a_missing_script():
    assert kinds(errors=[thrown(frame("load"))], requests=[call("/api/orders", 0, 28, status=404)]) == ["error"]
    assert kinds(errors=[thrown(frame("load"))], requests=[call("/api/orders", 29, 90, status=500)]) == ["error"]
    missing = thrown(frame("draw"), type="ReferenceError", message="Chart is not defined")
    assert kinds(errors=[missing], broken=[broken("/chart.js", element="script")]) == ["broken_resource"]


def test_a_rejection_with_no_line_names_the_request_that_failed_before_it():
    error = only(
        errors=[thrown(type="SyntaxError", is_rejection=True)], requests=[call("/api/cart", 0, 28, status=404)]
    )
    assert error.code is None
    assert error.detail.endswith("Just before it, GET /api/cart got 404.")


def test_one_fault_has_one_id_on_any_page_control_line_port_and_build():
    def ids(file, line, function, port, **where):
        at = frame(function, line, file=file, is_built=True)
        found = report(
            stacks=[[at]],
            requests=calls(f"http://localhost:{port}/api/authors/{{}}", stack=0),
            errors=[thrown(at, message=f"{function}.total is not a function")],
            freezes=[freeze(400, at)],
            broken=[broken(file.replace(".js", ".css"), element="link")],
            **where,
        )
        return {finding.kind: finding.problem for finding in found.findings}

    first = ids("/assets/index-BxK3_a9Z.js", 1, "t", 8080)
    assert len(first) == 4
    assert first == ids("/assets/index-Dq-7mWfe.js", 7, "Xe", 9090, page="/cart", route="/cart", label="Pay")
    assert first == ids("/assets/index.3f2a1b9c8d7e.js", 7, "n", 9090)


def test_two_faults_in_one_file_are_two_problems():
    def count(*errors):
        return len({finding.problem for finding in report(errors=errors).findings})

    assert count(thrown(frame("total")), thrown(frame("discount"))) == 2
    assert count(thrown(frame("", text="a1")), thrown(frame("", text="b2"))) == 2
    assert count(thrown(frame("")), thrown(frame(""), message="cart.sum is not a function")) == 2
    assert count(*(thrown(frame(""), type="Error", message=f"There is no price for {x}") for x in ("tea", "jam"))) == 1


@pytest.mark.parametrize(
    ("stacks", "every"),
    [
        ([[frame("showBooks", 12)]], 10),
        ([[frame("getJSON", 2), frame("showBooks", 12)]], 10),
        ([[frame("ask", 2), frame("showBooks", 12)], [frame("ask", 2), frame("showBooks", 9)]], 10),
        ([[frame("author", 5, file="/src/api.js"), frame("showBooks", 12)]], 10),
        ([[frame("author", 5), frame("showBooks", 12), frame("onOpen", 30, is_awaiting=True)]], 10),
        ([[frame("author", 5), frame("showBooks", 12)]], 10),
        ([[frame("author", 5, file="/src/api.js", is_awaiting=True), frame("showBooks", 12, is_awaiting=True)]], 10),
        ([[frame("authors", 12, file="/src/api.js"), frame("onOpen", 30, is_awaiting=True)]], 10),
        ([[frame("getJSON", 2, is_iterated=True), frame("showBooks", 12)]], 0),
        ([[frame("author", 5), frame("", 12, is_iterated=True), frame("showBooks", 11)]], 0),
        ([[frame("xhr", file="/axios.js", is_library=True), frame("showBooks", 12), frame("onOpen", 30)]], 0),
    ],
)
def test_a_loop_of_requests_is_at_the_line_that_makes_it(stacks, every):
    requests = [call("/api/books", stack=1), *calls("/api/authors/{}", 40, every=every, stack=0)]
    loop = only(stacks=stacks, requests=requests)
    assert (loop.kind, loop.subject, loop.count, loop.gate) == ("n_plus_one", "GET /api/authors/{id}", 40, "always")
    assert loop.code.line == loop.remedy.line == 12
    assert "GET /api/authors?ids=" in loop.remedy.change


@pytest.mark.parametrize(
    "requests",
    [
        calls("/api/author?id", stack=0),
        calls("/api/cart", method="POST", stack=0),
        [call(f"/api/users/{'abcdefghijklmn'[:size]}", size * 10, stack=0) for size in range(1, 14)],
        [call(f"/api/users/{'abcdefghijklmn'[:size]}/stars/", size * 10, stack=0) for size in range(1, 14)],
        [call(f"/api/orders/{id}", at * 20, 19, stack=0) for at, id in enumerate(("a1b", "cde", "f2g", "hij", "k3l"))],
        calls("/api/authors/{}"),
    ],
)
def test_a_loop_is_found_whatever_names_its_items(requests):
    assert kinds(stacks=LOOP, requests=requests) == ["n_plus_one"]


def test_the_time_to_send_a_loops_requests_is_no_slow_script_and_its_caller_is_named():
    def found(every):
        requests = calls("/api/parts/{}", start=500, every=every, duration=300, stack=0)
        stacks = [[frame("partOf", 4), frame("showParts", 12)]]
        return report(stacks=stacks, requests=requests, freezes=[freeze(250, frame("showParts"))]).findings

    [loop] = found(every=12)
    assert "the caller, /static/app.js:12 in showParts." in loop.detail
    assert {finding.kind for finding in found(every=0.1)} == {"n_plus_one", "slow_script"}


def test_a_loop_with_two_requests_for_each_item_is_one_finding():
    requests = calls("/api/authors/{}", every=20, stack=0) + calls("/api/books/{}/stars", start=30, every=20, stack=1)
    stacks = [
        [frame("showBook", 5), frame("showBooks", 12)],
        [frame("showBook", 6), frame("showBooks", 12, is_awaiting=True)],
    ]
    found = only(stacks=stacks, requests=requests)
    assert (found.code.line, found.loop.rows, found.loop.calls_per_row, len(found.loop.statements)) == (12, 20, 2, 2)


@pytest.mark.parametrize(
    "requests",
    [
        pytest.param(calls("/api/jobs/7", values="7"), id="poll"),
        pytest.param(calls("/api/jobs/7?_"), id="poll that defeats the cache"),
        pytest.param(calls("/api/messages?room&last", every=500), id="poll for what is new"),
        pytest.param([call("/api/search?q", at * 10, turn=at, values=f"{at}") for at in range(20)], id="typeahead"),
        pytest.param(calls("/api/orders?attempt", status=503), id="retries"),
        pytest.param(calls("/orders/{}", is_prefetch=True), id="prefetches"),
        pytest.param(calls("/api/authors/{}", outcome="cancelled"), id="cancelled"),
        pytest.param(calls("/api/files/7/chunks/{}", method="PUT"), id="chunks"),
        pytest.param(calls("/api/files/7/part/{}", method="PUT"), id="parts"),
        pytest.param(calls("/api/files/7", method="PATCH"), id="resumable upload"),
        pytest.param(calls("/api/orders?page"), id="pages"),
        pytest.param(calls("/api/orders?page&sort", unchanged="sort"), id="sorted pages"),
        pytest.param(calls("/locales/en/{}.json"), id="translations"),
        pytest.param(
            [call("/graphql", method="POST", values=f"{at}", operation=f"{at}") for at in range(20)], id="GraphQL"
        ),
        pytest.param(calls("/map/12/2044/{}", every=0), id="tiles"),
        pytest.param(calls("/api/events", method="POST"), id="usage"),
        pytest.param([call(f"/api/{'abcdefghijklmn'[:size]}/all", size * 10) for size in range(1, 14)], id="resources"),
        pytest.param(calls("/api/slides/{}", every=1000), id="slideshow"),
        pytest.param(calls("/api/widgets/{}", 8, every=0, duration=80), id="a few at once"),
    ],
)
def test_what_is_asked_for_one_by_one_by_design_is_no_loop(requests):
    assert not kinds(stacks=LOOP, requests=[one.model_copy(update={"stack": 0}) for one in requests])


@pytest.mark.parametrize(
    "requests", [calls("/api/reviews?page&book", unchanged="page"), calls("/graphql", method="POST", operation="1")]
)
def test_a_loop_on_one_path_is_known_by_what_differs(requests):
    assert kinds(requests=requests) == ["n_plus_one"]


def test_a_third_partys_failure_hides_no_error_of_the_pages():
    errors = [thrown(frame("total"))]
    assert kinds(errors=errors, requests=[call("https://stats.example/hit", status=503)]) == ["error"]


def test_a_late_paint_names_its_longest_part_unless_something_else_explains_it():
    late = only(kind="load", paint=paint(load=3000, address="/hero.jpg"))
    assert (late.kind, late.subject, late.saving_ms) == ("slow_paint", "/hero.jpg", 3000)
    waited = {"kind": "load", "paint": paint(render_delay=3000)}
    assert kinds(**waited) == ["slow_paint"]
    assert kinds(**waited, freezes=[freeze(2000, frame("rank"))]) == ["slow_script"]
    assert kinds(**waited, requests=calls("/api/authors/{}", every=100, duration=99)) == ["n_plus_one"]
    assert not kinds(**waited, requests=[call("/api/orders", 50, 2500, served=SERVED)])
    assert not kinds(kind="load", paint=paint(render_delay=2000))
    assert not kinds(kind="load", paint=paint(render_delay=5000, unbundled=4000))


def test_text_that_waits_for_the_same_styles_or_jumps_in_the_same_frame_is_one_problem_on_all_pages():
    def count(**parts):
        return len({only(page=page, route=page, **parts).problem for page in ("/tags", "/cart")})

    assert count(kind="load", paint=paint(render_delay=3000)) == 1
    assert count(kind="background", paint=paint(render_delay=3000)) == 2
    assert count(shift={"start": 9, "score": 0.3, "element": "main#content"}) == 1
    assert count(shift={"start": 9, "score": 0.3, "element": "p"}) == 2


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text("/:#?.*{}<%a1-", max_size=12), st.text("/:#?.*{}<%a1-", max_size=12), st.sampled_from([0, 0.001, 8e7]))
def test_any_addresses_and_times_give_a_report_that_can_be_stored(address, other, ms):
    at = frame(other, file=address, is_inline=len(other) % 2, is_built=True)
    asked = {"kind": "call", "method": "GET", "start": ms, "duration": ms, "stack": 7 * (len(address) % 2)}
    requests = [
        asked | {"address": f"{address}{item}{other}", "served": SERVED | {"route": other}} for item in range(13)
    ]
    parts = {"errors": [thrown(at, type=address, message=other)], "freezes": [freeze(ms, at, (at, ms))]}
    parts |= {"paint": paint(load=ms, address=address), "broken": [broken("/") | {"address": address}]}
    odd = action(route=other, stacks=[[at]], requests=requests, **parts).model_copy(update={"page": address})
    analysed = report_action(other, odd, Thresholds())
    assert TraceReport.model_validate_json(analysed.model_dump_json()) == analysed


def test_a_page_that_jumps_is_a_layout_shift():
    assert kinds(shift={"start": 9, "score": 0.3, "element": "main"}) == ["layout_shift"]
    assert not kinds(shift={"start": 9, "score": 0.05, "element": "main"})


def test_a_missing_image_is_broken_though_a_single_page_app_answers_with_its_html():
    assert "could not use" in only(broken=[broken("/logo.png", 0)], loaded=["/logo.png"]).detail


def test_missing_files_are_one_finding_each_and_a_folder_of_them_is_one():
    files = [broken("/static/logo.png"), broken("/static/site.css", element="link")]
    files += [broken(f"/avatars/{name}.png") for name in ("ann", "bob", "cy", "di")]
    assert [one.subject for one in report(broken=files).findings] == [
        "/static/logo.png",
        "/static/site.css",
        "/avatars/*",
    ]


@pytest.mark.parametrize(
    "file",
    [
        broken("/avatars/ann.png", is_handled=True),
        broken("https://ads.example/tag.js", 0, "script"),
        broken("/favicon.ico", element="link"),
        broken("/orders/17", 200),
        broken("/chart.png", 500),
        broken("/static/app.js", 0, "script"),
        broken("chrome-extension://abc/icon.png", 0),
    ],
)
def test_a_file_that_is_handled_blocked_unanswered_or_the_servers_error_is_not_broken(file):
    assert not kinds(broken=[file])


def test_the_check_fails_on_what_any_machine_shows_and_on_the_rest_only_if_timed():
    def faulty(*more):
        requests = [*calls("/api/authors/{}", stack=0), *more]
        parts = {"errors": [thrown(frame("total"))], "broken": [broken("/logo.png")], "paint": paint(load=4000)}
        parts |= {"freezes": [freeze(400, frame("rank"))], "shift": {"start": 9, "score": 0.3, "element": "main"}}
        return PageReport(tabmate_page=1, service="shop", action=action(stacks=LOOP, requests=requests, **parts))

    def failing(verdicts):
        return {verdict.worst.kind for verdict in verdicts if verdict.new}

    pages = [(faulty(), "saves an order")] * 2
    verdicts = judge([], Thresholds(), fail_on_timed=False, pages=pages)
    assert failing(verdicts) == {"error", "n_plus_one", "broken_resource"}
    assert {(len(one.occurrences), one.route, *one.tests) for one in verdicts} == {
        (1, "/orders/{id}", "saves an order")
    }
    assert len(failing(judge([], Thresholds(), fail_on_timed=True, pages=pages))) == 6

    baseline = Baseline.of(verdicts)
    assert not failing(baseline.accept(judge([], Thresholds(), fail_on_timed=False, pages=[(faulty(), "")])))
    grown = faulty(*calls("/api/books/{}/stars", start=25, stack=0))
    assert failing(baseline.accept(judge([], Thresholds(), fail_on_timed=False, pages=[(grown, "")]))) == {"n_plus_one"}
