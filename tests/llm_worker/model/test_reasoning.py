"""Reasoning on chat completions: sent back with a tool's result, kept from the user, and given tokens of its own."""

import asyncio
import json
import re
import threading
from pathlib import Path

import pytest

from tabmate.runtime.settings import Settings
from tests.support.client import Answer
from tests.support.fixtures import worker_running
from tests.support.provider import Reply, Thought, calls, delta, refuses, says
from tests.support.waiting import eventually

CLOCK = ("clock", {})
SAMPLES = sorted((Path(__file__).parent / "samples").glob("*.json"))


def lacks_reasoning(request):
    return any("tool_calls" in message and not message.get("reasoning_content") for message in request.messages)


@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.stem)
async def test_a_reported_stream_gives_its_answer_and_no_thinking(copilot, provider, file):
    sample = json.loads(file.read_text())
    provider.queue(*(Reply(reply["chunks"], finish="") for reply in sample["replies"]))
    if refusal := sample.get("refuse_without_reasoning_content"):
        provider.respond = lambda request: Reply(**refusal) if lacks_reasoning(request) else None
    client = await copilot()
    session = await client.session()

    answers = [await client.ask(session, question) for question in [*sample["questions"], "And then?"]]

    assert answers[0].text == sample["answer"]
    assert not any(answer.failure for answer in answers)
    assert len(provider.requests) == len(sample["replies"]) + 1
    assert "PONDER" not in json.dumps(provider.requests[-1].body)


async def test_a_history_without_reasoning_gets_a_stand_in_where_one_is_demanded(ask, provider):
    demand = refuses(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
    provider.respond = lambda request: demand if lacks_reasoning(request) else None
    provider.queue(calls(CLOCK), "Noon.")
    assert (await ask()).text == "Noon."


async def test_a_server_that_refuses_its_own_reasoning_is_not_sent_it(ask, provider):
    provider.queue(calls(CLOCK, thought="Hm"), refuses(400, "property 'reasoning_content' is unsupported"), "Noon.")
    assert (await ask()).text == "Noon."
    assert [request.messages[-2].get("reasoning_content") for request in provider.requests] == [None, "Hm", None]


async def test_signed_reasoning_goes_back_whole_and_in_order(ask, provider):
    block = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 0, "id": "call_0", "data": "xyz"}
    pieces = [block | {"text": "Use "}, block | {"text": "the clock."}, block | {"signature": "s"}, sealed]
    provider.queue(Reply([*(delta(reasoning_details=[piece]) for piece in pieces), *calls(CLOCK).parts]), "Noon.")
    assert (await ask()).text == "Noon."
    sent = provider.requests[1].messages[-2]["reasoning_details"]
    assert sent == [block | {"text": "Use the clock.", "signature": "s"}, sealed]


@pytest.mark.parametrize(
    "thinking",
    [Thought("Hm"), "<think>Hm", {"usage": {"prompt_tokens": 9, "completion_tokens": 0, "total_tokens": 1509}}],
    ids=["in a field", "in tags", "hidden"],
)
async def test_a_model_that_thinks_its_tokens_away_is_asked_again_with_room(ask, provider, thinking):
    provider.queue(says(thinking, finish="length"), "Here.")
    assert (await ask()).text == "Here."
    assert [request.body["max_tokens"] for request in provider.requests] == [1500, 26_500]


async def test_a_server_with_less_room_for_thinking_is_given_less(ask, provider):
    provider.queue(refuses(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"), "Here.")
    assert (await ask(model_name="deepseek-r1")).text == "Here."
    assert provider.requests[1].body["max_tokens"] == 5500


async def test_thinking_whose_tag_the_template_opened_is_kept_out_too(ask, provider):
    provider.queue(says("PONDER", "\n</think>\n\n", "Seven."))
    assert (await ask(model_name="qwq-32b")).text == "Seven."


async def test_thinking_that_was_streamed_is_not_there_when_the_answer_is_read_again(copilot, provider):
    client = await copilot()
    session, may_go_on, got = await client.session(), threading.Event(), Answer()
    provider.queue(says("PONDER", may_go_on, " on\n</think>\n\nSev", "en."))
    asking = asyncio.create_task(client.ask(session, "Which?", into=got))
    await eventually(lambda: "PONDER" in got.text)
    may_go_on.set()
    await asking

    again = (await client.get(f"/sessions/{session}/answers/{got.id}")).content.decode()

    assert "".join(re.findall(r'"text": ?"(.*?)"', again)) == "Seven."


async def test_a_lone_closing_tag_is_still_known_to_the_next_worker(copilot, provider, base_settings):
    client, shown = await copilot("gateway"), []
    for _ in range(2):
        provider.queue(says("PONDER", "</think>", "Seven."))
        async with worker_running("llm-worker", Settings(**base_settings)):
            shown.append("PONDER" in (await client.ask(await client.session(), "Which?")).text)
    assert shown == [True, False]


async def test_a_lone_closing_tag_is_learnt_from_one_answer_whose_thinking_is_not_stored(copilot, provider):
    client = await copilot(memory_enabled=True)
    session = await client.session()
    thinks = says("PONDER", "\n</thi", "nk>\n\n", "Seven.")
    provider.queue("Write `</think>` to close it.", thinks, thinks, "Eight.", thinks)

    answers = [(await client.ask(session, question)).text for question in "ABCDE"]

    assert answers[2:4] == ["Seven.", "Eight."]
    assert ["PONDER" in answer for answer in answers] == [False, True, False, False, True]  # D had it forgotten
    history = [message["content"] for message in provider.requests[4].messages if message["role"] == "assistant"]
    assert history == ["Write `</think>` to close it.", "Seven.", "Seven.", "Eight."]
    assert "PONDER" not in provider.requests[4].text
