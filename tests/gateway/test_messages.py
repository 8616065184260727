"""The messages API, through the official client."""

import json
import threading

import openai
import pytest

from tests.support.provider import GREETING, calls, refuses, says
from tests.support.waiting import eventually

HI = [{"role": "user", "content": "Hi"}]
TOOLS = [{"type": "function", "function": {"name": "search_notes"}}]


@pytest.fixture
async def client(copilot):
    return await copilot()


@pytest.fixture
async def sdk(client):
    async with openai.AsyncOpenAI(base_url=f"{client.url}/v1", api_key="ignored", max_retries=0) as sdk:
        yield sdk


async def test_the_callers_messages_are_the_history_and_its_system_message_counts(sdk, provider):
    past = [{"role": ("user", "assistant")[n % 2], "content": f"m{n}"} for n in range(30)]
    question = {"role": "user", "content": [{"type": "text", "text": "Time?"}]}
    provider.queue(calls(("clock", {})), says("It is", " late.", finish="length"))
    reply = await sdk.chat.completions.create(
        model="any", messages=[{"role": "developer", "content": "Rhyme."}, *past, question], temperature=0, max_tokens=9
    )
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("It is late.", "length")
    assert reply.usage.completion_tokens == 2
    sent = provider.requests[0]
    assert sent.messages[0]["content"].endswith("Rhyme.")
    assert sent.messages[1:] == [*past[-10:], {"role": "user", "content": "Time?"}]
    assert (sent.body["temperature"], sent.body["max_tokens"]) == (0, 9)


async def test_a_stream_has_the_text_unguarded_then_the_reason_then_the_usage(sdk, provider):
    provider.queue(says("```\n", "<b>"))
    usage = {"include_usage": True}
    *chunks, last = [
        c async for c in await sdk.chat.completions.create(model="", messages=HI, stream=True, stream_options=usage)
    ]
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "```\n<b>"
    assert (chunks[-1].choices[0].finish_reason, last.usage.completion_tokens) == ("stop", 2)


async def test_closing_a_stream_stops_the_model(sdk, provider):
    provider.queue(says("One", threading.Event()))
    await (await sdk.chat.completions.create(model="", messages=HI, stream=True)).close()
    await eventually(lambda: provider.requests[0].outcome == "aborted")


async def test_a_failure_in_mid_stream_is_raised_by_the_client(sdk, provider):
    provider.queue(says("One", finish=None), refuses(401))
    with pytest.raises(openai.APIError, match="API key"):
        [chunk async for chunk in await sdk.chat.completions.create(model="", messages=HI, stream=True)]


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ({"tools": TOOLS, "tool_choice": "required"}, "tool_choice is not supported"),
        ({"tools": TOOLS, "tool_choice": TOOLS[0]}, "tool_choice is not supported"),
        ({"n": 2}, "n is not supported"),
        ({"response_format": {"type": "json_object"}}, "response_format is not supported"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}]}, "only text"),
        ({"messages": [{"role": "tool", "content": "x", "tool_call_id": "1"}, *HI]}, "tool messages"),
        ({"messages": [*HI, {"role": "assistant", "content": "x"}]}, "must be the user's"),
        ({"messages": [{"role": "user", "content": "x" * 100_001}]}, "100,000"),
        ({"messages": []}, "at least 1"),
    ],
)
async def test_what_is_not_supported_is_refused_by_name(sdk, extra, words):
    with pytest.raises(openai.BadRequestError) as refused:
        await sdk.chat.completions.create(**{"model": "", "messages": HI, **extra})
    assert words in refused.value.body["message"]


async def test_the_one_model_is_the_agent(sdk, keys):
    assert [model.id async for model in sdk.models.list()] == [keys.prefix]
    assert (await sdk.models.retrieve(keys.prefix)).id == keys.prefix


async def test_a_client_of_the_responses_api_is_told_what_to_use(sdk):
    with pytest.raises(openai.NotFoundError) as refused:
        await sdk.responses.create(model="", input="Hi")
    assert "chat completions" in refused.value.body["message"]


async def test_tools_that_the_caller_only_offers_are_ignored(sdk, provider):
    reply = await sdk.chat.completions.create(model="", messages=HI, tools=TOOLS, tool_choice="auto")
    assert reply.choices[0].message.content == GREETING
    assert "search_notes" not in json.dumps(provider.requests[0].body)


async def test_the_function_answers_as_agent_beta_does(client, provider, keys):
    path = f"/functions/v1/{keys.prefix}"
    assert (await client.post(path, {"messages": HI})).json == {"role": "assistant", "content": GREETING}
    *chunks, done, _ = (await client.post(path, {"messages": HI, "stream": True})).content.split(b"\n\n")
    assert "".join(json.loads(chunk[6:])["choices"][0]["delta"].get("content", "") for chunk in chunks) == GREETING
    assert done == b"data: [DONE]"

    provider.respond = lambda _: refuses(401)
    for address, body, status in [
        (path, b"{", 400),
        (path, {"messages": "Hi"}, 400),
        ("/functions/v1/other", {"messages": HI}, 404),
        (path, {"messages": HI}, 500),
        (path, {"messages": HI, "stream": True}, 500),
    ]:
        response = await client.post(address, body)
        assert (response.status, list(response.json), type(response.json["error"])) == (status, ["error"], str)


async def test_cors_origins_opens_it_to_the_named_origin_alone(copilot):
    client = await copilot(cors_origins="https://app.test")
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    preflight = await client.request("OPTIONS", "/v1/chat/completions", None, {"Origin": "https://app.test", **asking})
    assert preflight.headers["access-control-allow-origin"] == "https://app.test"
    assert (await client.post("/v1/chat/completions", {"messages": HI}, {"Origin": "https://other.test"})).status == 403
