"""`/memories`, through the gateway, the bus and the llm-worker."""

import json
from urllib.parse import quote

import pytest

from tabmate.jobs.memories import MAX_BATCH, MAX_TEXT
from tests.support.client import Client
from tests.support.provider import calls, refuses


def facts(*texts):
    return {"memories": [{"text": text} for text in texts]}


def texts(response):
    assert response.status in (200, 201), response.content
    return [memory["text"] for memory in response.json["memories"]]


@pytest.fixture
async def client(copilot, database_url):
    return await copilot(memory_enabled=True, memory_database_url=database_url)


async def test_only_its_owner_sees_or_deletes_a_memory(copilot, database_url):
    nobody = await copilot(memory_enabled=True, memory_database_url=database_url, api_keys="ana:key-a,ben:key-b")
    ana, ben = Client(nobody.url, "key-a"), Client(nobody.url, "key-b")
    [bees] = (await ana.post("/memories", facts("I keep bees."))).json["memories"]

    for method, path in [("GET", ""), ("POST", ""), ("DELETE", ""), ("DELETE", f"/{bees['id']}")]:
        assert (await nobody.request(method, f"/memories{path}")).status == 401
    assert (await ben.get("/memories")).json == (await ben.get("/memories?q=bees")).json == {"memories": []}
    assert (await ben.delete(f"/memories/{bees['id']}")).status == 404
    assert (await ben.delete("/memories")).json == {}
    assert (await ana.get("/memories")).json == {"memories": [bees]}


async def test_a_search_finds_the_starts_of_words_after_whole_ones(client):
    await client.post("/memories", facts("My car is red.", "The carpet is Índigo.", "I have a scar."))

    async def matching(search):
        found = (await client.get(f"/memories?q={quote(search)}")).json["memories"]
        return [memory["text"] for memory in found if memory["matches"]]

    assert await matching("car") == ["My car is red.", "The carpet is Índigo."]
    assert await matching("IND carp") == ["The carpet is Índigo."]
    assert await matching("rpet") == []


async def test_a_preview_lists_what_a_deletion_takes_and_a_failed_question_loses_it_too(client, provider):
    session = await client.session()
    provider.queue(calls(("memory", {"action": "remember", "text": "The user keeps bees."})), "Noted.", refuses(400))
    exchange = (await client.ask(session, "I keep bees")).id
    await client.ask(session, "Do I keep bees?")

    going = await client.get(f"/memories/{exchange}/dependants")
    assert texts(going) == ["The user keeps bees."]
    assert len(texts(await client.get(f"/sessions/{session}/memories"))) == 2
    assert (await client.delete(f"/memories/{exchange}")).json["also_deleted"] == going.json["memories"]
    assert (await client.get(f"/sessions/{session}")).json["unanswered"]["content"] == "(Forgotten.)"


async def test_facts_are_stored_one_for_each_and_found_at_once(client):
    sent = ["I keep bees.", " Mi perro 🐕\nse llama Toby. ", "I keep bees.", "I live in Lisbon."]

    stored = await client.post("/memories", facts(*sent))

    assert (stored.status, texts(stored)) == (201, sent)
    assert len({memory["id"] for memory in stored.json["memories"]}) == 4
    assert texts(await client.get("/memories?q=where+do+I+live&limit=1")) == ["I live in Lisbon."]
    for query, matches in {"nothing+alike": [False] * 4, "bees": [True, True, False, False]}.items():
        assert [one["matches"] for one in (await client.get(f"/memories?q={query}")).json["memories"]] == matches
    assert texts(await client.get("/memories?q=")) == sent[::-1]
    assert texts(await client.post("/memories", facts())) == []


async def test_an_export_has_each_memory_once_and_can_be_posted_back(client):
    sent = [f"Fact {n}" for n in range(MAX_BATCH + 1)]
    await client.post("/memories", facts(*sent[:-1]))
    await client.post("/memories", facts(sent[-1]))

    first = await client.get("/memories?limit=5000")
    await client.post("/memories", facts("Said in between."))
    last = await client.get(f"/memories?limit=1&cursor={first.json['next']}")

    assert texts(first) + texts(last) == sent[::-1]
    assert "next" not in last.json
    await client.delete("/memories")
    assert texts(await client.post("/memories", first.json)) == texts(first) == sent[:0:-1]


async def test_one_memory_is_deleted_or_all_but_never_all_by_a_slip(client):
    bees, _ = (await client.post("/memories", facts("I keep bees.", "I keep goats."))).json["memories"]

    assert (await client.delete(f"/memories/{bees['id']}")).json == {}
    for id in [bees["id"], "", "%00", "a/b", "%ff"]:
        response = await client.delete(f"/memories/{id}")
        assert (response.status, response.json) == (404, {"detail": "There is no such memory."})
    assert (await client.delete("/memories?q=bees")).status == 400
    assert texts(await client.get("/memories?q=bees")) == ["I keep goats."]

    assert (await client.delete("/memories")).json == {}
    assert texts(await client.get("/memories")) == texts(await client.get("/memories?q=goats")) == []


async def test_bad_input_is_refused_with_its_cause_and_stores_nothing(copilot):
    client = await copilot(memory_enabled=True)
    bodies = {
        "Send the memories as JSON": {},
        "as JSON, like this": {"memories": ["I keep bees."]},
        "That memory is empty": facts(""),
        "Memory 2 is empty": facts("Good.", " \n"),
        "Memory 2 is longer than 4,000 characters": facts("Good.", "x" * (MAX_TEXT + 1)),
        '{"text": "I keep bees."}': facts(7),
        "At most 1,000 memories": facts(*["Good."] * (MAX_BATCH + 1)),
        "not valid JSON": b'{"memories": [{"text": "\\ud800"}]}',
    }
    queries = ["limit=0", "limit=ten", "cursor=x", f"cursor={quote('9999-12-31T23:59:59-23:00')}", "q=" + "x" * 4001]

    for cause, body in bodies.items():
        response = await client.post("/memories", body)
        assert (response.status, cause in response.json["detail"]) == (400, True), response.json
    for query in [*queries, "q=bees&cursor=2030-01-01T00:00:00Z"]:
        response = await client.get(f"/memories?{query}")
        assert (response.status, query.split("&")[-1].split("=")[0] in response.json["detail"]) == (400, True)
    assert texts(await client.get("/memories")) == []


async def test_the_largest_batch_fits_even_with_every_character_escaped(copilot):
    client = await copilot(memory_enabled=True)
    sent = ["—" * MAX_TEXT] * MAX_BATCH

    assert texts(await client.post("/memories", json.dumps(facts(*sent)).encode())) == sent
    refused = await client.post("/memories", facts(*sent[:100]))
    assert (refused.status, "12 MB" in refused.json["detail"]) == (413, True)


async def test_with_memory_off_the_routes_say_so_and_nothing_is_remembered(copilot, provider, redis, keys):
    client = await copilot(memory_enabled=False)

    for method, path in [("GET", ""), ("GET", "?q=bees"), ("POST", ""), ("DELETE", ""), ("DELETE", "/id")]:
        response = await client.request(method, f"/memories{path}", facts("I keep bees."))
        assert (response.status, "MEMORY_ENABLED" in response.json["detail"]) == (404, True)
    await client.ask(await client.session(), "I keep bees.")
    assert "memory" not in provider.requests[0].tools
    assert await redis.keys(keys.memories("*", "*")) == []
