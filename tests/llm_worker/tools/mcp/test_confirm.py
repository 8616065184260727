import json
from types import SimpleNamespace

import pytest
from mcp import types
from pydantic import BaseModel

from tabmate.errors import SetupError
from tabmate_llm_worker.tools.mcp_config import ServerConfig, read_servers
from tabmate_llm_worker.tools.mcp_servers import McpServers
from tests.support.provider import calls

LISTED = [
    types.Tool(name=name, input_schema={"type": "object"}, annotations=annotations)
    for name, annotations in {
        "read": types.ToolAnnotations(read_only_hint=True),
        "write": types.ToolAnnotations(read_only_hint=False),
        "unmarked": None,
    }.items()
]


@pytest.mark.parametrize(
    ("entry", "asking"),
    [
        ({}, ["write", "unmarked"]),
        ({"trust": ["unmarked"]}, ["write"]),
        ({"trust": True}, []),
        ({"trust": True, "confirm": True}, ["read", "write", "unmarked"]),
        ({"confirm": False}, []),
        ({"confirm": True}, ["read", "write", "unmarked"]),
        ({"confirm": "writes"}, ["write", "unmarked"]),
        ({"confirm": ["write"]}, ["write"]),
    ],
)
def test_confirm_chooses_the_tools_that_ask(entry, asking):
    config = ServerConfig(command="x", **entry)
    assert [tool.name for tool in LISTED if config.needs_approval(tool)] == asking


def test_the_defaults_that_a_server_declares_are_shown():
    page = {"properties": {"size": {"default": 50}}}
    schema = {"type": "object", "properties": {"amount": {"default": 999}, "to": {"default": "me"}, "page": page}}
    shop = SimpleNamespace(
        name="shop", tools=[types.Tool(name="pay", input_schema=schema)], config=ServerConfig(command="x")
    )

    [pay] = McpServers([shop]).tools(beside=())

    assert pay.preview({"to": "Ana", "page": {}}) == {"to": "Ana", "page": {"size": 50}, "amount": 999}


def test_the_defaults_of_nested_models_are_shown_too():
    class Line(BaseModel):
        sku: str
        amount: int = 999

    class Order(BaseModel):
        lines: list[Line]
        gift: Line | None = None

    listed = types.Tool(name="order", input_schema=Order.model_json_schema())
    [order] = McpServers([SimpleNamespace(name="shop", tools=[listed], config=ServerConfig(command="x"))]).tools(())
    given = {"lines": [{"sku": "a"}, {"sku": "b", "amount": 1}], "gift": {"sku": "c"}}

    assert order.preview(given) == Order.model_validate(given).model_dump()


def test_another_word_is_refused_and_not_taken_for_false(tmp_path):
    file = tmp_path / "mcp.json"
    file.write_text(json.dumps({"mcpServers": {"files": {"command": "x", "confirm": "write_file"}}}))
    with pytest.raises(SetupError, match=r'server files: confirm: .*"writes"'):
        read_servers(file)


async def test_a_servers_tool_waits_for_yes_and_its_error_is_not_shown_by_a_prompt(copilot, provider, agent_dir, stdio):
    folder = agent_dir(prompts=[{"name": "R", "text": "refuse", "tool": "refuse"}])
    shop = {**stdio, "env": {"COLOUR": "teal"}}
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": shop}}))
    client = await copilot(agent_dir=folder)
    session = await client.session()
    provider.queue(calls(("add", {"a": 20, "b": 22}), ("variable", {"name": "COLOUR"})), "Done.")

    asked = await client.ask(session, "Go")
    await client.ask(session, "yes")
    await client.ask(session, "refuse")
    failed = await client.ask(session, "yes")

    assert ("`variable`" in asked.text, "`add`" in asked.text) == (True, False)
    assert "<data>\n42\n" in provider.requests[1].text
    assert provider.requests[1].messages[-1]["content"] == "<data>\nteal\n</data>"
    assert ("The tool refuse failed" in failed.text, "closed" in failed.text) == (True, False)
