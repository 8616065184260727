"""The traces that the shop serves itself, through the real analysis."""

import httpx2
import pytest

from examples.shop.app import create_app
from examples.shop.database import create_database
from examples.shop.editing import copy_shop
from examples.shop.pages import ORDERS_PER_PAGE
from examples.shop.server import serving
from tabmate.analysis.examining import analyze
from tabmate.runtime.ports import claimable_port
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    port = claimable_port("127.0.0.1", 0)
    url = f"http://127.0.0.1:{port}"
    with (
        serving(create_app(url, create_database(folder / "shop.db"), copy_shop(folder), serve_traces=True), port),
        httpx2.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        yield client


def trace_of(shop, path):
    shop.put("/admin/sessions/test")
    shop.get("/admin/sessions/test/traces")
    shop.get(path)
    served = wait_until(lambda: (got := shop.get("/admin/sessions/test/traces")).json()["resourceSpans"] and got)
    [trace] = analyze(served.content).traces
    return trace


def found(trace, kind):
    return [finding for finding in trace.findings if finding.kind == kind]


def test_the_first_page_is_healthy(shop):
    # On a busy machine any one request may stall.
    assert any(trace_of(shop, "/").findings == [] for _ in range(5))


def test_the_orders_page_runs_one_query_for_each_order(shop):
    [finding] = found(trace_of(shop, "/orders"), "n_plus_one")
    assert finding.count == ORDERS_PER_PAGE == 48
    assert "FROM lines" in finding.subject


def test_the_button_changes_the_code_that_runs_and_changes_it_back(shop):
    slow = trace_of(shop, "/orders")
    assert "Fix the code" in shop.get("/orders").text
    assert "Undo the fix" in shop.post("/admin/fix", follow_redirects=True).text
    fixed = trace_of(shop, "/orders")
    shop.post("/admin/fix")
    again = trace_of(shop, "/orders")

    assert [statement.count for statement in fixed.statements] == [1, 1]
    assert found(again, "n_plus_one")
    changed = [trace.work.versions["shop"].differs_from(slow.work.versions["shop"]) for trace in (fixed, again)]
    assert changed == [True, False]


def test_the_report_has_a_slow_query(shop):
    [finding] = found(trace_of(shop, "/report"), "slow_query")
    assert "JOIN lines" in finding.subject


def test_shipping_asks_a_second_service_four_times_in_a_row(shop):
    trace = trace_of(shop, "/shipping")
    assert [finding.count for finding in found(trace, "serial_calls")] == [4]
    assert {span.service for span in trace.spans} == {"shop", "carriers"}


def test_the_invoices_page_fails_on_a_missing_table(shop):
    [finding] = found(trace_of(shop, "/invoices"), "error")
    assert "no such table: invoices" in finding.detail
    assert shop.get("/invoices").status_code == 500


def test_a_session_begins_with_the_page_that_activated_it_and_gets_each_trace_once(shop):
    trace_of(shop, "/returns")
    assert shop.put("/admin/sessions/new").json() == {}
    assert [trace.name for trace in analyze(shop.get("/admin/sessions/new/traces").content).traces] == ["GET /returns"]
    assert shop.get("/admin/sessions/new/traces").json() == {"resourceSpans": []}


def test_a_closed_session_is_told_nothing(shop):
    shop.put("/admin/sessions/closed")
    assert shop.delete("/admin/sessions/closed").json() == {}
    trace_of(shop, "/")
    assert shop.get("/admin/sessions/closed/traces").json() == {"resourceSpans": []}


def test_a_return_is_confirmed_as_text(shop):
    page = shop.post("/returns", data={"order": 7, "reason": "<b>torn</b>"}).text
    assert "Order #7 may be sent back: &lt;b&gt;torn&lt;/b&gt;" in page
