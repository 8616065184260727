import json
from importlib.resources import files

import pytest
from playwright.async_api import expect

from tabmate.stores.local_model import LocalModel, announce_local_model
from tests.gateway.console.actions import ask, button, last_answer

pytestmark = pytest.mark.browser

SLOW_QUERY = (files("tabmate_gateway") / "console/examples/slow-query.json").read_text()
EXAMPLES = [
    ("Healthy", "nothing wrong"),
    ("An error", "Error."),
    ("Serial calls", "Serial calls."),
    ("N+1", "run 48 times: an N+1"),
    ("N+1", "run 48 times: an N+1"),  # asked for again, it is told again
    ("Slow query", "Slow query."),
]
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  const drop = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
  document.querySelector("#log").dispatchEvent(drop);
}"""


def waterfall(page):
    return page.frame_locator("#waterfall")


async def test_each_example_shows_its_finding_and_its_waterfall_and_can_be_asked_about(console, page, provider):
    await console("llm-worker", "interactions")
    for count, (example, finding) in enumerate(EXAMPLES, 1):
        if count > 1:
            await button(page, "Add a trace").click()
        await page.locator("#examples").get_by_text(example, exact=True).click()
        await expect(page.locator(".answer")).to_have_count(count + 1)
        await expect(last_answer(page)).to_contain_text(finding)
        name = (await page.locator("#trace-list option:checked").inner_text()).split(" · ")[0]
        await expect(waterfall(page).locator("#name")).to_have_text(name)

    await button(page, "Slow queries").click()
    await expect(last_answer(page).get_by_role("table")).to_contain_text("SELECT")
    await expect(last_answer(page).locator(".chart dd").first).to_contain_text("ms")
    assert not provider.requests
    await ask(page, "Why was that slow?")
    await expect(last_answer(page)).to_have_text("Hello from the provider.")
    assert name in provider.requests[-1].text

    await page.reload()
    await expect(page.locator(".chart")).to_have_count(1)
    await page.get_by_role("link", name="Open the waterfall").first.click()
    await expect(waterfall(page).locator("#findings")).to_contain_text("Error")


async def test_a_dropped_file_stays_text_and_a_wrong_one_is_explained(console, page):
    await console("interactions")
    status = page.locator("#trace-status")
    await page.evaluate(DROP, ["notes.json", '{"a": 1}'])
    await expect(status).to_have_text("notes.json: It holds no trace in a format that Tabmate reads.")
    await page.locator("#file").set_input_files({"name": "cut.har", "mimeType": "text/plain", "buffer": b'{"log": '})
    await expect(status).to_contain_text("cut.har: ")

    trace = json.loads(SLOW_QUERY)
    for scope in trace["resourceSpans"][0]["scopeSpans"]:
        for span in scope["spans"]:
            span["name"] = "<img src=x> ![a](http://example.com)"
            attributes = span.get("attributes", [])
            span["attributes"] = [one for one in attributes if not one["key"].startswith(("http", "url"))]
    await page.evaluate(DROP, ["trace.json", "\ufeff" + json.dumps(trace)])
    await expect(last_answer(page)).to_contain_text("<img src=x> ![a](http://example.com)")
    await expect(page.locator("#trace-list")).to_contain_text("<img src=x>")
    await expect(page.locator("#log img")).to_have_count(0)


async def test_an_exported_trace_appears_by_itself(console, page):
    client = await console("interactions")
    await page.request.post(f"{client.url}/v1/traces", data=SLOW_QUERY, headers={"Content-Type": "application/json"})
    await expect(last_answer(page)).to_contain_text("Slow query.")
    await expect(waterfall(page).locator("#findings")).to_contain_text("Slow query")


async def test_memories_are_seen_searched_added_and_deleted(console, page):
    client = await console(memory_enabled=True)
    facts = [{"text": f"Ticket {number} is closed."} for number in range(34)]
    await page.request.post(f"{client.url}/memories", data={"memories": facts})
    await button(page, "Memory").click()
    memories = page.locator("#memories p")
    await expect(memories).to_have_count(30)
    await button(page, "Show more").click()
    await expect(memories).to_have_count(34)

    await page.get_by_label("A fact to remember").fill("I keep <b>bees</b>.")
    await page.keyboard.press("Enter")
    await expect(memories.first).to_have_text("I keep <b>bees</b>.")
    await page.get_by_role("searchbox").fill("ticket 17")
    await expect(memories.first).to_have_text("Ticket 17 is closed.")
    await button(page, "Delete: Ticket 17 is closed.").click()
    await expect(page.locator("#memory-status")).to_have_text("Deleted.")

    async def stored():
        return (await (await page.request.get(f"{client.url}/memories?limit=100")).json())["memories"]

    await button(page, "Delete all").click()
    await page.keyboard.press("Enter")  # the safe choice has the focus
    assert len(await stored()) == 34
    await button(page, "Delete all").click()
    await button(page, "Delete them").click()
    await expect(memories).to_have_count(0)
    assert await stored() == []


async def test_a_local_models_download_is_followed(console, page, redis, keys):
    model = LocalModel(name="Tiny", state="downloading", detail="0.4 of 1.1 GB", url="", api_key="")
    await announce_local_model(redis, keys, model)
    await console("gateway", openai_api_base=None, openai_api_key=None)
    await expect(page.locator("#model")).to_have_text("Tiny0.4 of 1.1 GB")
    await announce_local_model(redis, keys, model.model_copy(update={"state": "ready"}))
    await expect(page.locator("#model")).to_have_attribute("data-state", "ready")


async def test_a_narrow_dark_screen_shows_one_part_at_a_time_and_nothing_overflows(console, page, provider):
    provider.queue(f"{'word' * 60}\n\n{'| column ' * 12}|\n{'| - ' * 12}|\n\n```js\n{'code' * 60}\n```")
    await page.set_viewport_size({"width": 340, "height": 640})
    await page.emulate_media(color_scheme="dark")
    client = await console()
    await expect(page.locator("body")).to_have_css("background-color", "rgb(18, 16, 25)")
    await ask(page, "go")
    await expect(last_answer(page).locator("pre")).to_be_visible()
    for name in ("Chat", "Traces", "Memory", "Extension"):
        await button(page, name).click()
        await expect(page.locator("main > section:visible")).to_have_id(name.lower())
        wide = "all => all.filter(one => one.scrollWidth > one.clientWidth).length"
        assert await page.locator("html, #log, .sheet").evaluate_all(wide) == 0
    await expect(page.locator("#address")).to_have_text(client.url)
