"""Each way in which a provider is known to fail or differ."""

import threading
from itertools import pairwise

import pytest

from tabmate.runtime.ports import claimable_port
from tests.support.provider import GREETING, Reply, answer, delta, marker, refuses, says

LONG = "The first sentence is long enough. The second one is here too, and it"


async def test_passing_failures_are_retried_with_growing_pauses(ask, provider):
    provider.queue(refuses(500), refuses(503), "Here.")
    assert (await ask()).text == "Here."
    first, second = (later.at - earlier.at for earlier, later in pairwise(provider.requests))
    assert first >= 0.4
    assert second >= 0.8


async def test_retry_after_is_honoured(ask, provider):
    provider.queue(refuses(429, headers={"Retry-After": "1.5"}), "Here.")
    assert (await ask()).text == "Here."
    assert provider.requests[1].at - provider.requests[0].at >= 1.5


@pytest.mark.parametrize(
    "failure",
    [refuses(404), refuses(429, headers={"Retry-After": 3600}), refuses(429, code="insufficient_quota")],
    ids=["unknown model", "a long wait", "no credit"],
)
async def test_a_failure_that_will_last_goes_straight_to_the_fallback(ask, provider, failure):
    provider.queue(failure, "Here.")
    assert (await ask(fallback_models="second,third")).text == "Here."
    assert [request.body["model"] for request in provider.requests] == ["scripted", "second"]


async def test_the_fallback_continues_what_the_first_model_began(ask, provider):
    provider.queue(says("One,", finish=None), refuses(404), " two.")
    assert (await ask(fallback_models="second")).text == "One, two."


async def test_a_provider_that_cannot_be_reached_is_named_as_the_cause(ask):
    got = await ask(openai_api_base=f"http://127.0.0.1:{claimable_port('127.0.0.1', 0)}/v1")
    assert "connection to the model provider failed" in got.text
    assert got.failure == "error event"


@pytest.mark.parametrize(
    "stall", [[threading.Event()], [b": OPENROUTER PROCESSING\n\n", 0.05] * 200], ids=["silent", "comments"]
)
async def test_a_stall_is_timed_out_and_continued(ask, provider, stall):
    provider.queue(says("One,", *stall, " never"), " two.")
    assert (await ask(model_timeout=0.5)).text == "One, two."


async def test_a_model_that_always_stalls_is_given_up(ask, provider):
    provider.respond = lambda _: says(threading.Event())
    assert "stopped answering" in (await ask(model_timeout=0.3)).text
    assert len(provider.requests) == 2


@pytest.mark.parametrize("finish", [None, ""], ids=["connection dropped", "ended with no finish reason"])
@pytest.mark.parametrize(
    "second",
    [" ends.", LONG + " ends.", "The second one is here too, and it ends."],
    ids=["goes on", "starts again", "goes back a sentence"],
)
async def test_a_broken_stream_is_continued_with_nothing_repeated(ask, provider, finish, second):
    provider.queue(says(LONG, finish=finish), says(*second))
    assert (await ask()).text == LONG + " ends."
    assert provider.requests[1].messages[-2] == {"role": "assistant", "content": LONG}


async def test_chunks_without_choices_and_comment_lines_are_passed_over(ask, provider):
    provider.queue(says({"choices": [], "prompt_filter_results": []}, b": working\n\n", "Here.", {"choices": None}))
    assert (await ask()).text == "Here."


async def test_an_error_inside_a_200_counts_as_the_status_that_it_names(ask, provider):
    provider.queue(says({"error": {"code": 502, "message": "upstream"}}), says({"error": {"code": 402}}))
    assert "out of credit" in (await ask()).text
    assert len(provider.requests) == 2


async def test_a_character_cut_in_half_between_chunks_is_joined(ask, provider):
    halves = (b'data: {"choices":[{"delta":{"content":"%b"}}]}\n\n' % half for half in (rb"a\ud83d", rb"\ude42"))
    provider.queue(says(*halves))
    assert (await ask()).text == "a🙂"


