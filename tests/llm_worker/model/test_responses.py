"""OpenAI's present models, against a server that enforces their rules."""

import asyncio
import json
import threading
import urllib.request

import pytest
from openai.types import responses
from openai.types.chat import ChatCompletionChunk

from tabmate.runtime.settings import DEFAULT_MODEL, Settings
from tests.support.client import Answer
from tests.support.openai_rules import enforce
from tests.support.provider import Reply, Thought, calls, refuses, says
from tests.support.waiting import eventually

CLOCK = ("clock", {"timezone": "Europe/Oslo"})
LONG = "The first sentence is long enough. The second one is here too, and it"


@pytest.fixture
def openai(provider, monkeypatch):
    """The settings of a user who has set only a key."""
    monkeypatch.setattr("tabmate.runtime.settings.OPENAI_URL", provider.url)
    provider.respond = enforce
    return {"openai_api_base": None, "model_name": None}


def kinds(request):
    return [item.get("role", item["type"]) for item in request.body["input"]]


async def test_with_only_a_key_a_tool_is_called_and_its_reasoning_goes_back_for_that_turn_alone(
    copilot, provider, openai
):
    provider.queue(calls(CLOCK, thought="PONDER", text="Let me look."), says(Thought("PONDER"), "Noon."), "Yes.")
    client = await copilot(**openai)
    session = await client.session()

    assert (await client.ask(session, "What time is it?")).text == "Let me look.\n\nNoon."
    assert (await client.ask(session, "Sure?")).text == "Yes."

    first, second, third = provider.requests  # none was refused
    assert (first.path, first.body["model"], first.body["store"]) == ("/v1/responses", DEFAULT_MODEL, False)
    assert kinds(second) == ["system", "user", "reasoning", "assistant", "function_call", "function_call_output"]
    assert second.body["input"][2]["encrypted_content"].endswith("PONDER")
    assert second.body["input"][3]["phase"] == "final_answer"
    assert "PONDER" not in json.dumps(third.body)


async def test_reasoning_outlives_a_worker_that_is_killed_between_the_call_and_the_answer(processes, provider):
    provider.respond = enforce
    provider.queue(calls(CLOCK, thought="PONDER"), says(threading.Event()), "Noon.")
    [first] = processes.workers(model_name=DEFAULT_MODEL)
    client = processes.gateway().client
    got = Answer()
    asking = asyncio.create_task(client.ask(await client.session(), "What time is it?", into=got))
    await eventually(lambda: len(provider.script) == 1)
    first.kill()
    processes.serve("llm-worker", model_name=DEFAULT_MODEL)
    await asking

    assert (got.text, got.failure) == ("Noon.", "")
    _refused, _call, before, after = provider.requests
    assert after.body == before.body
    assert "reasoning" in kinds(after)


async def test_the_providers_count_of_tokens_and_a_callers_limits_are_kept(copilot, provider, openai):
    client = await copilot(**openai)

    async def complete(**options):
        provider.queue(says(Thought("long"), "One", " two", " th", "ree", " four"))
        request = {"model": "tabmate", "messages": [{"role": "user", "content": "Count"}], **options}
        reply = (await client.post("/v1/chat/completions", request)).json
        return reply["choices"][0]["message"]["content"], reply["choices"][0]["finish_reason"], reply["usage"]

    text, _, usage = await complete(temperature=0.2, top_p=0.5, seed=1)
    assert (text, usage["completion_tokens"]) == ("One two three four", 5)
    assert usage["prompt_tokens"] == int(provider.requests[0].headers["content-length"]) // 4
    assert (await complete(max_tokens=2))[:2] == ("One two", "length")
    assert (await complete(stop=[" three"]))[:2] == ("One two", "stop")
    assert len(provider.requests) == 3


FAILED = {"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Sorry."}}}
ERROR = {"type": "error", "code": "rate_limit_exceeded", "message": "Slow down.", "param": None}


@pytest.mark.parametrize("ending", [[], [FAILED], [ERROR]], ids=["dropped", "failed", "error"])
async def test_a_response_that_breaks_is_continued_with_nothing_repeated(ask, provider, openai, ending):
    provider.queue(says(Thought("a"), LONG, *ending, finish=None), says(*LONG, " ends."))
    assert (await ask(**openai)).text == LONG + " ends."


