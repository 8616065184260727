from tabmate_llm_worker.traces import views
from tests.support.rendering import rows, words
from tests.support.trace_reports import example, orders, report, span


def test_slow_queries_are_grouped_and_ranked_in_the_table_and_the_chart():
    view = views.slow_queries(orders())
    assert rows(view.markdown) == [
        ["Query", "Runs", "ms"],
        ["SELECT * FROM order_lines WHERE order_id = ?", "48", "1404.0"],
        ["SELECT id FROM orders", "1", "40.0"],
    ]
    assert "The slowest single run took 40.0 ms: SELECT id FROM orders" in words(view.markdown)
    assert view.chart["yAxis"]["data"] == [row[0] for row in rows(view.markdown)[1:]]
    assert view.chart["series"][0]["data"] == [1404, 40]


def test_the_chart_has_what_the_extension_needs_and_nothing_that_it_renders_as_html():
    chart = views.slow_queries(orders()).chart
    assert chart["xAxis"]["axisPointer"] == {}
    assert "tooltip" not in str(chart)


def test_a_trace_without_queries_says_so_and_draws_nothing():
    view = views.slow_queries(example("serial-calls"))
    assert view.markdown.endswith("It recorded no queries.")
    assert view.chart is None


def test_slow_methods_go_by_their_own_time():
    trace = report([span(1, None, "GET /", 0, 100), span(2, 1, "price", 10, 70, service="stock")])
    assert rows(views.slow_methods(trace).markdown)[1:] == [
        ["price (stock)", "1", "70.0"],
        ["GET / (shop)", "1", "30.0"],
    ]


def test_errors_give_the_deepest_failure_with_its_message():
    told = words(views.errors(example("error")).markdown)
    assert "2 spans failed." in told
    assert "no such table: invoices" in told
    assert views.errors(orders()).markdown.endswith("Nothing failed.")


def test_a_span_is_shown_with_its_caller_statement_and_times():
    written = views.span(orders(), 1).markdown
    assert "SELECT ran in shop, called by GET /orders, and has 0 children.SELECT id FROM orders" in words(written)
    assert [ms for _, ms in rows(written)[1:]] == ["1.0", "40.0", "40.0", "40.0"]


def test_a_comparison_says_what_changed_and_which_finding_went():
    written = views.comparison(orders(), orders(runs=1, each_ms=30, rest_ms=60)).markdown
    assert "That is 1.7 s faster than the run before, with 3 spans against 50." in words(written)
    assert rows(written)[1] == ["Request", "1800.0", "90.0"]
    assert "Gone: N+1, in SELECT * FROM order_lines WHERE order_id = ?" in words(written)
    assert "New" not in written


def test_the_list_names_each_request_with_its_findings_and_id():
    assert rows(views.listing([orders(trace="abcdef0123456789")]).markdown)[1] == [
        "GET /orders · N+1",
        "abcdef",
        "1800.0",
    ]
