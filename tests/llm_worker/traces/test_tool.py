"""Asking about traces, through the gateway and the agent."""

import json

import pytest

from tests.support.client import Client
from tests.support.provider import calls, says
from tests.support.rendering import links, rows, tokens, words
from tests.support.trace_reports import MARKUP, example, full_of, orders

SLOW_QUERIES = "show slow queries for last trace"
COMPARE = "compare the last two runs"
MENDED = {"runs": 1, "each_ms": 30, "rest_ms": 60}


@pytest.fixture
async def client(copilot):
    return await copilot()


@pytest.fixture
async def session(client):
    return await client.session()


@pytest.fixture
def called(client, session, provider):
    """Has the model call the tool. Returns what the user saw, and what the model was told."""

    async def call(**arguments):
        provider.queue(calls(("traces", arguments)), says("That is all."))
        answer = await client.ask(session, "Tell me more.")
        assert answer.text.endswith("That is all.")
        return answer.text, provider.requests[-1].body["messages"][-1]["content"]

    return call


def charts(markdown):
    return [json.loads(token.content) for token in tokens(markdown) if token.info == "echarts"]


async def test_slow_queries_come_as_a_table_a_chart_and_a_link_with_no_model_call(client, session, keep, provider):
    page = await keep(session, example("healthy"), orders())
    answer = await client.ask(session, SLOW_QUERIES)
    assert rows(answer.text)[1] == ["SELECT * FROM order_lines WHERE order_id = ?", "48", "1404.0"]
    assert [chart["series"][0]["data"] for chart in charts(answer.text)] == [[1404, 40]]
    assert links(answer.text) == [client.url + page]
    assert not provider.requests


async def test_slow_methods_are_a_bound_prompt_too(client, session, keep, provider):
    await keep(session, orders())
    answer = await client.ask(session, "show slow methods for last trace")
    assert rows(answer.text)[1:] == [["SELECT", "49", "1444.0"], ["GET /orders", "1", "356.0"]]
    assert not provider.requests


@pytest.mark.parametrize("prompt", [SLOW_QUERIES, COMPARE])
async def test_with_no_trace_a_bound_prompt_says_how_to_get_one(client, session, prompt):
    answer = await client.ask(session, prompt)
    assert answer.text.startswith("There is no trace yet.")
    assert not answer.failure


async def test_a_bound_prompt_without_a_session_is_no_error(client):
    reply = await client.post("/v1/chat/completions", {"messages": [{"role": "user", "content": SLOW_QUERIES}]})
    assert reply.json["choices"][0]["message"]["content"].startswith("There is no trace")


async def test_the_tool_and_the_digest_come_only_with_a_trace(client, session, keep, provider):
    await client.ask(session, "Why was it slow?")
    await keep(session, orders())
    await client.ask(session, "And now?")
    offered = [{tool["function"]["name"] for tool in request.body["tools"]} for request in provider.requests]
    assert offered[1] - offered[0] == {"traces"}
    assert ["run 48 times" in str(request.body["messages"]) for request in provider.requests] == [False, True]


async def test_a_run_is_never_compared_with_another_request(client, session, keep):
    await keep(session, orders(name="GET /", trace="a0"), orders())
    assert (await client.ask(session, COMPARE)).text.startswith("There is no earlier run of GET /orders.")


async def test_a_run_is_compared_with_the_last_run_of_the_same_request(client, session, keep):
    await keep(session, orders(runs=10, trace="a0"), orders(), example("healthy"), orders(**MENDED, trace="a2"))
    assert rows((await client.ask(session, COMPARE)).text)[1] == ["Request", "1800.0", "90.0"]


@pytest.mark.parametrize(
    "named", [{"trace": "aaaa", "before": "bbbb"}, {"trace": "bbbb", "before": "aaaa"}, {"trace": "aaaa"}]
)
async def test_the_older_run_is_the_one_before_however_they_are_named(session, keep, called, named):
    await keep(session, orders(trace="a" * 16), orders(**MENDED, trace="b" * 16), example("healthy"))
    seen, _ = await called(show="comparison", **named)
    assert rows(seen)[1] == ["Request", "1800.0", "90.0"]


async def test_the_list_is_newest_first_and_the_model_reads_it_too(session, keep, called):
    await keep(session, orders(), example("error"))
    seen, told = await called(show="list")
    assert [row[0] for row in rows(seen)[1:]] == ["GET /invoices · Error", "GET /orders · N+1"]
    assert "1800.0" in told


