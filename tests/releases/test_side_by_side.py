"""During an upgrade, this release's processes run beside the last release's."""

import asyncio

import pytest

from tabmate.runtime.settings import Settings
from tests.support import last_release
from tests.support.client import Answer
from tests.support.fixtures import worker_running
from tests.support.provider import answer, marker
from tests.support.trace_builders import encode, flatten, loop, otlp, request
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(not last_release.is_available(), reason="this copy lacks the project's git history")

SETTINGS = {"memory_enabled": True}


@pytest.fixture(scope="module")
def old_code(tmp_path_factory):
    return last_release.unpack(tmp_path_factory.mktemp("last-release"))


def n_plus_one(trace_id):
    return encode(otlp(flatten(request(200, *loop(12, ms=10))), trace_id))


async def use_what_the_last_release_had(client):
    session = await client.session()
    got = await client.ask(session, marker("tool", tokens=5, tool="clock"))
    assert (got.failure, got.text) == ("", answer("tool", 5))
    assert (await client.messages(session))[1] == got.text
    assert b"event: end" in (await client.get(f"/sessions/{session}/answers/{got.id}")).content

    reply = await client.post(
        "/v1/chat/completions", {"messages": [{"role": "user", "content": marker("api", tokens=3)}]}
    )
    assert reply.json["choices"][0]["message"]["content"] == answer("api", 3)

    [memory] = (await client.post("/memories", {"memories": [{"text": "I keep bees."}]})).json["memories"]
    assert (await client.get("/memories?q=bees")).json["memories"][0]["id"] == memory["id"]
    assert (await client.delete(f"/memories/{memory['id']}")).status == 200

    assert (await client.post("/v1/traces", n_plus_one("a" * 32))).status == 200

    async def news():
        return (await client.post(f"/sessions/{session}/interactions")).json["summary"]

    assert "N+1" in await eventually(news)

    other = await client.session()
    assert "N+1" in (await client.post(f"/sessions/{other}/interactions", n_plus_one("b" * 32))).json["summary"]
    trace = (await client.get(f"/sessions/{other}/traces")).json["traces"][0]
    assert b"n_plus_one" in (await client.get(trace["waterfall"].removeprefix(client.url))).content


async def test_new_workers_serve_the_last_gateway(old_code, processes, base_settings):
    gateway = processes.gateway(pythonpath=old_code, **SETTINGS)
    assert (await gateway.client.get("/v1/models/any")).status == 404  # so it really is the old one
    settings = Settings(**base_settings | SETTINGS)

    async with worker_running("llm-worker", settings), worker_running("interactions", settings):
        await use_what_the_last_release_had(gateway.client)


async def test_the_last_workers_serve_a_new_gateway(old_code, processes, copilot):
    for service in ("llm-worker", "interactions"):
        processes.workers(service=service, pythonpath=old_code, **SETTINGS)

    client = await copilot("gateway", **SETTINGS)

    await use_what_the_last_release_had(client)

    await client.post("/memories", {"memories": [{"text": "I keep goats."}]})
    await client.delete("/memories?user=ana")
    assert b"goats" in (await client.get("/memories")).content


async def test_a_new_worker_goes_on_with_an_answer_that_an_old_one_began(old_code, processes, copilot, provider):
    [old] = processes.workers(pythonpath=old_code)
    client, got = await copilot("gateway"), Answer()
    question = marker("passed", tokens=60, rate=50, tool="clock", resume=1)
    asking = asyncio.create_task(client.ask(await client.session(), question, into=got))
    await eventually(lambda: got.text)
    old.kill()

    await copilot("llm-worker")
    await asking

    assert (got.failure, got.text) == ("", answer("passed", 60))
    assert len(provider.requests) == 3  # the tool call, the answer, and its continuation
