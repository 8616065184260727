import pytest
from playwright.async_api import expect

from tests.gateway.console.actions import ask, button, last_answer, open_view

pytestmark = pytest.mark.browser


async def stored(client):
    return [memory["text"] for memory in (await client.get("/memories?limit=100")).json["memories"]]


async def test_memories_are_seen_searched_added_and_deleted_one_action_at_a_time(console, page):
    client = await console(memory_enabled=True)
    await client.post("/memories", {"memories": [{"text": f"Ticket {number} is closed."} for number in range(34)]})
    await open_view(page, "Memory")
    memories = page.locator("#memories p")
    await expect(memories).to_have_count(30)
    await button(page, "Show more").click()
    await expect(memories).to_have_count(34)

    await page.get_by_label("A fact to remember").fill("  ")
    await page.keyboard.press("Enter")
    await expect(page.locator("#view-status")).to_have_text("Write the fact first.")
    await page.get_by_label("A fact to remember").fill("I keep <b>bees</b>.")
    await button(page, "Remember").dblclick()
    await expect(memories.first).to_have_text("I keep <b>bees</b>.")

    await page.get_by_role("searchbox").fill("xqzzy")
    await expect(page.get_by_text("Nothing matches.")).to_be_visible()
    await page.get_by_role("searchbox").fill("ticket 17")
    await expect(memories.first).to_have_text("Ticket 17 is closed.")
    await button(page, "Delete: Ticket 17 is closed.").dblclick()
    await button(page, "Delete").dblclick()
    await expect(page.locator("#deleted")).to_have_text("Deleted:Ticket 17 is closed.")

    await button(page, "Delete all").click()
    await page.keyboard.press("Enter")  # the safe choice has the focus
    assert len(await stored(client)) == 34
    await button(page, "Delete all").click()
    await button(page, "Delete").click()
    await expect(memories).to_have_count(0)
    assert await stored(client) == []


async def test_a_deletion_shows_what_went_with_it(console, page):
    client = await console(memory_enabled=True)
    await client.post("/memories", {"memories": [{"text": "The staging password is quetzal."}]})
    await client.ask(await client.session(), "The staging password is quetzal. Is that safe?")
    await open_view(page, "Memory")
    await expect(page.locator("#memories li")).to_have_count(2)
    await page.locator("#memories .fact button").click()
    await button(page, "Delete").click()
    await expect(page.locator("#deleted")).to_contain_text("with 1 exchange")
    await expect(page.locator("#deleted li").last).to_contain_text("Is that safe?")
    await expect(page.locator("#memories li")).to_have_count(0)


async def test_an_answers_source_is_a_link_to_its_passage_as_text(console, page, agent_dir):
    folder = agent_dir()
    (folder / "knowledge").mkdir()
    (folder / "knowledge/runbook.txt").write_text("To restart the checkout service, run <b>reboot-checkout</b> twice.")
    await console(agent_dir=folder)
    await ask(page, "How do I restart the checkout service?")
    await last_answer(page).get_by_role("link", name="runbook").click()
    await expect(page.locator(".passage")).to_contain_text("run <b>reboot-checkout</b> twice")
