"""The limits through real processes: two gateways on one Redis. Each test is a user of its own."""

import asyncio
import threading
import uuid
from dataclasses import replace

import pytest

from tests.support.client import Answer
from tests.support.openid_provider import CLIENT, serve_provider
from tests.support.processes import Processes
from tests.support.provider import GREETING, Provider, delta, says
from tests.support.sounds import clip, upload
from tests.support.waiting import eventually

RATE, CAP, BUDGET = 6, 2, 100_000
CHAT = {"messages": [{"role": "user", "content": "Hello"}]}


@pytest.fixture(scope="module")
def provider():
    with Provider().in_thread() as running:
        yield running


@pytest.fixture(scope="module")
def sign_in(redis_url, provider, tmp_path_factory):
    """`sign_in()` is a new user, as a client of each gateway."""
    with (
        serve_provider() as identity,
        Processes(
            tmp_path_factory.mktemp("two-gateways"),
            redis_url=redis_url,
            agent_name=f"test-{uuid.uuid4().hex[:8]}",
            openai_api_base=provider.url,
            memory_enabled=False,
            openid_url=identity.url,
            openid_client_id=CLIENT,
            rate_limit=f"{RATE}/hour",
            max_running_jobs=CAP,
            daily_token_budget=BUDGET,
        ) as processes,
    ):
        processes.serve("transcriber")
        processes.serve("llm-worker", worker_capacity=CAP + 1)
        gateways = [processes.gateway() for _ in range(2)]
        for worker in processes.started[:2]:
            processes.wait_for(worker, lambda worker=worker: "Worker started" in worker.log.read_text())

        def sign_in():
            token = identity.token(uuid.uuid4().hex)
            return [replace(gateway.client, token=token) for gateway in gateways]

        yield sign_in


def refusal(response):
    """As the sidebar reads it, with the seconds to wait."""
    assert (response.status, response.headers["content-type"]) == (429, "application/json")
    return response.json["detail"], int(response.headers["retry-after"])


async def ask(client, session):
    return await client.post(f"/sessions/{session}/questions", {"question": "Hello"})


async def test_every_way_to_a_model_draws_on_one_rate(sign_in, provider):
    one, two = sign_in()
    session, name = await one.session(), (await one.get("/v1/models")).json["data"][0]["id"]
    ways = {
        f"/sessions/{session}/questions": {"question": "Hello"},
        f"/sessions/{session}/transcriptions": upload(clip("slowest-query")),
        f"/sessions/{session}/transcripts": upload(clip("slowest-query")),
        f"/functions/v1/{name}": CHAT,
        "/v1/chat/completions": CHAT,
    }
    for count, (path, body) in enumerate(ways.items(), 1):
        assert (await (one, two)[count % 2].post(path, body)).status == 200
        assert (await one.get("/usage")).json["requests_left"] == RATE - count
    assert (await ask(one, session)).status == 200

    asked = len(provider.requests)
    for client in (one, two):
        for path, body in ways.items():
            response = await client.post(path, body)
            assert (response.status, 3000 < int(response.headers["retry-after"]) <= 3600) == (429, True), path
    assert refusal(await ask(two, session))[0].startswith("You have reached the request limit of 6/hour. Try again in")
    assert len(provider.requests) == asked

    other, _ = sign_in()
    assert (await ask(other, await other.session())).status == 200


async def test_polls_and_what_else_calls_no_model_are_free_and_outlast_the_limit(sign_in):
    one, two = sign_in()
    session = await one.session()

    async def free_requests():
        for client in (one, two) * RATE:
            assert (await client.post(f"/sessions/{session}/interactions")).json == {"summary": ""}
            assert (await client.post(f"/sessions/{session}/questions", {"question": ""})).status == 200
            assert (await client.post(f"/sessions/{session}/stop")).status == 200
            assert (await client.post(f"/sessions/{session}/transcriptions", upload(b"no audio"))).status == 400
        return (await two.get("/usage")).json["requests_left"]

    assert await free_requests() == RATE
    assert [(await ask(one, session)).status for _ in range(RATE + 1)] == [*[200] * RATE, 429]
    assert await free_requests() == 0


async def test_a_user_at_the_cap_waits_while_another_is_answered(sign_in, provider):
    one, two = busy = sign_in()
    release, sessions = threading.Event(), [await one.session() for _ in range(CAP + 1)]
    provider.queue(*(says("Busy", release) for _ in range(CAP)))
    answers = [Answer() for _ in busy]
    asking = asyncio.gather(*(busy[n].ask(sessions[n], "Hello", into=answers[n]) for n in range(CAP)))
    try:
        await eventually(lambda: all(answer.text for answer in answers))
        for client in busy:
            assert refusal(await ask(client, sessions[-1])) == ("You already have 2 requests running. Wait for one.", 2)
        other, _ = sign_in()
        assert (await other.ask(await other.session(), "Hello")).text == GREETING
    finally:
        release.set()
        await asking
    assert (await two.ask(sessions[-1], "Hello")).text == GREETING


async def test_the_budget_is_spent_by_what_the_provider_counts(sign_in, provider):
    def costing(prompt, completion):
        usage = {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": completion}}
        return says("Yes.", delta("stop"), usage, finish="")

    one, two = sign_in()
    session = await one.session()
    provider.queue(costing(BUDGET - 1000, 999), costing(30, 4))
    await ask(one, session)
    assert (await two.get("/usage")).json["tokens_today"] == BUDGET - 1
    assert (await two.post("/v1/chat/completions", CHAT)).status == 200

    for client in (one, two):
        sentence, wait = refusal(await ask(client, session))
        assert (sentence.startswith("You have used today's budget of 100,000 tokens."), wait <= 86_400) == (True, True)
    usage = (await one.get("/usage")).json
    assert (usage["tokens_today"], usage["daily_token_budget"], usage["requests_left"]) == (BUDGET + 33, BUDGET, 4)
    assert (await sign_in()[0].get("/usage")).json["tokens_today"] == 0


async def test_hanging_up_does_not_make_an_answer_free(sign_in, provider):
    one, two = sign_in()
    provider.queue(says("Begun", threading.Event()))
    await one.ask(await one.session(), "Hello", until=lambda answer: answer.text)

    async def charged():
        return (await two.get("/usage")).json["tokens_today"]

    assert await eventually(charged) > 0
