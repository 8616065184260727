"""What the agent does differently for the local model. A scripted provider stands where that would listen."""

from datetime import UTC, datetime, timedelta

import pytest

from tabmate.stores.local_model import LocalModel, announce_local_model
from tests.support.provider import calls
from tests.support.waiting import eventually

TOOLS = """
from tabmate import tool

@tool
def stock() -> int:
    "Count the bags."
    return 7
"""


@pytest.fixture
async def local(copilot, provider, redis, keys):
    model = LocalModel(name="small", state="ready", detail="", url=provider.url, api_key="key")

    async def start(**settings):
        await announce_local_model(redis, keys, model)
        client = await copilot(openai_api_base="", openai_api_key="", memory_enabled=True, **settings)
        await eventually(lambda: provider.requests)  # the warm-up
        provider.requests.clear()
        await announce_local_model(redis, keys, model)
        return client

    return start


def offered(request):
    return [tool["function"]["name"] for tool in request.body.get("tools", [])]


@pytest.mark.parametrize(
    ("question", "tools"),
    [
        ("What is the capital of France?", []),
        ("What is the time complexity of this memory leak's cure?", []),
        ("I always forget the syntax of a join. I remember nothing.", []),
        ("Forget it.", []),
        ("What time is it in Tokyo, and is the office there open?", ["clock"]),
        ("What\u2019s the time in the database?", ["clock"]),
        ("What is the time in total?", ["clock"]),
        ("How do I get the current time in Python?", ["clock"]),
        ("¿Qué hora es?", ["clock"]),
        ("Can you remember where I work?", []),
        ("Remember that query? Why was it slow?", []),
        ("First count the bags, then write a note.", []),
    ],
)
async def test_a_built_in_tool_is_offered_only_when_the_question_asks_for_it(local, provider, question, tools):
    client = await local()
    await client.ask(await client.session(), question)
    assert offered(provider.requests[0]) == tools


async def test_a_teams_tool_is_always_offered_and_the_answer_follows_its_first_call(local, provider, agent_dir):
    client = await local(agent_dir=agent_dir(TOOLS))
    provider.queue(calls(("stock", {})), "Seven.")

    answer = await client.ask(await client.session(), "How many are left?")

    assert answer.text == "Seven."
    assert [offered(request) for request in provider.requests] == [["stock"], []]
    assert provider.requests[0].body["parallel_tool_calls"] is False


async def test_orders_about_memory_are_carried_out_in_the_users_own_words(local, provider):
    client = await local()
    session = await client.session()
    orders = ["Remember that I work in Lisbon.", "Please don't forget: I keep bees", "Can you forget where I work?"]

    said = [(await client.ask(session, order)).text for order in [*orders, "What do you remember about me?"]]

    assert [text.strip() for text in said[:3]] == [
        "**Remembered:** “I work in Lisbon”",
        "**Remembered:** “I keep bees”",
        "**Forgotten:** “I work in Lisbon”",
    ]
    assert said[3].endswith("] I keep bees")
    assert "Lisbon" not in said[3]
    assert not provider.requests


async def test_a_plan_that_must_be_made_is_asked_for_as_json(local, provider):
    client = await local(planning="always")
    provider.queue('{"steps": ["Count the bags"]}', "Seven.", "There are seven.")

    answer = await client.ask(await client.session(), "How many are left?")

    assert provider.requests[0].body["response_format"]["json_schema"]["name"] == "plan"
    assert "Count the bags" in answer.text
    assert "steps" not in answer.text
    assert answer.text.endswith("There are seven.")


async def test_it_is_not_reminded_of_the_time_that_it_gave_before(local, provider):
    client = await local()
    provider.queue("It is 06:13 in Tokyo.", "It is 06:13 in Tokyo.")
    for question in ["I need the time in Tokyo.", "I need the time in Tokyo.", "Tokyo?"]:
        await client.ask(await client.session(), question)
    assert ["06:13" in request.text for request in provider.requests] == [False, False, True]


@pytest.mark.parametrize(
    "question",
    [
        "what time is it in Tokyo?",
        "Can you tell me the current time in Tokyo, Japan",
        "What day is it there now?",
        "Tell me today's date in Tokyo.",
    ],
)
async def test_the_time_elsewhere_comes_from_the_clock_and_the_model_only_names_the_zone(local, provider, question):
    client = await local()
    provider.queue('{"timezone": "Asia/Tokyo"}')

    answer = await client.ask(await client.session(), question)

    [request] = provider.requests
    assert request.body["response_format"]["json_schema"]["name"] == "clock"
    assert answer.text.startswith("It is ")
    assert answer.text.endswith("+09:00).")


async def test_a_zone_that_the_model_makes_up_is_not_shown_as_the_answer(local, provider):
    client = await local()
    provider.queue('{"timezone": "Atlantis"}', "I do not know that place.")

    answer = await client.ask(await client.session(), "What time is it in Atlantis?")

    assert "There is no time zone Atlantis" in provider.requests[1].messages[-1]["content"]
    assert answer.text == "I do not know that place."


@pytest.mark.parametrize("question", ["What time is it?", "What\u2019s today's date?", "what is the time right now"])
async def test_the_time_here_needs_no_model(local, provider, question):
    client = await local()

    answer = await client.ask(await client.session(), question)

    said = datetime.fromisoformat(answer.text.rpartition("(")[2].removesuffix(")."))
    assert abs(said - datetime.now(UTC)) < timedelta(minutes=5)
    assert not provider.requests
