"""The waterfall page in a real Chromium."""

import pytest
from playwright.async_api import expect

from tests.support.trace_reports import MARKUP, full_of, orders, report, span

pytestmark = pytest.mark.browser


@pytest.fixture
def opened(copilot, keep, page):
    """`await opened(trace)` is its page."""

    async def open(trace, fragment=""):
        client = await copilot("gateway")
        await page.goto(client.url + await keep(await client.session(), trace) + fragment)
        return page

    return open


def selected(page):
    return page.get_by_role("treeitem", selected=True)


async def test_findings_and_the_critical_path_are_marked_and_can_be_explored(opened):
    audit = span(9, 1, "audit", 10, 5)  # beside the first query, so the request never waited for it
    queries = [span(2 + n, 1, "q", 100 * n, 100, db_statement=f"SELECT * FROM lines WHERE id = {n}") for n in range(6)]
    page = await opened(report([span(1, None, "GET /orders", 0, 610), audit, *queries]))
    await expect(page.get_by_role("heading", level=1)).to_have_text("GET /orders took 610 ms")
    await expect(page.get_by_role("treeitem")).to_have_count(8)
    await expect(page.get_by_role("treeitem", name="on the critical path, finding 1")).to_have_count(6)

    await page.get_by_role("button", name="Critical path only").click()
    await expect(page.get_by_role("status")).to_have_text("7 of 8 rows")
    await page.get_by_role("button", name="N+1").click()
    await expect(page.get_by_label("Selected span")).to_contain_text("SELECT * FROM lines WHERE id = ?")
    await page.get_by_role("tree").press("Enter")
    await expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()


async def test_ten_thousand_spans_draw_only_the_rows_in_sight_and_each_can_be_reached(opened):
    page = await opened(orders(runs=9998, each_ms=1), "#span-5000")
    await expect(page.get_by_role("status")).to_have_text("10,000 rows")
    await expect(selected(page)).to_have_id("row-5000")
    await expect(selected(page)).to_be_in_viewport()
    assert await page.get_by_role("treeitem").count() < 60

    await page.keyboard.press("End")
    await expect(selected(page)).to_have_id("row-9999")
    await expect(selected(page)).to_be_in_viewport()
    await page.get_by_label("Find a span").fill("id from orders")
    await expect(page.get_by_role("treeitem")).to_have_count(2)
    await expect(page.get_by_role("treeitem").last).to_be_in_viewport()


async def test_a_chain_ten_thousand_deep_can_be_folded(opened):
    page = await opened(report([span(n + 1, n, f"step {n}", n, 20_000 - 2 * n) for n in range(10_000)]), "#span-9999")
    await expect(selected(page)).to_have_text("step 99992 ms")
    await page.get_by_role("button", name="Collapse all").click()
    await expect(page.get_by_role("treeitem")).to_have_count(2)


async def test_markup_in_a_span_stays_text(opened):
    page = await opened(full_of(MARKUP), "#span-2")
    await expect(page.get_by_role("heading", level=1)).to_contain_text(MARKUP)
    await expect(page.get_by_label("Selected span")).to_contain_text(MARKUP)
    assert await page.locator("img").count() == 1  # the logo
