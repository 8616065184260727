"""The tools of `mcp.json`, as the model gets them."""

import json
import re
from types import SimpleNamespace

import psutil
import pytest
from mcp import types

from tabmate_llm_worker.tools.mcp_config import ServerConfig
from tabmate_llm_worker.tools.mcp_servers import McpServers
from tests.support.postgres import listens
from tests.support.provider import calls
from tests.support.waiting import eventually, wait_until

TEAM = '''
from tabmate import tool

@tool
def refuse() -> str:
    """The team's own."""
    return "From the team."
'''


@pytest.fixture
def folder(agent_dir):
    def write(servers, **more):
        path = agent_dir(**more)
        (path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        return path

    return write


async def test_a_worker_uses_servers_over_both_transports_and_one_that_is_down_costs_only_its_tools(
    processes, provider, folder, stdio, port, start_http_server
):
    web = start_http_server()
    servers = {
        "gone": {"command": "no-such-program"},
        "near": {**stdio, "trust": True, "includeTools": ["add", "pid", "refuse", "shop.photo"]},
        "far": {
            "url": f"http://127.0.0.1:{port}/mcp",
            "headers": {"X-Key": "k"},
            "includeTools": ["add", "header"],
            "trust": ["header"],
        },
    }
    processes.settings |= {"agent_dir": folder(servers, tools=TEAM), "planning": "off"}
    client = processes.gateway().client
    wait_until(lambda: listens(port))
    [worker] = processes.workers()
    await eventually(lambda: worker.log.read_text().count("is connected") == 2)

    async def results(*wanted):
        provider.queue(calls(*wanted), "Done.")
        assert (await client.ask(await client.session(), "Go.")).text == "Done."
        return [one["content"].split("\n")[1] for one in provider.requests[-1].messages if one["role"] == "tool"]

    *got, pid = await results(
        ("near_add", {"a": 2, "b": 3}), ("header", {"name": "x-key"}), ("refuse", {}), ("near_refuse", {}), ("pid", {})
    )
    assert got[:3] == ["5", "k", "From the team."]
    assert re.fullmatch("Error: .*The shop is closed.", got[3])
    offered = {"clock", "refuse", "near_add", "near_refuse", "shop_photo", "pid"}
    assert set(provider.requests[0].tools) == offered | {"far_add", "header"}

    web.kill()
    failed, added = await results(("far_add", {"a": 1, "b": 1}), ("near_add", {"a": 1, "b": 1}))
    assert (failed.startswith("Error"), added) == (True, "2")
    await eventually(lambda: worker.log.read_text().count("is away") == 2)
    await results(("clock", {}))
    assert set(provider.requests[-1].tools) == offered

    worker.terminate()
    assert (worker.wait(30), psutil.pid_exists(int(pid))) == (0, False)


async def test_the_first_question_waits_for_a_server_and_a_prompt_can_name_its_tool(copilot, provider, folder, stdio):
    prompts = [{"name": "Sum", "text": "Add them", "tool": "add", "arguments": {"a": 20, "b": 22}}]
    client = await copilot(agent_dir=folder({"shop": stdio}, prompts=prompts))

    answer = await client.ask(await client.session(), "Add them")

    assert (answer.text.strip(), list(provider.requests)) == ("42", [])


def listing(server, *names, **fields):
    tools = [types.Tool(name=name, **{"input_schema": {"type": "object"}, **fields}) for name in names]
    return SimpleNamespace(name=server, tools=tools, config=ServerConfig(command="x"))


def test_every_name_is_one_that_providers_accept_and_none_comes_twice():
    odd = ["a.b", "a_b", "a b", "検索", "天気", "x" * 100, "x" * 101, "clock", "wiki_clock", ""]
    servers = McpServers([listing("wiki", *odd), listing("wiki!", *odd), listing("wiki?", *odd)])

    names = [tool.name for tool in servers.tools(beside={"clock"})]

    assert len({"clock", *names}) == 1 + 3 * len(odd)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)


def test_no_more_tools_are_offered_than_providers_take_and_each_is_described_in_full():
    servers = McpServers([listing("big", *(f"t{n}" for n in range(200)), description="x" * 5000)])

    tools = servers.tools(beside={"clock", "plan"})

    assert (len(tools), len(tools[0].description)) == (126, 5000)
