import re
import threading

import pytest
from playwright.async_api import expect

from tests.gateway.console.actions import (
    ask,
    button,
    copied,
    last_answer,
    question_box,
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
