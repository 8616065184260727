"""What a user deletes is gone: from memory, from every chat's prompt, and from Redis."""

import asyncio
import threading

import pytest

from tabmate.runtime.settings import Settings
from tabmate.stores.commit import Committer
from tabmate.stores.sessions import Sessions, Turn
from tabmate_llm_worker.memory.chats import without_other_chat, without_statement
from tabmate_llm_worker.search.words import gist
from tests.support.client import Answer
from tests.support.fixtures import worker_running
from tests.support.provider import calls, says
from tests.support.waiting import eventually

SALARY = "My salary is 91000 euros"
REMEMBER = calls(("memory", {"action": "remember", "text": "The user's salary is 91000 euros."}))


@pytest.fixture
async def client(copilot, database_url):
    return await copilot(memory_enabled=True, memory_database_url=database_url)


@pytest.fixture
def prompt_for(provider):
    async def ask(client, session, question, *replies):
        provider.queue(*replies or ["Fine."])
        assert not (await client.ask(session, question)).failure
        return next(one.text for one in reversed(provider.requests) if not one.is_summary)

    return ask


@pytest.fixture
def is_stored(redis, keys):
    async def search(text):
        """Anywhere but in a job's log, which expires within a minute."""
        read = {b"string": ["GET"], b"hash": ["HVALS"], b"list": ["LRANGE", 0, -1], b"zset": ["ZRANGE", 0, -1]}
        for key in await redis.keys(f"{keys.prefix}:*"):
            command, *rest = read.get(await redis.type(key), ["EXISTS"])
            if not key.endswith(b":log") and text in str(await redis.execute_command(command, key, *rest)):
                return True
        return False

    return search


async def stored(client):
    return [memory["text"] for memory in (await client.get("/memories")).json["memories"]]


async def transcript(client, session):
    return [message["content"] for message in (await client.get(f"/sessions/{session}")).json["messages"]]


async def test_deleting_a_chat_deletes_what_was_remembered_from_it(client, prompt_for):
    secret, other = await client.session(), await client.session()
    await prompt_for(client, secret, SALARY, REMEMBER, "Noted.")
    await prompt_for(client, other, "I keep bees.")
    assert "91000" in await prompt_for(client, other, "What is my salary?", "It is 91000.")

    await client.delete(f"/sessions/{secret}")

    assert await stored(client) == ["User: I keep bees.\nAssistant: Fine."]
    assert "91000" not in await prompt_for(client, await client.session(), "What is my salary?")
    later = await prompt_for(client, other, "Say that again?")
    assert ("91000" in later, "I keep bees." in later) == (False, True)
    assert "It is 91000." in await transcript(client, other), "that chat was not deleted"


async def test_a_chat_is_forgotten_though_no_worker_ran_when_it_was_deleted(redis, keys, start_worker, database_url):
    sessions = Sessions(redis, keys)
    session = await sessions.create("ana", [], "")
    await Committer(redis).apply(sessions.turn_commit(session.id, Turn(id="said", question=SALARY, answer="Noted.")))
    memories = await start_worker(memory_database_url=database_url)
    await memories.remember_exchange("ana", "said", SALARY, "Noted.")  # with no chat recorded, as by release 0.1.0
    await memories.add("ana", ["The salary is 91000."], source="said")
    [kept] = await memories.add("ana", ["I keep bees."])

    await sessions.delete("ana", session.id)

    assert await (await start_worker(memory_database_url=database_url)).page("ana", 10) == [kept]


async def test_an_answer_under_way_keeps_nothing_of_a_chat_that_is_deleted_meanwhile(copilot, provider, prompt_for):
    client = await copilot(memory_enabled=True)
    secret, other = await client.session(), await client.session()
    await prompt_for(client, secret, SALARY)
    provider.queue(says("It is 91000", deleted := threading.Event(), "."))
    asking = asyncio.create_task(client.ask(other, "What is my salary?", into=(answer := Answer())))
    await eventually(lambda: answer.text)

    await client.delete(f"/sessions/{secret}")
    deleted.set()
    await asking

    assert await stored(client) == []
    assert "91000" not in await prompt_for(client, other, "Say that again?")


@pytest.mark.parametrize("by", ["route", "tool", "all"])
async def test_a_deleted_fact_leaves_its_chat(copilot, prompt_for, is_stored, by):
    client = await copilot(memory_enabled=True)
    tab = await client.session()
    await prompt_for(client, tab, "I keep bees.")
    await prompt_for(client, tab, SALARY, REMEMBER, "Noted.")
    [fact] = [one for one in (await client.get("/memories")).json["memories"] if one["kind"] == "fact"]

    if by == "tool":
        forget = calls(("memory", {"action": "forget", "text": "salary"}))
        await prompt_for(client, tab, "Forget that my salary is 91000 euros.", forget, "Done.")
    else:
        await client.delete(f"/memories/{fact['id']}" if by == "route" else "/memories")

    later = await prompt_for(client, tab, "Say that again?")
    assert ("91000" in later, "bees" in later) == (False, by != "all")
    assert (await transcript(client, tab))[:3] == ["I keep bees.", "Fine.", "(Forgotten.)"]
    assert not await is_stored("91000")


