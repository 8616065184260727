"""What a refusal teaches, for how long, and what the log says of it."""

import pytest
from structlog.testing import capture_logs

from tabmate_llm_worker.model.quirks import Expiring
from tests.support.provider import GREETING, Reply, calls, refuses, says


async def test_a_refusal_is_logged_with_its_code_and_parameter_but_not_its_words(ask, provider):
    provider.queue(refuses(400, "Bad, with sk-secret", code="invalid_value", param="messages[1].content"))
    with capture_logs() as logs:
        assert (await ask()).failure
    [entry] = (entry for entry in logs if entry["event"] == "A model call failed.")
    assert (entry["status"], entry["code"], entry["param"]) == (400, "invalid_value", "messages[1].content")
    assert "sk-secret" not in str(logs)


async def test_one_404_takes_the_tools_from_one_reply_only(copilot, provider):
    provider.queue(refuses(404, "No endpoints found that support tool use."))
    client = await copilot()
    for _ in range(2):
        assert (await client.ask(await client.session(), "Hi")).text == GREETING
    assert [bool(request.tools) for request in provider.requests] == [True, False, True]


def test_what_was_learnt_expires():
    learnt = Expiring()
    learnt.add(["kept"], seconds=60)
    learnt.add(["gone"], seconds=0)
    assert learnt.current() == {"kept"}


@pytest.mark.parametrize(
    "refusal",
    [
        refuses(400, "Invalid schema for function 'clock': too deep.", code="invalid_function_parameters"),
        refuses(400, "tools.0.custom.input_schema: JSON schema is invalid"),
        refuses(400, "tools[0].function_declarations[0].parameters.properties[temperature]: unknown name"),
    ],
    ids=["OpenAI", "Anthropic", "Gemini"],
)
async def test_a_schema_that_is_refused_costs_only_its_tool(ask, provider, refusal):
    provider.queue(refusal, "Here.")
    assert (await ask()).text == "Here."
    before, after = provider.requests
    assert after.tools == before.tools[1:] != []


async def test_a_malformed_tool_call_is_asked_for_again_with_the_same_tools(ask, provider):
    failed = refuses(400, "Parameters for tool clock did not match schema", code="tool_use_failed")
    provider.queue(failed, calls(("clock", {})), "Noon.")
    assert (await ask()).text == "Noon."
    assert provider.requests[1].body == provider.requests[0].body


@pytest.mark.parametrize(
    ("complaint", "kept"),
    [
        ("`temperature` and `top_p` cannot both be specified for this model. Please use only one.", {"top_p"}),
        ("invalid temperature: only 1 is allowed for this model", {"top_p"}),
        ("invalid top_p: only 0.95 is allowed for this model", {"temperature"}),
    ],
)
async def test_sampling_that_a_model_refuses_is_left_out(copilot, provider, complaint, kept):
    provider.queue(refuses(400, complaint))
    request = {"model": "tabmate", "messages": [{"role": "user", "content": "Hi"}], "top_p": 0.5}
    assert (await (await copilot()).post("/v1/chat/completions", request)).status == 200
    assert provider.requests[1].body.keys() & {"temperature", "top_p"} == kept


async def test_geminis_400_for_a_bad_key_is_a_bad_key(ask, provider):
    provider.queue(Reply(status=400, body=[{"error": {"code": 400, "message": "Please pass a valid API key"}}]))
    assert "API key" in (await ask(fallback_models="second")).text
    assert len(provider.requests) == 1


async def test_a_server_that_cuts_the_prompt_silently_is_reported_in_the_log(ask, provider):
    counted = {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 4096, "completion_tokens": 1}}
    provider.queue(says("Here.", counted, finish=""))
    with capture_logs() as logs:
        await ask(system_prompt="Be brief. " * 3000)
    assert any("OLLAMA_CONTEXT_LENGTH" in entry["event"] for entry in logs)


async def test_a_tools_description_is_cut_only_for_a_provider_that_refuses_it(copilot, provider, agent_dir):
    complaint = "Invalid 'tools[1].function.description': string too long. Expected a string with maximum length 1024"
    provider.queue(refuses(400, complaint), "Here.")
    client = await copilot(agent_dir=agent_dir(f"from tabmate import tool\n@tool\ndef wordy(): '{'x' * 3000}'"))

    assert (await client.ask(await client.session(), "Hi")).text == "Here."
    assert [len(sent.body["tools"][1]["function"]["description"]) for sent in provider.requests] == [3000, 1024]
