"""`make demo` as its own processes, met as the extension meets it."""

import asyncio
import re
import subprocess
import sys

import pytest

from tabmate.runtime.ports import claimable_port
from tests.support.client import Client
from tests.support.rendering import links, rows
from tests.support.waiting import eventually, wait_until

pytestmark = [pytest.mark.install, pytest.mark.timeout(400)]

OTHER_PAGES = {
    "/report": "JOIN lines",
    "/forecast": "simulate",
    "/shipping": "/carriers/",
    "/invoices": "no such table",
}


async def test_the_printed_steps_lead_from_a_slow_page_to_a_proved_fix(processes):
    port, shop_port = (claimable_port("127.0.0.1", 0) for _ in range(2))
    demo = processes.start(sys.executable, "-m", "examples.shop", f"--port={port}", f"--shop-port={shop_port}")
    processes.wait_for(demo, lambda: "The shop is running" in demo.log.read_text())
    tabmate, shop = Client(f"http://127.0.0.1:{port}"), Client(f"http://127.0.0.1:{shop_port}")
    try:
        rule, *_ = (await tabmate.get("/manifest.json")).json["onHttpRequest"]
        assert re.search(rule["condition"]["urlRegex"], f"http://localhost:{shop_port}/orders")

        await shop.get("/orders")  # the page that activates the copilot comes before its session
        session = await tabmate.session()

        async def poll():
            return (await tabmate.post(f"/sessions/{session}/interactions")).json["summary"]

        summary = await eventually(poll)
        assert "Ran 48 times" in summary
        assert "templates/orders.html:19" in summary
        assert (await tabmate.get(links(summary)[0].removeprefix(tabmate.url))).status == 200
        assert rows((await tabmate.ask(session, "show slow queries for last trace")).text)[1][1] == "48"

        place = re.search(r"examples/shop/pages.py:\d+", summary)[0]
        enter, check, fix = re.findall(r"(?m)^ {7}((?:cd|tabmate) .*)", demo.log.read_text())

        async def typed(command):
            options = {"capture_output": True, "text": True}
            return await asyncio.to_thread(subprocess.run, ["sh", "-c", f"{enter}; {command}"], **options)

        checked = await typed(check)
        assert (checked.returncode, f"Change {place}" in checked.stdout) == (1, True), checked
        fixed = await typed(fix)
        assert (fixed.returncode, "selectinload(Order.lines)" in fixed.stdout) == (0, True), fixed
        assert (await typed(check)).returncode == 0
        for _ in range(3):
            await shop.get("/orders")

        async def hears_of_the_fix():
            return "Fixed: N+1 in GET /orders" in await poll()

        await eventually(hears_of_the_fix)

        assert "Undo the fix" in (await shop.get("/orders")).content.decode()

        for path, finding in OTHER_PAGES.items():
            await shop.get(path)
            assert finding in await eventually(poll)

        [flow] = (await tabmate.ask(session, "Start a return for order 99998, the bags arrived torn.")).flows
        goto, *fills, _ = flow["steps"]
        form = (await shop.get(goto["value"])).content.decode()
        assert [f'id="{fill["selector"][1:]}"' in form for fill in fills] == [True, True]
    finally:
        demo.terminate()
    assert demo.wait() == 0


async def test_with_api_keys_the_shops_problems_are_shown_though_no_key_may_export(processes):
    port, shop_port = (claimable_port("127.0.0.1", 0) for _ in range(2))
    keys = {"api_keys": "ana:key-of-ana", "api_key_scopes": "ana:problems"}
    demo = processes.start(sys.executable, "-m", "examples.shop", f"--port={port}", f"--shop-port={shop_port}", **keys)
    wait_until(lambda: demo.poll() is not None or "The shop is running" in demo.log.read_text(), timeout=300)

    async def problems():
        return (await Client(f"http://127.0.0.1:{port}", "key-of-ana").get("/problems")).json["problems"]

    try:
        await Client(f"http://127.0.0.1:{shop_port}").get("/orders")
        assert "Order.lines" in [problem["remedy"]["subject"] for problem in await eventually(problems)]
    finally:
        demo.terminate()
        demo.wait()