async def test_a_server_that_does_not_stream_is_understood(ask, provider):
    provider.queue(Reply(body={"choices": [{"message": {"content": "Whole."}, "finish_reason": "stop"}]}))
    assert (await ask()).text == "Whole."


def fragment(**fields):
    function = {name: fields.pop(name) for name in ("name", "arguments") if name in fields}
    return delta(tool_calls=[{**fields, "function": function}])


TOKYO, LIMA = '{"timezone":"Asia/Tokyo"}', '{"timezone":"America/Lima"}'


@pytest.mark.parametrize(
    "chunks",
    [
        [fragment(index=0, id=id, name="clock", arguments=zone) for id, zone in (("a", TOKYO), ("b", LIMA))],
        [fragment(id="a", name="clock"), fragment(arguments=TOKYO), fragment(id="b", name="clock", arguments=LIMA)],
        [fragment(index=0, id="", name="clock", arguments=zone) for zone in (TOKYO, LIMA)],
        [fragment(index=n, id="same", name="clock", arguments=zone) for n, zone in enumerate((TOKYO, LIMA))],
        [fragment(index=n, id=str(n), name="clock", arguments=zone[:9]) for n, zone in enumerate((TOKYO, LIMA))]
        + [fragment(index=n, arguments=zone[9:]) for n, zone in enumerate((TOKYO, LIMA))],
    ],
    ids=["one index", "no index", "no id", "one id", "interleaved"],
)
async def test_parallel_calls_are_told_apart_even_when_they_finish_with_stop(ask, provider, chunks):
    provider.queue(Reply(chunks, finish="stop"), "Done.")
    assert (await ask()).text == "Done."
    calling, tokyo, lima = provider.requests[1].messages[-3:]
    assert [call["id"] for call in calling["tool_calls"]] == [tokyo["tool_call_id"], lima["tool_call_id"]]
    assert tokyo["tool_call_id"] != lima["tool_call_id"]
    assert "+09:00" in tokyo["content"]
    assert "-05:00" in lima["content"]


@pytest.mark.parametrize("model", ["o3-mini", "gpt-5", "openai/gpt-5-mini"])
async def test_a_reasoning_model_is_sent_neither_max_tokens_nor_temperature(ask, provider, model):
    await ask(model_name=model)
    body = provider.requests[0].body
    assert (body["max_completion_tokens"], "max_tokens" in body, "temperature" in body) == (1500 + 25_000, False, False)


async def test_what_a_model_refuses_is_learnt_once(copilot, provider):
    complaints = {
        "max_tokens": "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0.7 with this model.",
        "stream_options": "Unrecognized request argument supplied: stream_options",
        "tools": "my-deployment does not support tools",
    }
    provider.respond = lambda request: next(
        (refuses(400, why) for name, why in complaints.items() if name in request.body), None
    )
    client = await copilot(model_name="my-deployment")
    for _ in range(2):
        assert (await client.ask(await client.session(), "Hi")).text == GREETING
    assert len(provider.requests) == len(complaints) + 2


async def test_azure_is_called_by_deployment_with_its_own_header(ask, provider):
    base = provider.url.removesuffix("/v1")
    got = await ask(marker("az", tokens=9), openai_api_base=base, azure_deployment_name="chat", openai_api_version="v9")
    assert got.text == answer("az", 9)
    assert provider.requests[0].path == "/openai/deployments/chat/chat/completions?api-version=v9"
    assert provider.requests[0].headers["api-key"] == "sk-scripted-secret"


@pytest.mark.parametrize(
    ("reply", "sentence"),
    [(says(), "was empty"), (says(finish="length"), "MAX_TOKENS"), (says("So", finish="content_filter"), "filter")],
)
async def test_an_answer_that_is_none_says_why(ask, provider, reply, sentence):
    provider.queue(reply)
    assert sentence in (await ask()).text.replace("\\", "")
