import re

import pytest
from playwright.async_api import expect

from tabmate.analysis.formats.page_report import Uncaught
from tests.gateway.console.actions import (
    button,
    conversation,
    copied,
    export,
    last_answer,
    open_view,
    otlp,
    question_box,
    rows,
    waterfall,
)
from tests.support.browsing import report
from tests.support.page_reports import START, action, call, frame
from tests.support.waiting import eventually

pytestmark = pytest.mark.browser


def problems(page):
    return page.locator("#problems li")


async def findings_told(page):
    """Those that the chat describes, and those that it counts beside a link to the list."""
    text = await page.locator("#log").inner_text()
    return text.count("N+1.") + sum(map(int, re.findall(r"(\d+) more", text)))


async def test_a_lead_reaches_the_worst_problems_line_of_code_and_acts_on_it(copilot, page, provider):
    client = await copilot("llm-worker", "interactions")
    often = [otlp("/orders", queries=20) for _ in range(3)]
    await export(client, otlp("/stock", queries=40, table="shelves"), *often, otlp("/"))
    await page.goto(client.url)
    await expect(problems(page).get_by_role("link")).to_have_text(["GET /orders", "GET /stock"])
    await expect(problems(page).first).to_contain_text("seen 3 times")

    await problems(page).first.click()
    await expect(page.locator(".line-of-code code")).to_have_text("shop/views.py:42 in list_lines")
    await expect(page.locator(".line-of-code")).to_be_in_viewport()

    await button(page, "Copy bug report").click()
    bug_report = await client.get(f"/problems/{page.url.rpartition('/')[2]}/report")
    await copied(page, bug_report.content.decode())
    await button(page, "Ask the copilot").click()
    await expect(page.get_by_text("Hello from the provider.")).to_be_visible()
    assert "shop/views.py:42 in list_lines" in provider.requests[-1].text
    await page.get_by_role("link", name="Open an example").click()
    await expect(waterfall(page).locator("#findings")).to_contain_text("shop/views.py:42 in list_lines")


async def test_a_problems_page_leads_with_the_change_and_gives_the_steps_that_led_there(console, page):
    client = await console("interactions")
    step = {"model": "Order", "module": "shop.models", "name": "lines", "many": True}
    place = {"form": "query", "file": "shop/queries.py", "line": 7, "function": "orders", "path": [step]}
    row_loop = {"orm": "django", "result": 1, "how": "relation", "step": step, "places": [place]}
    await export(client, otlp("/orders", queries=3, row_loop=row_loop))
    await expect(problems(page).locator(".place")).to_have_text("shop/queries.py:7 in orders")

    await problems(page).first.click()

    await expect(page.locator(".what-to-do .line-of-code code")).to_have_text("shop/queries.py:7 in orders")
    await expect(page.locator(".what-to-do .snippet code")).to_have_text('prefetch_related("lines")')
    await expect(page.get_by_text("It runs at shop/views.py:42 in list_lines.")).to_be_visible()

    error = Uncaught(start=5, type="TypeError", message="total is undefined", stack=[frame("save")])
    steps = [{"kind": "page", "label": "/orders"}, {"kind": "click", "label": "<b>Save</b>"}]
    await client.post("/_tabmate/page", report(action(errors=[error], steps=steps)))
    await page.go_back()
    await expect(problems(page).locator(".chip")).to_have_text(["Error", "N+1"])
    await expect(problems(page).locator("h3 small")).to_have_text(["shop, in the browser", "shop"])
    await problems(page).first.click()
    await expect(page.locator(".steps li")).to_contain_text(["/orders", "<b>Save</b>"])

    await client.post("/_tabmate/page", report(action(label="Pay", requests=[call("/api/pay", status=500)])))
    for number in range(3):
        mended = action(start=START + 1000 * (number + 1), scripts={"/static/app.js": "a2"})
        await client.post("/_tabmate/page", report(mended))
    await expect(page.locator(".fixed-note")).to_contain_text("It had shown 1 time, and no longer does (3 clean runs).")
    await open_view(page, "Requests")
    await expect(rows(page).filter(has_text="Pay").locator(".status, .kinds")).to_have_text(["500", "Failed"])


async def test_the_empty_list_gives_the_command_and_notices_the_first_span(console, page):
    client = await console("interactions")
    await expect(page.locator("#view pre")).to_contain_text(f"tabmate trace --url {client.url} -- ")
    await expect(page.get_by_text("Waiting for the first span…")).to_be_visible()
    await export(client, otlp("/"))
    await expect(page.get_by_text("Spans are arriving: 1 request so far")).to_be_visible()
    await export(client, otlp("/orders", queries=20))
    await expect(problems(page)).to_have_count(1)
    await expect(last_answer(page)).to_contain_text("N+1")


