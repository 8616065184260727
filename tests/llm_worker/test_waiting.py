"""A question that comes while the local model downloads: its user is told so, but that is no part of the answer."""

import asyncio

import pytest

from tabmate.stores.local_model import LocalModel, announce_local_model
from tests.support.client import Answer
from tests.support.provider import says
from tests.support.waiting import eventually

NOTICE = "*The answer will follow once the local model is here. Downloading Tiny: 4% of 271 MB.*"


@pytest.fixture
def announce(provider, redis, keys):
    provider.read_ahead = []

    async def as_being(state, detail=""):
        model = LocalModel(name="Tiny", state=state, detail=detail, url=provider.url, api_key="k")
        await announce_local_model(redis, keys, model)

    return as_being


@pytest.fixture
async def client(copilot, announce):
    await announce("downloading", "Downloading Tiny: 4% of 271 MB.")
    return await copilot(openai_api_base="", openai_api_key="", memory_enabled=True)


@pytest.fixture
def ask_early(client, announce):
    """Asks, and once the notice is there, ends the download in this state."""

    async def ask(session, question, *then):
        answer = Answer()
        asking = asyncio.create_task(client.ask(session, question, into=answer))
        await eventually(lambda: NOTICE in answer.text)
        await announce(*then)
        return await asking

    return ask


def said_before(provider, question):
    [request] = [one for one in provider.requests if question in one.body["messages"][-1]["content"]]
    return [message["content"] for message in request.body["messages"] if message["role"] == "assistant"]


async def test_the_notice_is_shown_but_is_in_neither_history_nor_memory(client, ask_early, provider):
    provider.respond = lambda _: says("Paris.")
    session = await client.session()

    answer = await ask_early(session, "Where is the Louvre?", "ready")
    await client.ask(session, "Which city was that?")

    assert answer.text == f"{NOTICE}\n\nParis."
    assert said_before(provider, "Which city was that?") == ["Paris."]
    remembered = (await client.get("/memories")).content.decode()
    assert ("Louvre" in remembered, "Downloading" in remembered) == (True, False)


async def test_a_caller_that_sends_the_notice_back_does_not_teach_it_to_the_model(client, announce, provider):
    await announce("ready")
    spoken = [("user", "Where is the Louvre?"), ("assistant", f"{NOTICE}\n\nParis."), ("user", "Which city was that?")]

    await client.post("/v1/chat/completions", {"messages": [{"role": role, "content": text} for role, text in spoken]})

    assert said_before(provider, "Which city was that?") == ["Paris."]


async def test_a_question_whose_download_fails_stays_out_of_the_history(client, ask_early):
    session = await client.session()

    answer = await ask_early(session, "Where is the Louvre?", "failed", "The disk is full.")

    assert "The disk is full." in answer.text
    assert await client.messages(session) == []


async def test_an_answer_with_nothing_but_the_notice_is_empty(client, ask_early, provider):
    provider.respond = lambda _: says()

    answer = await ask_early(await client.session(), "Where is the Louvre?", "ready")

    assert "answer was empty" in answer.text
