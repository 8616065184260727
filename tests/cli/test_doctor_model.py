"""What doctor asks of the chat model, and what it makes of the answers."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.openai_rules import enforce
from tests.support.provider import calls, refuses

MCP_SERVER = Path(__file__).parents[1] / "llm_worker/tools/mcp/server.py"
TOOLS = "from tabmate import tool\n\n@tool\ndef stock(item: str) -> int:\n    raise SystemExit\n"


def about_the_model(findings):
    return " ".join(finding for finding in findings if finding.startswith("Model: "))


async def test_the_model_is_sent_what_the_agent_sends_and_then_a_tools_result(doctor, copilot, provider, agent_dir):
    folder = agent_dir(TOOLS)
    server = {"command": sys.executable, "args": [str(MCP_SERVER)], "includeTools": ["add"]}
    (folder / "mcp.json").write_text(json.dumps({"servers": {"shop": server}}))
    (folder / "knowledge").mkdir()
    (folder / "knowledge/tea.md").write_text("# Tea\n\nIt is on the top shelf.")
    settings = {"agent_dir": folder, "model_name": "gpt-6-luna", "memory_enabled": True}
    provider.respond = enforce
    provider.queue(calls(("stock", {"item": "tea"}), thought="Hm"), "Plenty.")

    assert (await doctor(**settings))["fault"] == []

    _refused, asked, with_result = provider.requests
    assert with_result.messages[-1]["role"] == "tool"
    client = await copilot(**settings)
    await client.ask(await client.session(locales=()), "Hi")
    agents = provider.requests[-1]
    assert {"stock", "add", "memory"} <= set(agents.tools) <= set(asked.tools)
    assert agents.messages[0] == asked.messages[0]


@pytest.mark.parametrize(
    ("refusal", "level", "said"),
    [
        (
            refuses(400, "No.", code="invalid_value", param="tools"),
            "fault",
            "invalid_value. It names the parameter tools.",
        ),
        (refuses(400, "This model does not support tools"), "fault", "refuses tools"),
        (refuses(400, "Invalid schema for function 'clock'"), "note", "the schema of the tool clock"),
    ],
)
async def test_a_refusal_that_only_tools_meet_is_reported(doctor, provider, refusal, level, said):
    provider.respond = lambda request: refusal if "clock" in request.tools else None
    assert said in about_the_model((await doctor())[level])


async def test_a_shutdown_date_is_a_note_until_it_has_passed(doctor, provider):
    provider.documents["/v1/models"] = {"data": [{"id": "old", "shutdown_date": "2999-01-14"}]}
    provider.documents["/v1/models/older"] = {"id": "older", "shutdown_date": "2020-01-14"}
    found = await doctor(model_name="old", fallback_models="older")
    assert "old will be shut down on 2999-01-14. Name another model in MODEL_NAME" in about_the_model(found["note"])
    assert "2020-01-14. Name another model in FALLBACK_MODELS" in about_the_model(found["fault"])


@pytest.mark.parametrize(("context", "warns"), [(4096, True), (32768, False)])
async def test_a_small_context_on_ollama_is_noted(doctor, provider, context, warns):
    provider.documents["/api/ps"] = {"models": [{"name": "qwen:latest", "context_length": context}]}
    assert ("OLLAMA_CONTEXT_LENGTH" in about_the_model((await doctor(model_name="qwen"))["note"])) == warns