async def test_problems_are_searched_filtered_and_muted(console, page):
    client = await console("interactions")
    await export(client, otlp("/orders", queries=20), otlp("/report<img>", queries=1, query_ms=3000, table="sales"))
    links = problems(page).get_by_role("link")
    await expect(links).to_have_text(["GET /report<img>", "GET /orders"])
    await page.get_by_label("Kind").select_option("N+1")
    await expect(links).to_have_text(["GET /orders"])
    await page.get_by_role("searchbox").fill("sales")
    await expect(page.get_by_text("Nothing matches.")).to_be_visible()
    await page.get_by_label("Kind").select_option("All kinds")
    await expect(links).to_have_text(["GET /report<img>"])
    await page.get_by_role("searchbox").clear()
    await expect(links).to_have_count(2)

    await page.get_by_role("button", name="Mute: Slow query").dblclick()
    await expect(links).to_have_text(["GET /orders"])
    await expect(links).to_be_focused()
    await page.get_by_role("button", name="muted 1").click()
    await page.reload()
    await page.get_by_role("button", name="Unmute: Slow query").click()
    await expect(page.get_by_role("button", name="open 2")).to_be_visible()


async def test_a_problem_shows_its_whole_statement_and_its_way_to_being_fixed(console, page):
    client = await console("interactions")
    table = "lines_" * 30
    await export(client, otlp("/orders", queries=20, table=table))
    await problems(page).first.click()
    statement = page.locator("#view pre")
    await expect(statement).to_have_text(f"SELECT * FROM {table} WHERE id = ?")
    assert await statement.evaluate("pre => pre.scrollWidth <= pre.clientWidth")

    await export(client, otlp("/orders", queries=1))
    await expect(page.locator(".waiting")).to_contain_text("on the same code")
    joined = {"queries": 1, "table": f"orders JOIN {table}", "version": "2"}
    await export(client, *(otlp("/orders", **joined) for _ in range(3)))
    await expect(page.locator(".fixed-note")).to_contain_text("took 410 ms, and now takes 30 ms")
    await page.get_by_role("button", name="Reopen").click()
    await page.get_by_role("button", name="Mark fixed").click()
    await expect(page.locator(".fixed-note")).to_contain_text("Marked fixed")
    history = ["First seen", "Fixed, as its runs proved", "Reopened", "Marked fixed"]
    await expect(page.locator(".history span")).to_have_text(history)


async def test_a_finding_takes_neither_the_keyboard_nor_the_waterfall_being_read(console, page):
    client = await console("interactions")
    await export(client, otlp("/orders", queries=20))
    await last_answer(page).get_by_role("link", name="waterfall").click()
    await question_box(page).focus()
    await expect(waterfall(page).locator("#name")).to_have_text("GET /orders")
    await page.keyboard.type("why is")
    await export(client, otlp("/stock", queries=20, table="shelves"))
    await expect(last_answer(page)).to_contain_text("/stock")
    await page.keyboard.type(" it slow")
    await expect(question_box(page)).to_have_value("why is it slow")
    await expect(waterfall(page).locator("#name")).to_have_text("GET /orders")


async def test_a_hidden_tab_and_a_second_tab_both_show_the_findings_of_forty_page_loads(console, page):
    await page.add_init_script("Object.defineProperty(document, 'hidden', { value: true, configurable: true })")
    client = await console("interactions")
    second = await page.context.new_page()
    await second.goto(client.url)
    await expect(second.locator("main")).to_be_visible()
    names = [f"{first}{last}" for first in "abcde" for last in "stuvwxyz"]
    await export(client, *(otlp(f"/{name}", queries=12, table=name) for name in names))

    async def both_tell_of_forty():
        return [await findings_told(tab) for tab in (page, second)] == [40, 40]

    await eventually(both_tell_of_forty)
    await expect(problems(second)).to_have_count(40)
    await page.evaluate("delete document.hidden")
    await expect(problems(page)).to_have_count(40)


async def test_a_second_tab_does_not_make_the_first_repeat_a_finding(console, page):
    client = await console("interactions")
    await export(client, otlp("/orders", queries=20))
    await expect(last_answer(page)).to_contain_text("/orders")
    second = await page.context.new_page()
    await second.goto(client.url)
    await expect(second.locator("main")).to_be_visible()
    await export(client, otlp("/orders", queries=21))
    await expect(last_answer(second)).to_contain_text("/orders")

    await export(client, otlp("/stock", queries=20, table="shelves"))
    await expect(conversation(page)).to_contain_text(["/orders", "/stock"])
    await expect(conversation(page)).to_have_count(2)
    await page.reload()
    await expect(conversation(page)).to_have_count(2)


async def test_a_finding_that_waited_for_a_reload_is_shown_once(console, page):
    await page.route("**/interactions", lambda route: route.abort())
    client = await console("interactions")
    [session] = (await client.get("/sessions")).json["sessions"]
    await export(client, otlp("/orders", queries=20))

    async def it_waits():
        return (await client.get(f"/sessions/{session['id']}")).json["notices"]

    await eventually(it_waits)
    await page.reload()
    await expect(conversation(page)).to_contain_text(["/orders"])
    await page.unroute("**/interactions")
    await export(client, otlp("/stock", queries=20, table="shelves"))
    await expect(last_answer(page)).to_contain_text("/stock")
    assert await findings_told(page) == 2
