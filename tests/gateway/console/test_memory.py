import pytest
from playwright.async_api import expect

from tests.gateway.console.actions import ask, button, last_answer, open_view
from tests.support.provider import calls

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
    await page.get_by_role("searchbox").fill("kee")
    await expect(memories).to_have_text(["I keep <b>bees</b>."])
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


async def test_a_deletion_names_what_will_go_with_it_before_it_goes(console, page, provider):
    client = await console(memory_enabled=True)
    for said, fact in [("I have hives now.", "The user keeps bees."), ("We moved.", "The office is in Lisbon.")]:
        provider.queue(calls(("memory", {"action": "remember", "text": fact})), "Noted.")
        await client.ask(await client.session(), said)
    going = page.get_by_role("dialog").get_by_role("listitem")

    await open_view(page, "Memory")
    await page.get_by_role("button", name="Delete: User: I have hives").press("Enter")
    await expect(going).to_have_text(["factThe user keeps bees."])
    assert len(await stored(client)) == 4
    await button(page, "Delete").press("Enter")
    await expect(page.locator("#deleted")).to_contain_text("with 1 fact")

    await open_view(page, "Chats")
    await button(page, "Delete: We moved.").click()
    await expect(going).to_contain_text(["factThe office is in Lisbon.", "exchangeUser: We moved."])
    await button(page, "Delete").click()
    await expect(page.locator("#view-status")).to_have_text("The chat was deleted.")
    assert await stored(client) == []


async def test_an_answers_source_opens_as_its_whole_section(console, page, agent_dir):
    folder = agent_dir()
    (folder / "knowledge").mkdir()
    (folder / "knowledge/notes.txt").write_text("To restart the *checkout* service, run <b>reboot</b> twice.")
    steps = "\n\n".join(f"Step {number} of **moving** the hives is done with great care." for number in range(60))
    (folder / "knowledge/hives.md").write_text(
        f"# Hives\n\n{steps}\n\nLast, thank the <b>quetzal</b>.\n\n# Other\n\nNo."
    )
    await console(agent_dir=folder)
    await ask(page, "How do I restart the checkout service?")
    await last_answer(page).get_by_role("link", name="notes").click()
    await expect(page.locator(".passage")).to_contain_text("the *checkout* service, run <b>reboot</b> twice")

    await ask(page, "Last, thank the quetzal")
    await last_answer(page).get_by_role("link", name="Hives").click()
    await expect(page.locator(".source strong")).to_have_count(60)
    await expect(page.locator(".source .cited").last).to_have_text("Last, thank the <b>quetzal</b>.")
    await expect(page.locator(".source .cited").first).not_to_contain_text("Step 0 ")
