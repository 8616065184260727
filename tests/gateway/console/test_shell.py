"""What stands around the views: addresses, the header, the layout, and starting up."""

import random

import pytest
from playwright.async_api import expect

from tabmate.analysis.wording import duration
from tabmate.stores.local_model import LocalModel, announce_local_model
from tests.gateway.console.actions import ask, button, export, last_answer, open_view, otlp

pytestmark = pytest.mark.browser


async def test_back_reload_and_a_pasted_link_all_show_their_view(console, page):
    client = await console()
    title = page.locator("#view h2:visible")
    await open_view(page, "Routes")
    await page.get_by_role("searchbox").fill("a&b?c")
    await open_view(page, "Extension")
    await expect(page.locator("#address code")).to_have_text(client.url)
    await page.go_back()
    await page.reload()
    await expect(title).to_have_text("Routes")
    await expect(page.get_by_role("searchbox")).to_have_value("a&b?c")
    await page.go_back()
    await expect(title).to_have_text("No problems yet")

    for address in ("nowhere", "problems/unknown", "requests/%", "requests/..%2Fme", "chats/unknown", "passages/x"):
        await page.goto(f"{client.url}/#/{address}")
        await expect(title).to_have_text("This cannot be shown")


async def test_times_are_written_as_the_findings_write_them_and_an_old_date_has_its_year(console, page):
    await console("gateway")
    seeded = random.Random(1)
    times = [0, 0.004, 0.125, 9.94, 9.95, 12.5, 999.5, 1150, 1250, 1320, 120_000, 5_400_000]
    times += [round(10 ** seeded.uniform(-3, 8), seeded.randrange(4)) for _ in range(2000)]
    module = await page.evaluate_handle("import('/console/scripts/parts/format.js')")
    assert await module.evaluate("(format, times) => times.map(format.duration)", times) == list(map(duration, times))
    assert "2019" in await module.evaluate("format => format.when('2019-06-15T12:00:00Z')")


async def test_a_question_is_not_about_a_request_that_has_expired(console, page):
    client = await console()
    await page.goto(f"{client.url}/#/requests/expired")
    await expect(page.locator("#view")).to_contain_text("There is no such trace")
    await ask(page, "hello")
    await expect(last_answer(page)).to_have_text("Hello from the provider.")


async def test_a_manifest_that_fails_is_said_and_fetched_again(copilot, page):
    client = await copilot("gateway")
    await page.route("**/manifest.json", lambda route: route.fulfill(status=502, body="Bad gateway"))
    await page.goto(client.url)
    await expect(page.locator("#banner")).to_have_text("The server answered 502. Trying again…")
    await page.unroute("**/manifest.json")
    await expect(page.locator("main")).to_be_visible()
    await expect(page.locator("#banner")).to_be_empty()


async def test_a_local_models_download_is_followed(console, page, redis, keys):
    model = LocalModel(name="Tiny", state="downloading", detail="0.4 of 1.1 GB", url="", api_key="")
    await announce_local_model(redis, keys, model)
    await console("gateway", openai_api_base=None, openai_api_key=None)
    await expect(page.locator("#model")).to_have_text("Tiny")
    await expect(page.locator("#banner")).to_have_text("0.4 of 1.1 GB")
    await announce_local_model(redis, keys, model.model_copy(update={"state": "ready"}))
    await expect(page.locator("#banner")).to_be_empty()


async def test_a_narrow_dark_screen_shows_one_part_at_a_time_and_nothing_overflows(console, page, provider):
    provider.queue(f"{'word' * 60}\n\n{'| column ' * 12}|\n{'| - ' * 12}|\n\n```js\n{'code' * 60}\n```")
    await page.set_viewport_size({"width": 340, "height": 640})
    await page.emulate_media(color_scheme="dark")
    client = await console("llm-worker", "interactions")
    await expect(page.locator("body")).to_have_css("background-color", "rgb(18, 16, 25)")
    await export(client, otlp("/" + "long" * 30, queries=30))

    async def nothing_overflows(part):
        await expect(page.locator("main > section:visible")).to_have_id(part)
        too_wide = "all => all.filter(one => one.scrollWidth > one.clientWidth).length"
        assert await page.locator("html, #log, .sheet").evaluate_all(too_wide) == 0

    await page.locator("#problems a").click()
    await expect(page.locator(".line-of-code")).to_be_visible()
    await nothing_overflows("view")
    await button(page, "Chat (new findings)").click()
    await ask(page, "go" * 100)
    await expect(page.locator(".answer", has=page.locator("table")).locator("pre")).to_be_visible()
    await nothing_overflows("chat")
    await button(page, "Hide chat").click()
    await expect(page.locator(".line-of-code")).to_be_visible()
    for name in ("Requests", "Routes", "Chats", "Usage"):
        await open_view(page, name)
        await expect(page.get_by_role("table", name=name)).to_be_visible()
        await nothing_overflows("view")
    for name in ("Problems", "Memory", "Extension"):
        await open_view(page, name)
        await expect(page.get_by_role("region", name=name)).to_be_visible()
        await nothing_overflows("view")

    # A step's number is the first cell of its row, so it is whole wherever the row is.
    step = page.locator("#steps li").first
    await expect(step).to_be_in_viewport(ratio=1)
    assert await step.evaluate("step => getComputedStyle(step, '::before').width") == "28px"
