import asyncio
import re
import threading

import pytest
from playwright.async_api import expect

from tests.gateway.console.actions import (
    ask,
    button,
    conversation,
    copied,
    last_answer,
    open_view,
    question_box,
    rows,
)
from tests.support.provider import calls, refuses, says
from tests.support.waiting import eventually

pytestmark = pytest.mark.browser

HOSTILE = """<img src=x onerror=alert(1)> <script>alert(1)</script>

![a picture](http://example.com/leak) [a trap](javascript:alert(1)) [ours](/memories)

```
<iframe src=//example.com>
```

```echarts
{"series": [{"data": [1]}]}
```
"""


async def test_a_conversation_by_keyboard_is_streamed_as_markdown_and_stays_text(console, page, provider):
    rest = threading.Event()
    provider.queue(says("**Two** rows:", rest, "\n\n| Name | ms |\n| :-- | --: |\n| a | 1 |\n| b | 2 |"), HOSTILE)
    await console()
    await expect(page.locator("#model")).to_have_text("scripted")

    await page.keyboard.type("<b>one</b>")
    await page.keyboard.press("Shift+Enter")
    await page.keyboard.type("two\n")
    await expect(last_answer(page).locator("strong")).to_have_text("Two")
    rest.set()
    await expect(last_answer(page).get_by_role("cell")).to_have_text(["a", "1", "b", "2"])
    await expect(last_answer(page).get_by_role("cell").last).to_have_css("text-align", "right")
    await expect(page.locator(".question")).to_have_text("<b>one</b>\ntwo")
    assert "<b>one</b>\ntwo" in provider.requests[0].text
    assert "es-UY" in provider.requests[0].text

    await expect(button(page, "Stop")).to_be_hidden()
    await page.keyboard.type("more\n")
    await expect(last_answer(page).locator("pre")).to_contain_text(["<iframe src=//example.com>", "series"])
    await expect(last_answer(page)).to_contain_text("<img src=x onerror=alert(1)>")
    await expect(last_answer(page).get_by_role("link")).to_have_text(["a picture"])
    await expect(page.locator("#log :is(img, script, iframe, .chart, b)")).to_have_count(0)


async def test_stop_ends_the_model_call_and_keeps_what_was_said(console, page, provider):
    provider.queue(says("So far", threading.Event()), says("Again", threading.Event()))
    await page.clock.install()
    await console()
    await ask(page, "go")
    await expect(last_answer(page)).to_contain_text("So far")
    await page.clock.fast_forward(11_000)
    await expect(last_answer(page)).to_contain_text("Still waiting for the model")
    await button(page, "Stop").click()
    await expect(last_answer(page)).to_have_text("So farStopped.")
    await eventually(lambda: provider.requests[0].outcome == "aborted")

    await ask(page, "go on")
    await expect(last_answer(page)).to_have_text("Again")
    await page.keyboard.press("Escape")
    await expect(last_answer(page)).to_have_text("AgainStopped.")
    await expect(button(page, "Send")).to_be_visible()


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


async def test_a_plan_is_ticked_off_in_place(console, page, provider):
    rest = threading.Event()
    provider.queue(calls(("plan", {"steps": ["Look <b>", "Count"]})), "Looked.", says(rest, "Counted."), "Seven.")
    await console()
    await ask(page, "go")
    await expect(page.locator(".plan li")).to_have_class(["done", "running"])
    rest.set()
    await expect(last_answer(page)).to_contain_text("Seven.")
    await page.reload()
    await expect(page.locator(".plan li")).to_have_text(["✓Look <b>", "✓Count"])


async def test_a_failure_is_said_for_a_person_and_a_refused_question_is_given_back(console, page, provider):
    provider.queue(refuses(401))
    await console(rate_limit="1/hour")
    await ask(page, "long " * 20_001)
    await expect(last_answer(page)).to_have_text(re.compile(r"^The question \w+ .* characters\.$"))
    await ask(page, "one")
    await expect(last_answer(page).locator(".error")).to_contain_text("key")
    await ask(page, "two")
    await expect(last_answer(page).locator(".error")).to_contain_text("again")
    await expect(question_box(page)).to_have_value("two")


async def test_the_manifests_prompts_are_offered_and_page_actions_are_only_listed(console, page, agent_dir):
    tools = "from tabmate import Flow, tool\n\n@tool\ndef leave() -> Flow:\n    'Go.'\n    return Flow().goto('/away')"
    prompts = [{"name": "Fill", "text": "Is ${input} slow?"}, {"name": "Leave", "text": "leave", "tool": "leave"}]
    client = await console(agent_dir=agent_dir(tools, prompts=prompts))
    await button(page, "Fill").click()
    await page.keyboard.type("it")
    await expect(question_box(page)).to_have_value("Is it slow?")
    await button(page, "Leave").click()
    await expect(last_answer(page).get_by_role("listitem")).to_have_text(["goto /away"])
    assert page.url == f"{client.url}/"


async def test_what_is_spoken_is_asked_and_a_failed_transcription_keeps_the_recording(console, page, provider):
    await console("llm-worker", "transcriber", transcriber="api")
    await page.route("**/transcriptions", lambda route: route.abort(), times=1)
    await button(page, "Speak").click()
    await expect(button(page, "Speak")).to_have_attribute("aria-pressed", "true")
    await page.wait_for_timeout(1500)  # the length of the recording
    await button(page, "Speak").click()
    await button(page, "Retry the recording").click()
    await expect(page.locator(".question")).to_have_text("This is the transcript.")
    await expect(last_answer(page)).to_have_text("Hello from the provider.")


