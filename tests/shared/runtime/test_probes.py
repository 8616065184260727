"""A worker's `/healthz` and `/readyz`, asked of a real process."""

import asyncio

from redis.asyncio import Redis

from tests.support.client import Client
from tests.support.provider import calls
from tests.support.redis_servers import free_port, listens
from tests.support.waiting import eventually

BLOCKING_TOOL = """
import pathlib, time
from tabmate import tool

@tool
async def block() -> str:
    "Holds the event loop until a file is there."
    while not pathlib.Path("go-on").exists():
        time.sleep(0.02)
    return "done"
"""


async def probed_worker(processes, service, **settings):
    port = free_port()
    worker = processes.serve(service, metrics_port=port, **settings)
    processes.wait_for(worker, lambda: listens(port))
    return Client(f"http://127.0.0.1:{port}")


async def until_it_says(probes, path, words):
    async def says():
        response = await probes.get(path)
        return response if words in response.content.decode() else None

    return (await eventually(says)).status


async def test_a_worker_is_ready_only_while_it_can_take_jobs_and_alive_whatever_redis_does(processes, start_redis):
    server = start_redis()
    server.kill()
    probes = await probed_worker(processes, "interactions", redis_url=f"redis://127.0.0.1:{server.port}")

    async def unready_but_alive(reason):
        assert await until_it_says(probes, "/readyz", reason) == 503
        assert (await probes.get("/healthz")).status == 200

    await unready_but_alive("cannot read its queue in Redis: ConnectionError")
    server.start()
    assert await until_it_says(probes, "/readyz", '"ok"') == 200

    # Redis answers a PING in both of these.
    async with Redis(host="127.0.0.1", port=server.port) as admin:
        for commands, reason in [("@scripting", "holds no lease"), ("xreadgroup", "NoPermissionError")]:
            await admin.execute_command("ACL", "SETUSER", "default", f"-{commands}")
            await unready_but_alive(reason)
            await admin.execute_command("ACL", "SETUSER", "default", f"+{commands}")
            assert await until_it_says(probes, "/readyz", '"ok"') == 200


async def test_a_worker_whose_loop_is_stuck_is_not_alive(processes, copilot, provider, agent_dir, tmp_path):
    folder = agent_dir(BLOCKING_TOOL)
    probes = await probed_worker(processes, "llm-worker", agent_dir=folder)
    client = await copilot("gateway", agent_dir=folder)
    await until_it_says(probes, "/readyz", '"ok"')
    provider.queue(calls(("block", {})), "Free again.")

    asking = asyncio.create_task(client.ask(await client.session(), "Block."))

    assert await until_it_says(probes, "/healthz", "stuck") == 503
    (tmp_path / "go-on").touch()
    assert (await asking).text == "Free again."
    assert (await probes.get("/healthz")).status == 200
