"""A Redis that is out of memory, or out of disk."""

import json
import resource
import sys

import pytest

from tabmate.runtime.connection import DISK_FULL, REDIS_FULL, connect
from tabmate.runtime.settings import Settings
from tabmate_cli.doctor.stores import check_redis
from tests.support.commands import run
from tests.support.waiting import eventually


async def refusals(client, session):
    responses = [
        await client.post("/sessions"),
        await client.post(f"/sessions/{session}/questions", {"question": "Hi"}),
        await client.post("/v1/chat/completions", {"messages": [{"role": "user", "content": "Hi"}]}),
    ]
    return {(one.status, one.json.get("detail") or one.json["error"]["message"]) for one in responses}


async def test_a_full_redis_is_named(copilot, start_redis):
    server = start_redis("maxmemory 1")
    client = await copilot("gateway", redis_url=f"redis://127.0.0.1:{server.port}")

    assert (await client.post("/sessions")).json == {"detail": REDIS_FULL}
    assert (await client.post("/v1/traces", {"resourceSpans": []})).status == 503


async def test_a_full_redis_lets_a_user_delete_a_chat_with_its_traces_and_memories(copilot, start_redis, keys):
    url = f"redis://127.0.0.1:{start_redis().port}"
    client = await copilot("gateway", "llm-worker", "interactions", redis_url=url, memory_enabled=True)
    session = await client.session()
    await client.ask(session, "My salary is 91000 euros")
    span = {"traceId": "a" * 32, "id": "b" * 16, "name": "GET /", "timestamp": 1_700_000_000_000_000, "duration": 9000}
    assert (await client.post(f"/sessions/{session}/interactions", [span])).status == 200

    async with connect(Settings(redis_url=url)) as redis:
        await redis.hset(keys.session(session), "seen", 0)  # long ago, so that opening it writes
        await redis.config_set("maxmemory", 1)

        async def is_forgotten():
            return not await redis.keys("*:memories:*:records")

        assert not await is_forgotten()
        assert [one["id"] for one in (await client.get("/sessions")).json["sessions"]] == [session]
        assert (await client.delete(f"/sessions/{session}")).status == 200
        assert await redis.keys(f"*{session}:*") == []
        await eventually(is_forgotten)

        await redis.config_set("maxmemory", 0)
        facts = await client.post("/memories", {"memories": [{"text": "I keep bees."}, {"text": "I like tea."}]})
        await redis.config_set("maxmemory", 1)
        assert (await client.delete(f"/memories/{facts.json['memories'][0]['id']}")).status == 200
        assert (await client.delete("/memories")).status == 200
        assert await is_forgotten()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux sets the limits of another process")
async def test_a_full_disk_is_named_and_all_goes_on_once_there_is_room(copilot, start_redis, processes):
    # Redis inherits Python's disregard of SIGXFSZ, so past a limit on its files' size, a write fails as on a full disk.
    server = start_redis("appendonly yes", restore_signals=False)
    url = f"redis://127.0.0.1:{server.port}"
    [worker] = processes.workers(redis_url=url)
    client = await copilot("gateway", redis_url=url)
    session = await client.session()

    async def is_unready():
        return (await client.get("/readyz")).status == 503

    async def answers():
        return not (await client.ask(session, "Hi")).failure

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    await eventually(is_unready)
    assert await refusals(client, session) == {(503, DISK_FULL)}
    code, said = run(processes, "status", redis_url=url)
    assert (code, "disk" in said, "tabmate serve" in said) == (1, True, False)
    assert ["disk" in found.text async for found in check_redis(Settings(redis_url=url))] == [True]
    metrics = (await client.get("/metrics")).content
    assert (b"tabmate_redis_up 0" in metrics, b"tabmate_workers" in metrics) == (True, False)
    await eventually(lambda: DISK_FULL in worker.log.read_text())

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    await eventually(answers)
    assert {json.loads(line)["level"] for line in worker.log.read_text().splitlines()} <= {"debug", "info", "warning"}
