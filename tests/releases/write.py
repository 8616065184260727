"""`python -m tests.releases.write`: keep what this version stores, and what it answers from that, for later ones."""

import asyncio
import json
import shutil
from importlib.metadata import version
from pathlib import Path

from benchmarks.rig import rig
from tabmate.runtime.connection import connect
from tabmate.runtime.settings import Settings
from tabmate.stores.keys import Keys
from tests.support.provider import marker
from tests.support.trace_builders import encode, flatten, loop, otlp, query, request
from tests.support.waiting import eventually

HERE = Path(__file__).parent
SETTINGS = {"agent_name": "agent_beta", "memory_enabled": True, "embeddings": "none", "max_history": 2}


async def use(client, redis):
    """Returns the session, which has turns with and without a tool, a summary, a note and two traces."""
    session = await client.session(["pt-PT", "en"])
    await export_and_mute(client, session)
    await client.post("/memories", {"memories": [{"text": "I keep bees."}, {"text": "Moro em São João."}]})
    await client.post(f"/sessions/{session}/interactions", {"clicked": "the blue button"})
    await client.post(f"/sessions/{session}/interactions", encode(otlp(flatten(request(200, *loop(12, ms=10))))))
    for number, script in enumerate([{}, {"tool": "clock"}, {}, {}]):
        assert not (await client.ask(session, f"Question {number}. {marker(number, tokens=5, **script)}")).failure

    async def all_stored():
        memories = (await client.get("/memories")).json["memories"]
        summary = await redis.hget(f"agent_beta:session:{session}", "summary")
        return len(memories) == 6 and summary and not await redis.xlen(Keys("agent_beta").jobs("questions"))

    await eventually(all_stored)
    return session


async def export_and_mute(client, session):
    slow = request(3000, query("SELECT * FROM reports", 0, 2900), name="GET /report", tags={"session.id": session})
    await client.post("/v1/traces", otlp(flatten(slow), "b" * 32))

    async def exported():
        return (await client.get("/problems?q=report")).json["problems"]

    [problem] = await eventually(exported)
    await client.request("PATCH", f"/problems/{problem['id']}", {"status": "muted"})


async def write(processes, name):
    client = processes.gateway().client
    async with connect(Settings(redis_url=processes.settings["redis_url"])) as redis:
        session = await use(client, redis)
        problems = (await client.get("/problems")).json["problems"]
        paths = [f"/sessions/{session}", f"/sessions/{session}/traces", "/sessions", "/memories", "/usage/team"]
        paths += ["/traces", "/routes", "/problems", *(f"/problems/{problem['id']}" for problem in problems)]
        replies = {path: (await client.get(path)).json for path in paths}
        async for key in redis.scan_iter():
            # Or all would have expired by the next release. What lasts only minutes is no user's data.
            await (redis.delete(key) if 0 <= await redis.ttl(key) < 3600 else redis.persist(key))
        await redis.save()
    shutil.copy(processes.folder / "redis/dump.rdb", HERE / f"{name}.rdb")
    (HERE / f"{name}.json").write_text(json.dumps(replies, indent=2, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    with rig(**SETTINGS) as started:
        started.workers()
        started.workers(service="interactions")
        asyncio.run(write(started, version("tabmate")))
