"""The console beside `make demo`."""

import re
import sys

import pytest
from playwright.async_api import expect

from tabmate.runtime.ports import claimable_port
from tests.gateway.console.actions import open_view, rows
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.browser, pytest.mark.timeout(240)]

HEALTHY_PAGES = ["/", "/returns"]
# A busy machine may make any page slow, so only the kinds that no clock decides are looked at.
UNTIMED = re.compile(r"^(Error|N\+1|Broken resource)")


async def test_a_browsers_first_visit_shows_the_loop_and_a_missing_file_and_no_other_fault(processes, page):
    port, shop_port = (claimable_port("127.0.0.1", 0) for _ in range(2))
    demo = processes.start(sys.executable, "-m", "examples.shop", f"--port={port}", f"--shop-port={shop_port}")
    wait_until(lambda: demo.poll() is not None or "The shop is running" in demo.log.read_text(), timeout=180)
    try:
        await page.goto(f"http://127.0.0.1:{port}/#/requests")
        await expect(page.get_by_text("No request has come yet.")).to_be_visible()
        shop = await page.context.new_page()
        for path in HEALTHY_PAGES:
            await shop.goto(f"http://127.0.0.1:{shop_port}{path}")
        for name in ("GET /", "GET /returns"):
            row = rows(page).filter(has=page.get_by_role("link", name=name, exact=True))
            await expect(row.locator(".status")).to_have_text("200")

        await shop.goto(f"http://127.0.0.1:{shop_port}/orders")
        await shop.evaluate("document.body.append(Object.assign(new Image(), { src: '/static/missing.png' }))")
        await expect(page.locator("#log")).to_contain_text("N+1")
        await open_view(page, "Problems")
        found = page.locator("#problems h3").filter(has_text=UNTIMED).get_by_role("link")
        await expect(found).to_have_text(["/orders", "GET /orders"])
    finally:
        demo.terminate()
        demo.wait()
