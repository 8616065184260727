"""The console beside `make demo`."""

import sys

import pytest
from playwright.async_api import expect

from tabmate.runtime.ports import claimable_port
from tests.gateway.console.actions import conversation, open_view, rows

pytestmark = [pytest.mark.browser, pytest.mark.timeout(240)]

HEALTHY_PAGES = ["/", "/returns"]


async def test_the_first_load_of_each_healthy_page_is_silent_and_the_slow_one_is_not(processes, page):
    port, shop_port = (claimable_port("127.0.0.1", 0) for _ in range(2))
    demo = processes.start(sys.executable, "-m", "examples.shop", f"--port={port}", f"--shop-port={shop_port}")
    processes.wait_for(demo, lambda: "The shop is running" in demo.log.read_text())
    try:
        await page.goto(f"http://127.0.0.1:{port}/#/requests")
        await expect(page.get_by_text("No request has come yet.")).to_be_visible()
        shop = await page.context.new_page()
        for path in HEALTHY_PAGES:
            await shop.goto(f"http://127.0.0.1:{shop_port}{path}")
        for name in ("GET /", "GET /returns"):
            row = rows(page).filter(has=page.get_by_role("link", name=name, exact=True))
            await expect(row.locator(".kinds")).to_have_text("Healthy")

        await shop.goto(f"http://127.0.0.1:{shop_port}/orders")
        await expect(conversation(page).last).to_contain_text("N+1")
        await expect(conversation(page)).to_have_count(1)
        await open_view(page, "Problems")
        await expect(page.locator("#problems a")).to_have_text(["GET /orders"])
    finally:
        demo.terminate()
        demo.wait()
