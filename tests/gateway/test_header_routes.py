"""What the console's header asks: who is signed in, and whether the provider is failing."""

from dataclasses import replace

from tests.support.provider import refuses


async def test_a_caller_learns_who_they_are_and_whether_they_are_a_maintainer(copilot):
    keys = {"api_keys": "ana:key-of-ana,ben:key-of-ben", "api_key_scopes": "ana:problems,ben:chat"}
    client = await copilot("gateway", maintainers="key-ana", **keys)
    ana = await replace(client, token="key-of-ana").get("/me")
    ben = await replace(client, token="key-of-ben").get("/me")
    assert ana.json == {"id": "key-ana", "name": "ana", "email": None, "maintainer": True, "scopes": ["problems"]}
    assert ben.json == {"id": "key-ben", "name": "ben", "email": None, "maintainer": False, "scopes": ["chat"]}


async def test_a_failing_provider_is_reported_until_it_answers_again(copilot, provider):
    provider.queue("Fine.", refuses(401))
    client = await copilot()
    session = await client.session()
    await client.ask(session, "one")
    await client.ask(session, "two")
    model = (await client.get("/model")).json
    assert (model["state"], model["detail"]) == ("failed", "The model provider refused the copilot's API key.")

    await client.ask(session, "three")
    assert (await client.get("/model")).json["state"] == "ready"


async def test_one_refused_request_is_not_a_failing_provider(copilot, provider):
    provider.queue(refuses(400))
    client = await copilot()
    await client.ask(await client.session(), "one")
    assert (await client.get("/model")).json["state"] == "ready"
