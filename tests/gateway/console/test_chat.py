import threading

import pytest
from playwright.async_api import expect

from tests.gateway.console.actions import ask, button, last_answer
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
    await expect(page.locator("#model")).to_have_text("scriptedOpenAI-compatible")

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

    await page.keyboard.type("more\n")
    await expect(last_answer(page).locator("pre")).to_contain_text(["<iframe src=//example.com>", "series"])
    await expect(last_answer(page)).to_contain_text("<img src=x onerror=alert(1)>")
    await expect(last_answer(page).get_by_role("link")).to_have_text(["a picture"])
    await expect(page.locator("#log :is(img, script, iframe, figure, b)")).to_have_count(0)


async def test_stop_ends_the_model_call_and_keeps_what_was_said(console, page, provider):
    provider.queue(says("So far", threading.Event()), says("Again", threading.Event()))
    await console()
    await ask(page, "go")
    await expect(last_answer(page)).to_have_text("So far")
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
    await expect(page.locator("#log > :not(:first-child)")).to_have_text(["one", "First.", "two", "Before and after."])
    assert len(provider.requests) == 2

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


async def test_a_failure_is_said_and_a_refused_question_is_given_back(console, page, provider):
    provider.queue(refuses(401))
    await console(rate_limit="1/hour")
    await ask(page, "one")
    await expect(last_answer(page).locator(".problem")).to_contain_text("key")
    await ask(page, "two")
    await expect(last_answer(page).locator(".problem")).to_contain_text("again")
    await expect(page.get_by_role("textbox", name="Question")).to_have_value("two")


async def test_the_manifests_prompts_are_offered_and_page_actions_are_only_listed(console, page, agent_dir):
    tools = "from tabmate import Flow, tool\n\n@tool\ndef leave() -> Flow:\n    'Go.'\n    return Flow().goto('/away')"
    prompts = [{"name": "Fill", "text": "Is ${input} slow?"}, {"name": "Leave", "text": "leave", "tool": "leave"}]
    client = await console(agent_dir=agent_dir(tools, prompts=prompts))
    await button(page, "Fill").click()
    await page.keyboard.type("it")
    await expect(page.get_by_role("textbox", name="Question")).to_have_value("Is it slow?")
    await button(page, "Leave").click()
    await expect(last_answer(page).get_by_role("listitem")).to_have_text(["goto /away"])
    assert page.url == f"{client.url}/"


async def test_what_is_spoken_is_asked(console, page, provider):
    await console("llm-worker", "transcriber", transcriber="api")
    await button(page, "Speak").click()
    await expect(button(page, "Speak")).to_have_attribute("aria-pressed", "true")
    await page.wait_for_timeout(1500)  # the length of the recording
    await button(page, "Speak").click()
    await expect(page.locator(".question")).to_have_text("This is the transcript.")
    await expect(last_answer(page)).to_have_text("Hello from the provider.")
