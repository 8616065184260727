from typing import get_args

import pytest

from tabmate.markdown.findings import TITLES, summary
from tabmate.stores.traces.report import FindingKind
from tabmate_llm_worker.traces.digest import digest
from tests.support.rendering import links, words
from tests.support.trace_reports import BASE_URL, example, full_of, orders, report, span, stored


def test_an_n_plus_one_is_told_with_its_share_query_cure_and_link():
    assert summary([stored(orders())], BASE_URL) == (
        "**GET /orders took 1.8 s.** 78% went to one query, run 48 times: an **N+1** that took 1404 ms in all.\n\n"
        "```sql\nSELECT * FROM order_lines WHERE order_id = ?\n```\n\n"
        "Fetch the rows in one query: a join, WHERE … IN (…), or your ORM's eager loading.\n\n"
        "[Open the waterfall →](http://localhost:8000/waterfalls/token)"
    )


def test_a_healthy_request_is_not_worth_a_word():
    assert summary([stored(example("healthy"))], BASE_URL) == summary([], BASE_URL) == ""


@pytest.mark.parametrize(
    ("name", "title"),
    [("n-plus-one", "N+1"), ("slow-query", "Slow query"), ("serial-calls", "Serial calls"), ("error", "Error")],
)
def test_each_bundled_example_shows_the_one_fault_that_it_is_named_for(name, title):
    trace = example(name)
    [finding] = trace.findings
    told = words(summary([stored(trace)], BASE_URL))
    assert title in told
    assert finding.subject in told
    assert finding.advice in told


def test_only_the_three_worst_findings_are_told_worst_first():
    traces = [stored(orders(runs=runs, name=f"GET /{runs}"), f"of-{runs}") for runs in (30, 50, 20, 40)]
    assert links(summary(traces, BASE_URL)) == [f"{BASE_URL}waterfalls/of-{runs}" for runs in (50, 40, 30)]


def test_one_fault_in_many_requests_is_told_once():
    traces = [stored(orders(runs=runs), f"of-{runs}") for runs in (30, 50, 40)]
    assert links(summary(traces, BASE_URL)) == [f"{BASE_URL}waterfalls/of-50"]


def test_findings_left_out_are_counted():
    queries = [span(2 + n, 1, "q", 0, 1100 + n, db_statement=f"SELECT * FROM {name}") for n, name in enumerate("abcde")]
    assert summary([stored(report([span(1, None, "GET /", 0, 1110), *queries]))], BASE_URL).endswith("2 more findings.")


def test_a_doubt_about_the_recording_is_told_with_the_finding():
    orphan = span(2, 1, "SELECT", 0, 1500, db_statement="SELECT * FROM orders")
    assert "Caveat: The root span is missing" in words(summary([stored(report([orphan]))], BASE_URL))


@pytest.mark.parametrize(
    ("base_url", "link"),
    [
        ("https://tools.example/copilot/", "https://tools.example/copilot/waterfalls/token"),
        ("http://[::1]:8000", "http://[::1]:8000/waterfalls/token"),
        ("http://a) ![](b", "http://a%29%20%21[]%28b/waterfalls/token"),
    ],
)
def test_the_link_begins_as_the_client_reached_the_gateway(base_url, link):
    assert summary([stored(orders())], base_url).endswith(f"({link})")


def test_every_kind_of_finding_has_a_title():
    assert set(TITLES) == set(get_args(FindingKind))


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
