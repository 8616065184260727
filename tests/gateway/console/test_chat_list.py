"""Chats are listed, reopened and deleted, and are one user's."""

import asyncio
import re
import threading

import pytest
from playwright.async_api import expect

from tests.gateway.console.actions import (
    ask,
    button,
    conversation,
    last_answer,
    open_view,
    question_box,
    rows,
)
from tests.support.provider import refuses, says

pytestmark = pytest.mark.browser


async def test_an_earlier_chat_is_reopened_with_all_its_turns_and_deleted(console, page, provider):
    client = await console()
    earlier = await client.session()
    for number in range(110):
        await client.ask(earlier, f"question {number}")
    await open_view(page, "Chats")
    await page.get_by_role("link", name="question 0").click()
    await expect(page.locator(".question")).to_have_text([f"question {number}" for number in range(110)])
    await ask(page, "one more")
    await expect(rows(page).locator(".number")).to_have_text("111")

    await button(page, "Delete: question 0").click()
    # The page moves to a new chat first, so an empty list does not show that the deletion has ended.
    async with page.expect_response(lambda response: response.request.method == "DELETE"):
        await button(page, "Delete").click()
    await expect(rows(page)).to_have_count(0)
    await expect(page.locator(".question")).to_have_count(0)
    assert (await client.get(f"/sessions/{earlier}")).status == 404


async def test_another_tab_sees_a_chat_while_it_runs_and_how_it_failed(console, page, provider):
    rest = threading.Event()
    provider.queue(says(rest, "Half", finish=None), refuses(401), refuses(401))
    client = await console()
    halfway, outright = await client.session(), await client.session()
    asking = asyncio.create_task(client.ask(halfway, "half way"))
    await open_view(page, "Chats")
    await page.get_by_role("link", name="half way").click()
    await expect(page.locator(".question")).to_have_text("half way")
    rest.set()
    await asking
    await client.ask(outright, "outright")

    await page.evaluate("sessionStorage.clear()")  # so that it has only what the server stored
    for chat, said in [(halfway, "^Half.*key"), (outright, "^The .*key")]:
        await page.goto("about:blank")
        await page.goto(f"{client.url}/#/chats/{chat}")
        await expect(last_answer(page)).to_have_text(re.compile(said))
        await expect(button(page, "Retry")).to_be_visible()
    await expect(rows(page)).to_have_count(2)
    await expect(rows(page).get_by_role("link", name="outright")).to_be_visible()


async def test_what_one_user_typed_is_not_shown_to_the_next_in_that_tab(console, page):
    await console(api_keys="ana:key-a,ben:key-b")
    await page.get_by_label("API key").fill("key-a")
    await page.keyboard.press("Enter")
    await ask(page, "my quetzal")
    await expect(last_answer(page)).to_have_text("Hello from the provider.")
    await question_box(page).fill("another quetzal")

    for key, draft in [("key-a", "another quetzal"), ("key-b", "")]:
        await page.route("**/interactions", lambda route: route.fulfill(status=401, json={"detail": "No."}), times=1)
        await page.get_by_label("API key").filter(visible=True).fill(key)
        await page.keyboard.press("Enter")
        await expect(question_box(page)).to_have_value(draft)
    await expect(conversation(page)).to_have_count(0)
    assert "quetzal" not in await page.evaluate("JSON.stringify(sessionStorage)")


async def test_a_deleted_session_is_said_and_replaced(console, page):
    client = await console()
    await page.route("**/interactions", lambda route: route.abort())  # so that it is the question that finds out
    [session] = (await client.get("/sessions")).json["sessions"]
    await client.request("DELETE", f"/sessions/{session['id']}")
    await ask(page, "still there?")
    said = [
        "The last chat was deleted or has expired, so this is a new one.",
        "still there?",
        "Hello from the provider.",
    ]
    await expect(conversation(page)).to_have_text(said)
