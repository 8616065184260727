import pytest

from tabmate.analysis.report import Code
from tabmate_llm_worker.traces.digest import digest
from tests.support.rendering import words
from tests.support.trace_reports import example, full_of, news_of, orders, report, span


def test_an_n_plus_one_is_told_with_its_figures_query_advice_and_link():
    trace = orders()
    told = news_of(trace)
    assert told.startswith("**GET /orders took 1.8 s.** **N+1.** ")
    assert "48 times" in told
    assert told.endswith(
        "```sql\nSELECT * FROM order_lines WHERE order_id = ?\n```\n\n"
        f"{trace.findings[0].advice}\n\n"
        "[Open the waterfall →](http://localhost:8000/waterfalls/token)"
    )


def test_a_finding_names_its_line_of_code():
    trace = orders()
    trace.findings[0].code = Code(file="shop/__init__.py", line=42, function="order_list")
    assert "At shop/__init__.py:42 in order_list" in words(news_of(trace))


@pytest.mark.parametrize(
    ("name", "title"),
    [("n-plus-one", "N+1"), ("slow-query", "Slow query"), ("serial-calls", "Serial calls"), ("error", "Error")],
)
def test_each_bundled_example_shows_the_one_fault_that_it_is_named_for(name, title):
    trace = example(name)
    [finding] = trace.findings
    told = words(news_of(trace))
    assert title in told
    assert finding.subject in told
    assert finding.advice in told


def test_a_doubt_about_the_recording_is_told_with_the_finding():
    orphan = span(2, 1, "SELECT", 0, 1500, db_statement="SELECT * FROM orders")
    assert "Caveat: The root span is missing" in words(news_of(report([orphan])))


@pytest.mark.parametrize(
    ("base_url", "link"),
    [
        ("https://tools.example/copilot/", "https://tools.example/copilot/waterfalls/token"),
        ("http://[::1]:8000", "http://[::1]:8000/waterfalls/token"),
        ("http://a) ![](b", "http://a%29%20%21[]%28b/waterfalls/token"),
    ],
)
def test_the_link_begins_as_the_client_reached_the_gateway(base_url, link):
    assert news_of(orders(), base_url).endswith(f"({link})")


def test_the_digest_is_sorted_and_labelled_with_every_figure_worked_out():
    lines = digest(orders()).splitlines()
    assert "GET /orders took 1800.0 ms, with 50 spans and 0 errors." in lines[0]
    start = lines.index("Slowest queries, slowest first:")
    assert lines[start + 1 : start + 4] == [
        "1. SELECT * FROM order_lines WHERE order_id = ?: 1404.0 ms in all, run 48 times, at most 29.2 ms each",
        "2. SELECT id FROM orders: 40.0 ms",
        "Slowest single query: SELECT id FROM orders: 40.0 ms",
    ]


def test_the_digest_stays_short_however_wordy_the_trace():
    assert len(digest(full_of("word " * 5000))) < 2500