@pytest.mark.parametrize("name", ["ABCDEF", "GET /orders", "/orders", " get /orders "])
async def test_a_trace_is_named_by_its_id_or_its_request(session, keep, called, name):
    await keep(session, orders(trace="abcdef0123456789"), orders(name="GET /orders/{id}"))
    seen, _ = await called(show="findings", trace=name)
    assert words(seen).startswith("GET /orders took 1.8 s.N+1.")


async def test_errors_are_those_of_the_latest_trace(session, keep, called):
    await keep(session, orders(), example("error"))
    seen, _ = await called(show="errors", trace="last")
    assert "no such table: invoices" in words(seen)


@pytest.mark.parametrize("name", ["select", "0000000000000002", "id FROM orders"])
async def test_a_span_is_found_by_name_id_or_statement_and_linked_to_its_row(client, session, keep, called, name):
    page = await keep(session, orders())
    seen, _ = await called(show="span", span=name)
    assert "SELECT id FROM orders" in words(seen)
    assert links(seen) == [f"{client.url}{page}#span-1"]


@pytest.mark.parametrize(("wrong", "hint"), [({"trace": "nope"}, "(GET /orders)"), ({"span": "nope"}, "SELECT, GET")])
async def test_a_wrong_name_tells_the_model_the_right_ones(session, keep, called, wrong, hint):
    await keep(session, orders())
    seen, told = await called(show="span", **wrong)
    assert seen == "That is all."
    assert hint in told


async def test_markup_in_a_trace_stays_text_in_the_table_and_the_chart(client, session, keep):
    await keep(session, full_of(MARKUP))
    answer = await client.ask(session, "show slow methods for last trace")
    [fence] = [token for token in tokens(answer.text) if token.type in ("fence", "image")]
    assert "<" not in fence.content
    assert json.loads(fence.content)["yAxis"]["data"][0][:30] == rows(answer.text)[1][0][:30] == MARKUP[:30]


async def test_a_new_session_and_the_messages_api_reach_earlier_traces_and_problems(
    client, session, keep, called, provider
):
    page = await keep(await client.session(), orders(), orders(trace="a2"))

    assert links((await client.ask(session, SLOW_QUERIES)).text) == [client.url + page]
    seen, _ = await called(show="problems")
    assert rows(seen)[1][0].startswith("N+1 in GET /orders")
    assert rows(seen)[1][1] == "2"

    provider.queue(calls(("traces", {"show": "problems", "problem": "order_lines"})), says("That is all."))
    reply = await client.post("/v1/chat/completions", {"messages": [{"role": "user", "content": "What is slow?"}]})
    assert client.url + page in links(reply.json["choices"][0]["message"]["content"])


async def test_a_key_that_may_only_chat_reaches_nothing_beyond_its_session(copilot, keep):
    client = Client((await copilot(api_keys="bot:a-secret", api_key_scopes="bot:chat")).url, "a-secret")
    await keep(await client.session(), orders())

    assert (await client.ask(await client.session(), SLOW_QUERIES)).text.startswith("There is no trace yet.")


async def test_a_question_is_about_the_trace_or_the_problem_that_was_selected(client, session, keep, provider):
    page = await keep(session, orders(trace="a" * 16))
    await keep(session, example("healthy"))
    [problem] = (await client.get("/problems")).json["problems"]

    assert links((await client.ask(session, SLOW_QUERIES, trace="a" * 16)).text) == [client.url + page]
    await client.ask(await client.session(), "How do I fix it?", problem=problem["id"])
    assert "seen in 1 request" in provider.requests[-1].text
    assert "run 48 times" in provider.requests[-1].text


async def test_mute_this_mutes_what_the_session_heard_last_with_no_model_call(client, session, keep, provider):
    await keep(session, example("error"))
    await keep(session, orders())

    async def statuses():
        return {problem["kind"]: problem["status"] for problem in (await client.get("/problems")).json["problems"]}

    assert words((await client.ask(session, "Mute this.")).text).startswith("Muted: N+1 in GET /orders.")
    assert await statuses() == {"n_plus_one": "muted", "error": "open"}
    await client.ask(session, "unmute this")
    assert await statuses() == {"n_plus_one": "open", "error": "open"}
    assert not provider.requests

    await client.ask(session, "How do I mute this microphone?")
    assert "mute" not in str(provider.requests[-1].body["tools"])
