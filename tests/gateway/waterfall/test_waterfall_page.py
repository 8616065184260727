"""The waterfall page in a real Chromium."""

import json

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


@pytest.mark.parametrize(("width", "height"), [(1280, 800), (790, 660), (360, 520)])
async def test_a_selected_span_and_its_details_are_both_in_sight_and_its_name_can_be_read(opened, page, width, height):
    await page.set_viewport_size({"width": width, "height": height})
    await opened(
        report([span(n + 1, n, f"HTTP GET /customers/{n}/cart", n, 200 - 2 * n) for n in range(60)]), "#span-20"
    )
    await page.locator("#row-21").click()
    await expect(selected(page)).to_be_in_viewport(ratio=1)
    details = page.get_by_label("Selected span")
    await expect(details.get_by_role("heading")).to_have_text("HTTP GET /customers/21/cart")
    await expect(details.get_by_text("Self time")).to_be_in_viewport(ratio=1)
    assert await selected(page).locator(".label").evaluate("label => label.scrollWidth <= label.clientWidth")

    await page.get_by_label("Find a span").fill("xqzzy")
    await expect(page.get_by_text("No span matches.")).to_be_in_viewport(ratio=1)


async def test_a_span_shows_its_line_of_code_its_stack_and_where_its_own_time_went(opened):
    stack = f'Traceback (most recent call last):\n  File "shop/tax.py", line 9, in rate\nKeyError: {MARKUP}'
    own_time = json.dumps([{"file": "shop/pdf.py", "line": 7, "function": "draw", "ms": 800}])
    code = {"code_filepath": "shop/views.py", "code_lineno": "42", "code_function": "invoice"}
    spans = [
        span(1, None, "GET /", 0, 1000),
        span(2, 1, "tax", 1, 50, error="no rate", exception_stacktrace=stack, **code),
    ]
    spans[0]["tags"]["tabmate.own_time"] = own_time
    page = await opened(report(spans))
    details = page.get_by_label("Selected span")
    await expect(details.get_by_role("listitem")).to_have_text(["800 msshop/pdf.py:7 in draw"])
    await page.keyboard.press("End")
    await expect(details.locator(".place")).to_contain_text(".py:")
    await expect(details.locator("pre")).to_contain_text('File "shop/tax.py", line 9')
    assert await page.locator("img").count() == 1  # the logo