async def test_a_failed_answer_keeps_its_question_shows_in_the_header_and_can_be_retried(console, page, provider):
    provider.queue(refuses(401), "Now it works.")
    await console()
    await ask(page, "a long question")
    await expect(page.locator("#banner")).to_contain_text("refused the copilot's API key")
    await expect(question_box(page)).to_have_value("a long question")

    await page.reload()
    await button(page, "Retry").click()
    await expect(last_answer(page)).to_have_text("Now it works.")
    await expect(question_box(page)).to_be_empty()
    await expect(page.locator("#banner")).to_be_empty()


async def test_a_draft_outlives_a_reload_and_a_prompt_and_a_slash_offers_the_prompts(console, page, provider):
    await console()
    await question_box(page).fill("KeyError: $& 'id'")
    await page.reload()
    await button(page, "Slow queries").click()
    await button(page, "Explain an error").click()
    await expect(question_box(page)).to_have_value("Explain this error, and how to fix it: KeyError: $& 'id'")

    await question_box(page).fill("/")
    await expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(
        len(await page.locator("#prompts button").all())
    )
    await page.keyboard.type("slow")
    await page.keyboard.press("ArrowDown")
    await page.keyboard.press("Enter")
    await expect(page.locator(".question").last).to_contain_text("slow methods")
    await expect(button(page, "Stop")).to_be_hidden()
    assert not provider.requests

    await ask(page, "/orders is slow")
    await expect(page.locator(".question").last).to_have_text("/orders is slow")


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


async def test_code_scrolls_and_can_be_copied_and_the_chat_keeps_the_width_it_is_given(console, page, provider):
    code = f"def f():\n    return {'1 + ' * 60}1"
    provider.queue(f"```python\n{code}\n```")
    await console()
    await ask(page, "go")
    await expect(button(page, "Stop")).to_be_hidden()
    await button(last_answer(page), "Copy").click()
    await copied(page, code)
    assert await last_answer(page).locator("pre").evaluate("pre => pre.scrollWidth > pre.clientWidth")

    async def width():
        return (await page.locator("#chat").bounding_box())["width"]

    assert await width() > 440
    await page.get_by_role("separator").hover()
    await page.mouse.down()
    await page.mouse.move(600, 400)
    await page.mouse.up()
    await page.get_by_role("separator").press("ArrowLeft")
    await page.reload()
    await expect(question_box(page)).to_be_visible()
    assert 690 < await width() < 720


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


async def test_an_approval_has_buttons_and_runs_the_tool_once(console, page, provider, agent_dir, tmp_path):
    tools = f"""from tabmate import tool

@tool(confirm=True)
def refund(order: str, account: int = 2**63 + 1) -> str:
    'Refund an order.'
    with open({str(tmp_path / "refunds")!r}, "a") as log:
        log.write(order)
    return "Refunded."
"""
    provider.queue(calls(("refund", {"order": "<b>7"})), "Fine.", calls(("refund", {"order": "8"})), "It is refunded.")
    client = await console(agent_dir=agent_dir(tools), memory_enabled=True)
    await ask(page, "refund 7")
    await expect(last_answer(page).locator("pre")).to_contain_text('"order": "<b>7",\n  "account": 9223372036854775809')
    await button(page, "Decline").click()
    await expect(last_answer(page)).to_contain_text("Not approved")
    await expect(button(page, "Stop")).to_be_hidden()
    await expect(page.locator("#log > :is(.question, .decision)")).to_have_text(["refund 7", "You declined"])
    await page.evaluate(
        "Object.keys(sessionStorage).filter(k => /transcript/.test(k)).map(k => sessionStorage.removeItem(k))"
    )
    assert (await client.get("/memories")).json["memories"] == []
    await page.reload()  # with only what the server has stored
    await expect(page.locator("#log > :is(.question, .decision)")).to_have_text(["refund 7", "You declined"])

    await ask(page, "refund 8")
    await expect(button(page, "Approve")).to_be_visible()
    await page.reload()
    await button(page, "Approve").dblclick()
    await expect(last_answer(page)).to_contain_text("It is refunded.")
    await expect(button(page, "Approve")).to_have_count(0)
    assert (tmp_path / "refunds").read_text() == "8"

    provider.queue(calls(("refund", {"order": "9"})), calls(("refund", {"order": "10"})))
    await ask(page, "refund 9")
    await expect(button(page, "Approve")).to_be_visible()
    [session] = (await client.get("/sessions")).json["sessions"]
    await client.ask(session["id"], "refund 10")  # as another tab would
    await button(page, "Approve").click()
    await expect(page.locator("#log .error")).to_contain_text("Nothing was run")
    await expect(last_answer(page)).to_contain_text('"order": "10"')
    assert (tmp_path / "refunds").read_text() == "8"
    await ask(page, "yes")
    await expect(last_answer(page)).to_contain_text("Approved")
    await eventually(lambda: (tmp_path / "refunds").read_text() == "810")
