"""Ollama cuts a prompt that is too long and says nothing, so none is sent to it."""

import json

from tests.support.provider import calls
from tests.support.waiting import eventually

TOOLS = "from tabmate import tool\n@tool\ndef report(): return 'FIRST ' + 'row 12345, ' * 1000 + 'LAST'"


async def test_the_prompt_is_fitted_to_the_context_that_the_server_has(copilot, provider, agent_dir):
    provider.documents["/api/ps"] = {"models": [{"name": "qwen:latest", "context_length": 4096}]}
    client = await copilot(model_name="qwen", agent_dir=agent_dir(TOOLS))
    session = await client.session()
    await client.ask(session, "An old paste: " + "word " * 1000)
    provider.queue(calls(("report", {})), "Here.")

    answer = await client.ask(session, "What does the report say?")
    too_long = await client.ask(session, "word " * 5000)

    assert answer.text == "Here."
    assert "more than the model can read" in too_long.text
    assert max(len(json.dumps(request.body)) for request in provider.requests) < 3 * 4096
    _, question, _, result = provider.requests[-1].messages
    assert question["content"] == "What does the report say?"
    assert result["content"].startswith("<data>\nFIRST")
    assert result["content"].endswith("LAST\n</data>")


async def test_turns_that_are_longer_than_the_context_are_still_summarised(copilot, provider, redis, keys):
    provider.documents["/api/ps"] = {"models": [{"name": "qwen:latest", "context_length": 4096}]}
    client = await copilot(model_name="qwen", max_history=2)
    session = await client.session()
    provider.queue("answer " * 1500)

    for question in ["question " * 600, "And then?"]:
        await client.ask(session, question)

    await eventually(lambda: redis.hget(keys.session(session), "summary"))
    assert max(len(json.dumps(request.body)) for request in provider.requests) < 3 * 4096
