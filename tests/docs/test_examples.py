import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tabmate.bus.client import Bus
from tabmate.bus.worker import Worker
from tabmate.runtime.settings import load_settings
from tabmate_llm_worker.tools.mcp_config import read_servers
from tests.docs.pages import examples
from tests.support.fixtures import working
from tests.support.provider import GREETING, calls


def defined_by(example):
    namespace = {"__name__": "example"}
    exec(example, namespace)
    return namespace


async def output_of(command, script, client, keys):
    script = script.replace("http://localhost:8000", client.url).replace("agent_beta", keys.prefix)
    done = await asyncio.to_thread(subprocess.run, [*command, script], capture_output=True, text=True, check=True)
    return done.stdout


async def test_the_openai_client_gets_an_answer(copilot, keys):
    (script,) = examples("api.md", "python")
    assert await output_of([sys.executable, "-c"], script, await copilot(), keys) == GREETING


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
async def test_each_curl_command_gets_an_answer(copilot, keys):
    script = "\necho\n".join(examples("api.md", "sh"))

    function, whole, events = (await output_of(["bash", "-ec"], script, await copilot(), keys)).split("\n", 2)

    assert json.loads(function) == {"role": "assistant", "content": GREETING}
    assert json.loads(whole) == {"steps": [{"action": "message", "value": GREETING}]}
    assert events.startswith("id: 1\nevent: text\n")
    assert "event: end\n" in events


async def test_the_tool_the_flow_and_the_bound_prompt_work(copilot, provider, agent_dir):
    prompts = [json.loads(examples("tools.md", "json")[0])]
    client = await copilot(agent_dir=agent_dir("\n".join(examples("tools.md", "python")), prompts=prompts))
    session = await client.session()
    provider.queue(calls(("order_status", {"number": 1042})), "It has shipped.")

    await client.ask(session, "Where is order 1042?")
    returned = await client.ask(session, prompts[0]["text"])

    assert '"status":"shipped"' in provider.requests[-1].text
    assert [step["action"] for step in returned.flows[0]["steps"]] == ["goto", "fill", "fill", "message"]
    assert len(provider.requests) == 2


def test_the_mcp_file_names_a_program_and_an_address(monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", "secret")
    Path("mcp.json").write_text(examples("tools.md", "json")[1])

    orders, tracker = read_servers(Path("mcp.json")).values()

    assert (orders.command, orders.env) == ("python", {"ORDERS_URL": "http://localhost:3000"})
    assert (tracker.headers, tracker.included) == ({"Authorization": "Bearer secret"}, ["search_tickets"])


async def test_the_rule_for_jaeger_is_served_with_its_actions(copilot, agent_dir):
    rule = json.loads(examples("tracing.md", "json")[0])
    client = await copilot("gateway", agent_dir=agent_dir(onHttpRequest=[rule]))
    assert (await client.get("/manifest.json")).json["onHttpRequest"][0]["actions"] == rule["actions"]


def test_the_env_file_chooses_its_server():
    Path(".env").write_text(examples("models.md", "ini")[0])
    provider = load_settings().provider
    assert (provider.kind, provider.base_url, provider.models) == (
        "compatible",
        "http://localhost:11434/v1",
        ("qwen2.5:7b",),
    )


async def test_a_new_kind_of_job_is_a_model_and_a_function(redis, keys):
    example = defined_by(examples("architecture.md", "python")[0])
    bus, worker = Bus(redis, keys), Worker(redis, keys, "questions", capacity=1)
    worker.handle(example["Shout"], example["shout"])

    async with bus.listening(), working(worker):
        assert await bus.call(example["Shout"](user="someone", text="hello")) == "HELLO"


async def test_the_example_of_a_test_passes(copilot, provider):
    example = defined_by(examples("contributing.md", "python")[0])
    await example["test_the_model_gets_the_time_from_the_clock"](copilot, provider)
    assert len(provider.requests) == 2