async def test_a_summary_loses_what_is_withheld_even_while_it_is_being_written(redis, keys):
    sessions = Sessions(redis, keys)
    id = (await sessions.create("ana", [], "")).id
    for turn in "abc":
        await Committer(redis).apply(sessions.turn_commit(id, Turn(id=turn, question="Q", answer="A")))
    await sessions.set_summary(id, "Of two turns.", 2)

    await sessions.withhold(id, ["c"])
    read_before = await sessions.conversation(id, 10)
    await sessions.withhold(id, ["b"])
    await sessions.set_summary(id, "Late.", 3, read_before.withholdings)

    now = await sessions.conversation(id, 10)
    assert (read_before.summary, now.summary, now.summarised) == ("Of two turns.", "", 0)
    assert [turn.question for turn in now.turns] == ["Q", "(Forgotten.)", "(Forgotten.)"]


def test_a_chat_loses_only_the_lines_that_name_what_is_forgotten():
    turns = [
        Turn(id="before", question="Which dog is the largest?", answer="The Great Dane."),
        Turn(id="said", question="My dog is called Biscuit", answer="Lovely."),
        Turn(id="again", question="Write a card.", answer="Dear Ben,\nBiscuit says hello."),
        Turn(id="after", question="I keep bees.", answer="Good."),
    ]

    change = without_statement(turns, gist(turns[1].question), "said", set())

    assert change.withheld == ["said", "again"]
    assert [turn.answer for turn in change.rewritten] == ["(Forgotten.)", "Dear Ben,\n(Forgotten.)"]


def test_a_chat_keeps_an_answer_that_took_nothing_from_a_deleted_one():
    turns = [Turn(id="given", question="Why was checkout slow?", answer="Checkout was slow for its 40 queries.")]

    assert not without_other_chat(turns, gist("Why was checkout slow?"), {"given"}).withheld


@pytest.mark.parametrize("nobody", [{}, {"user": " "}])
async def test_a_request_that_names_nobody_has_no_memory(copilot, provider, nobody):
    client = await copilot(memory_enabled=True)
    await client.post("/memories", {"memories": [{"text": "My salary is paid monthly."}]})
    provider.queue(REMEMBER, calls(("memory", {"action": "search"})), "Fine.")

    await client.post("/v1/chat/completions", {"messages": [{"role": "user", "content": SALARY}], **nobody})

    assert ("monthly" in provider.requests[-1].text, "names nobody" in provider.requests[-1].text) == (False, True)
    assert await stored(client) == ["My salary is paid monthly."]


async def test_an_answer_that_another_worker_ends_does_not_bring_back_a_deleted_chat(
    copilot, provider, base_settings, prompt_for
):
    client, never, question = await copilot("gateway", memory_enabled=True), threading.Event(), "What is my salary?"
    settings = Settings(**base_settings | {"memory_enabled": True})
    async with worker_running("llm-worker", settings):
        told = await client.session()
        await prompt_for(client, told, SALARY)
        provider.queue(says("It is 91000 euros", never), ", I believe.")
        got = Answer()
        asking = asyncio.create_task(client.ask(await client.session(), question, into=got))
        await eventually(lambda: "91000" in got.text)
    await client.delete(f"/sessions/{told}")

    async with worker_running("llm-worker", settings):
        assert (await asking).text == "It is 91000 euros, I believe."
        assert await stored(client) == []


@pytest.mark.parametrize("written", ["€91,000", "91.000,00 €", "91\u202f000", "91K"])
def test_a_number_is_the_same_word_however_it_is_written(written):
    assert gist("91000") <= gist(f"You make {written}.")


@pytest.mark.parametrize("deleting", ["chat", "memory"])
async def test_a_figure_goes_also_where_it_was_written_otherwise_or_worked_on(copilot, prompt_for, deleting):
    client = await copilot(memory_enabled=True)
    told, other = await client.session(), await client.session()
    await prompt_for(client, told, SALARY, REMEMBER, "Noted.")
    await prompt_for(client, other, "What is my salary?", "You make €91,000.")
    await prompt_for(client, other, "And monthly?", "About 7,583.")
    await prompt_for(client, other, "Name a colour", "Teal.")
    await prompt_for(client, other, "When did Rome fall?", "In 476.")
    await prompt_for(client, other, "Repeat the first amount", "91k.")
    [fact] = [one for one in (await client.get("/memories")).json["memories"] if one["kind"] == "fact"]

    await client.delete(f"/sessions/{told}" if deleting == "chat" else f"/memories/{fact['id']}")

    for left in " ".join(await stored(client)), await prompt_for(client, other, "Go on"):
        assert [text for text in ("91,000", "7,583", "91k", "Teal", "476") if text in left] == ["Teal", "476"]
