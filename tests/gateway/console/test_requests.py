import json

import pytest
from playwright.async_api import expect

from tests.gateway.console.actions import (
    ask,
    button,
    copied,
    drop,
    export,
    last_answer,
    open_view,
    otlp,
    question_box,
    rows,
    waterfall,
)

pytestmark = pytest.mark.browser

EXAMPLES = [
    ("Healthy", "nothing wrong"),
    ("An error", "Error"),
    ("Serial calls", "Serial calls"),
    ("Slow query", "Slow query"),
    ("N+1", "48 times"),
]


async def test_each_example_shows_its_finding_and_its_waterfall_and_can_be_asked_about(console, page, provider):
    await console("llm-worker", "interactions")
    for count, (example, finding) in enumerate(EXAMPLES, 1):
        await open_view(page, "Requests")
        await page.get_by_role("link", name="Add a trace").click()
        await page.locator("#examples").get_by_text(example, exact=True).click()
        await expect(page.locator(".answer")).to_have_count(count + 1)
        await expect(last_answer(page)).to_contain_text(finding)
        await expect(waterfall(page).locator("#name")).to_contain_text("GET /")

    await ask(page, "Why was that slow?")
    await expect(last_answer(page)).to_have_text("Hello from the provider.")
    assert "GET /orders" in provider.requests[-1].text
    await page.reload()
    await page.get_by_role("link", name="Open the waterfall").first.click()
    await expect(waterfall(page).locator("#findings")).to_contain_text("Error")
    await open_view(page, "Problems")
    await expect(page.get_by_text("Waiting for the first span…")).to_be_visible()


async def test_each_dropped_file_gets_its_own_line_and_what_is_no_trace_is_not_kept(console, page, provider):
    await console("llm-worker", "interactions")
    trace = otlp("/<img src=x>", queries=20)
    package = json.dumps({"name": "quetzal", "version": "1.0.0"})
    await drop(page, {"cut.har": '{"log": ', "<b>good.json": f"\ufeff{trace}", "package.json": package, "empty": ""})
    answers = page.locator(".answer:has(.file)")
    await expect(answers.locator(".file")).to_have_text(["cut.har", "<b>good.json", "package.json", "empty"])
    await expect(answers).to_contain_text(["JSON", "N+1", "Not a trace", "It is empty."])
    await expect(page.locator("#view-status")).to_contain_text("package.json: Not a trace")
    await expect(waterfall(page).locator("#name")).to_have_text("GET /<img src=x>")
    await expect(page.locator("#log img")).to_have_count(0)

    await expect(button(page, "Delete: GET /<img src=x>")).to_be_visible()  # the frame has loaded
    await drop(waterfall(page), {"again.json": trace})
    await expect(answers).to_have_count(5)
    await expect(answers.last).to_contain_text("N+1")
    await ask(page, "What do you know?")
    await expect(last_answer(page)).to_have_text("Hello from the provider.")
    assert "quetzal" not in provider.requests[-1].text


async def test_a_prompt_is_about_the_selected_trace(console, page):
    client = await console("llm-worker", "interactions")
    await export(client, otlp("/orders", queries=2), otlp("/stock", queries=2, table="shelves"))
    await open_view(page, "Requests")
    await expect(rows(page)).to_have_count(2)
    await rows(page).filter(has_text="/orders").click()
    await expect(question_box(page)).to_have_attribute("placeholder", "Ask about this request")
    await button(page, "Slow queries").click()
    await expect(last_answer(page).get_by_role("table")).to_contain_text("FROM lines")
    await expect(last_answer(page).locator(".chart dd").first).to_contain_text("ms")
    await page.reload()
    await expect(page.locator(".chart")).to_have_count(1)


async def test_requests_come_live_and_are_sorted_searched_compared_and_deleted(console, page):
    client = await console("interactions")
    await open_view(page, "Requests")
    await expect(page.get_by_text("No request has come yet.")).to_be_visible()
    await export(client, otlp("/orders", queries=20), otlp("/orders", queries=1))
    await expect(rows(page).locator(".kinds")).to_have_text(["Healthy", "N+1"])
    await rows(page).first.get_by_role("checkbox").press("Space")
    await export(client, otlp("/"))
    took = rows(page).locator(".number")
    await expect(took).to_have_text(["10 ms", "30 ms", "410 ms"])
    await expect(rows(page).get_by_role("checkbox", checked=True)).to_be_focused()

    await button(page, "Took").click()
    await expect(took).to_have_text(["410 ms", "30 ms", "10 ms"])
    await rows(page).first.get_by_role("checkbox").check()
    await button(page.locator("#view"), "Compare").click()
    await expect(page.locator(".tiles")).to_contain_text("\N{MINUS SIGN}380 ms")
    await expect(page.get_by_role("table", name="Findings")).to_contain_text("Gone")

    await export(client, otlp("/orders/old", status=404))
    await open_view(page, "Requests")
    await page.get_by_role("searchbox").fill("404")
    await expect(rows(page).locator(".status, .kinds")).to_have_text(["404", "No findings"])
    await open_view(page, "Routes")
    await expect(rows(page).first.locator(".number")).to_contain_text(["2", "0", "ms", "ms"])
    await rows(page).first.click()
    await expect(page.locator("#view h2")).to_have_text("GET /orders")
    await expect(took).to_have_text(["30 ms", "410 ms"])
    await rows(page).first.get_by_role("button").click()
    await button(page, "Delete").click()
    await expect(took).to_have_text(["410 ms"])


async def test_a_sort_is_of_all_the_requests_and_back_returns_to_the_place_in_it(console, page):
    client = await console("interactions")
    await export(client, otlp("/oldest", queries=2), *(otlp("/") for _ in range(104)))
    await open_view(page, "Requests")
    await expect(page.get_by_text("100 of 105")).to_be_visible()
    await button(page, "Took").click()
    await expect(rows(page).first).to_contain_text("/oldest")
    await button(page, "Show more").click()
    await expect(rows(page)).to_have_count(105)

    far_down = rows(page).nth(102).get_by_role("link")
    for go_back in (page.go_back, page.locator("#view").get_by_role("link", name="Requests").click):
        await far_down.click()
        await expect(waterfall(page).locator("#name")).to_have_text("GET /")
        await go_back()
        await expect(far_down).to_be_focused()
        await expect(far_down).to_be_in_viewport()
        await expect(rows(page).first).to_contain_text("/oldest")


async def test_an_open_request_takes_the_keys_at_once_and_is_linked_to_and_deleted(console, page):
    client = await console("interactions")
    await export(client, otlp("/orders", queries=20))
    await open_view(page, "Requests")
    await rows(page).get_by_role("link").press("Enter")
    frame = waterfall(page)
    await expect(frame.get_by_role("tree")).to_be_focused()

    async def goes_down_to(position):
        await page.keyboard.press("ArrowDown")
        await expect(frame.get_by_role("treeitem", selected=True)).to_have_id(f"row-{position}")

    await goes_down_to(1)
    await button(frame, "Critical path only").click()
    await goes_down_to(2)
    await button(page, "Copy link").click()
    await copied(page, page.url)
    await goes_down_to(3)
    await button(frame, "Findings").click()
    await frame.get_by_role("button", name="N+1").click()
    await goes_down_to(2)

    await button(page, "Delete: GET /orders").click()
    await button(page, "Delete").click()
    await expect(page.get_by_text("No request has come yet.")).to_be_visible()