async def test_a_filtered_response_says_so(ask, provider, openai):
    provider.queue(says("So", finish="content_filter"))
    assert "filter" in (await ask(**openai)).text


async def test_a_whole_response_to_a_request_for_a_stream_is_understood(ask, provider, openai):
    message = {"type": "message", "content": [{"type": "output_text", "text": "Whole."}]}
    provider.queue(Reply(body={"object": "response", "status": "completed", "error": None, "output": [message]}))
    assert (await ask(**openai)).text == "Whole."


async def test_reasoning_that_is_refused_is_left_out_and_a_fallback_is_never_sent_it(copilot, provider, openai):
    client = await copilot(**openai, fallback_models="gpt-6-sol")
    unreadable = refuses(400, "The encrypted content could not be verified.", code="invalid_encrypted_content")
    for refusal in (unreadable, refuses(403)):
        provider.queue(calls(CLOCK, thought="a"), refusal, "Noon.")
        assert (await client.ask(await client.session(), "Hi")).text == "Noon."
    assert ["reasoning" in kinds(request) for request in provider.requests] == [False, True, False] * 2


async def test_a_proxy_whose_refusal_asks_for_responses_is_switched_once(copilot, provider):
    provider.respond = enforce
    client = await copilot(model_name="gpt-6-astra")
    for _ in range(2):
        assert not (await client.ask(await client.session(), "Hi")).failure
    assert [request.is_responses for request in provider.requests] == [False, True, True]


async def test_a_proxy_without_the_route_gets_its_tools_with_no_reasoning_effort(ask, provider):
    provider.respond = lambda request: refuses(404, "Not found") if request.is_responses else enforce(request)
    assert not (await ask(model_name="gpt-6-luna")).failure
    assert provider.requests[-1].body["reasoning_effort"] == "none"
    assert "clock" in provider.requests[-1].tools


async def test_azures_v1_address_is_called_without_a_version_or_a_deployment_in_the_path(ask, provider):
    provider.respond = enforce
    base = provider.url.replace("/v1", "/openai/v1")
    assert not (await ask(openai_api_base=base, azure_deployment_name="chat", openai_api_version="2024-10-21")).failure
    last = provider.requests[-1]
    assert (last.path, last.body["model"], last.headers["api-key"]) == (
        "/openai/v1/responses",
        "chat",
        "sk-scripted-secret",
    )


async def test_azures_dated_api_is_asked_in_a_newer_version_when_the_model_needs_one(ask, provider):
    provider.queue(refuses(400, "Model o4 is enabled only for api versions 2024-12-01-preview and later"), "Here.")
    assert (await ask(openai_api_base=provider.url.removesuffix("/v1"), azure_deployment_name="chat")).text == "Here."
    assert [request.path.split("=")[1] for request in provider.requests] == ["2024-10-21", "2025-04-01-preview"]


@pytest.mark.parametrize(
    ("base", "kind", "prefers_responses"),
    [
        ("https://api.openai.com/v1", "openai", True),
        ("https://eu.api.openai.com/v1", "openai", True),
        ("https://team.openai.azure.com/openai/v1/", "azure", True),
        ("https://team.services.ai.azure.com/api/projects/shop/openai/v1", "azure", True),
        ("https://team.services.ai.azure.com", "azure", False),
        ("https://api.groq.com/openai/v1", "compatible", False),
    ],
)
def test_the_address_chooses_the_api(base, kind, prefers_responses):
    provider = Settings(openai_api_base=base, openai_api_key="k").provider
    assert (provider.kind, provider.prefers_responses) == (kind, prefers_responses)


@pytest.mark.parametrize("finish", ["tool_calls", "length"])
def test_the_scripted_server_sends_what_the_sdks_types_describe(provider, finish):
    def stream(path):
        provider.queue(calls(CLOCK, thought="a", text="Looking.", finish=finish))
        body = json.dumps({"model": DEFAULT_MODEL, "stream_options": {}}).encode()
        with urllib.request.urlopen(provider.url + path, body) as reply:
            return [json.loads(line[5:]) for line in reply if line.startswith(b"data: {")]

    for chunk in stream("/chat/completions"):
        ChatCompletionChunk.model_validate(chunk)
    events = stream("/responses")
    for event in events:
        name = event["type"].replace("output_text", "text").title().replace(".", "").replace("_", "")
        getattr(responses, f"{name}Event").model_validate(event)
    assert [event["sequence_number"] for event in events] == list(range(14))
