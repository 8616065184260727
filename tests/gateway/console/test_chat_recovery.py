"""An answer arrives once and whole, whatever is reloaded, lost or sent twice."""

import asyncio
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
from tests.support.provider import says
from tests.support.waiting import eventually

pytestmark = pytest.mark.browser


async def test_a_reload_picks_up_the_running_answer_and_a_new_chat_forgets_it(console, page, provider):
    rest = threading.Event()
    provider.queue("First.", says("Before", rest, " and after."))
    await console()
    await ask(page, "one")
    await expect(last_answer(page)).to_have_text("First.")
    await ask(page, "two")
    await expect(last_answer(page)).to_have_text("Before")

    await page.reload()
    await expect(last_answer(page)).to_have_text("Before")
    rest.set()
    await expect(conversation(page)).to_have_text(["one", "First.", "two", "Before and after."])
    assert len(provider.requests) == 2

    await expect(button(page, "Stop")).to_be_hidden()
    await button(page, "New chat").click()
    await expect(page.locator(".question")).to_have_count(0)
    await ask(page, "three")
    await expect(last_answer(page)).to_have_text("Hello from the provider.")
    assert "First." not in provider.requests[-1].text


async def test_an_answer_outlives_its_gateway(page, processes, provider):
    rest = threading.Event()
    provider.queue(says("Before", rest, " and after."))
    processes.workers()
    gateway = processes.gateway()
    await page.goto(url := gateway.client.url)
    await ask(page, "go")
    await expect(last_answer(page)).to_have_text("Before")
    gateway.kill()
    gateway.wait()
    rest.set()
    processes.gateway(port=int(url.rpartition(":")[2]))
    await expect(last_answer(page)).to_have_text("Before and after.")


async def test_a_double_click_on_send_asks_once_and_stops_nothing(console, page, provider):
    rest = threading.Event()
    provider.queue(says("Before", rest, " and after."))
    await console()
    await question_box(page).fill("go")
    await button(page, "Send").dblclick()
    await expect(last_answer(page)).to_have_text("Before")
    rest.set()
    await expect(conversation(page)).to_have_text(["go", "Before and after."])


@pytest.mark.parametrize("arrives", [True, False])
async def test_a_question_is_asked_once_though_a_reload_or_a_lost_reply_sends_it_again(
    console, page, provider, arrives
):
    provider.queue("First.", "Second.")
    await console()
    await ask(page, "again")
    await expect(button(page, "Stop")).to_be_hidden()
    await expect(last_answer(page)).to_have_text("First.")
    held = asyncio.Event()

    async def never_reply(route):
        if arrives:
            await route.fetch()
        held.set()

    await page.route("**/questions", never_reply, times=1)
    await ask(page, "again")
    await held.wait()
    await page.reload()
    await expect(conversation(page)).to_have_text(["again", "First.", "again", "Second."])
    assert len(provider.requests) == 2

    async def lose_the_reply(route):
        if arrives:
            await route.fetch()
        await route.abort()

    await page.route("**/questions", lose_the_reply, times=1)
    await ask(page, "once")
    await expect(last_answer(page)).to_contain_text("cannot be reached")
    await (button(page, "Retry").click() if arrives else question_box(page).press("Enter"))
    await expect(last_answer(page)).to_have_text("Hello from the provider.")
    await expect(page.locator(".question")).to_have_text(["again", "again", "once"])
    assert len(provider.requests) == 3


async def test_a_cut_answer_is_made_whole_from_the_history_once_its_events_have_expired(console, page, provider):
    rest = threading.Event()
    provider.queue(says("Before", rest, " and after."))
    client = await console()
    cut = 'id: 1\ndata: {"type": "text", "text": "Before"}\n\n'
    await page.route("**/answers/*", lambda route: route.abort())
    await page.route("**/answers/*", lambda route: route.fulfill(body=cut), times=1)
    await ask(page, "go")
    await expect(last_answer(page)).to_have_text("Before")
    rest.set()
    await open_view(page, "Chats")
    await expect(rows(page)).to_have_count(1)
    [session] = (await client.get("/sessions")).json["sessions"]
    await eventually(lambda: client.messages(session["id"]))

    await page.route("**/answers/*", lambda route: route.fulfill(status=404, json={"detail": "It has expired."}))
    await page.reload()
    await expect(conversation(page)).to_have_text(["go", "Before and after."])
