from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from tabmate.stores.sessions import Call, Turn
from tabmate_llm_worker.history import Window
from tabmate_llm_worker.model.replies import estimate_tokens
from tests.support.provider import calls, refuses, says
from tests.support.waiting import eventually


def history(window, turns):
    return [
        message
        for turn in window.of_session(turns[max(0, len(turns) - window.turns) :], len(turns))
        for message in turn
    ]


def test_turn_500_is_no_larger_than_turn_50_and_history_leaves_in_blocks():
    turns = [Turn(question=f"q{n:03}", answer=f"a{n:03}") for n in range(500)]
    prompts = [history(Window(10, 8000), turns[:count]) for count in range(500)]
    assert len(prompts[499]) == len(prompts[49])
    assert {len(prompt) for prompt in prompts[5:]} == {6, 8, 10}
    assert all(prompt[-1]["content"] == f"a{n:03}" for n, prompt in enumerate(prompts[1:]))
    assert sum(later[: len(earlier)] != earlier for earlier, later in pairwise(prompts)) == 165  # one turn in three


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(1, 9000), st.integers(0, 3)), max_size=14), st.integers(0, 12))
def test_the_window_holds_its_limits_and_never_parts_a_call_from_its_result(shapes, most):
    call = Call(name="clock", arguments="{}", result="r" * 500)
    turns = [Turn(id=str(n), question="q", answer="a" * size, calls=[call] * k) for n, (size, k) in enumerate(shapes)]
    kept = history(Window(most, 1000), turns)
    asked = [one["id"] for message in kept for one in message.get("tool_calls", [])]
    assert asked == [message["tool_call_id"] for message in kept if message["role"] == "tool"]
    assert len(set(asked)) == len(asked)
    assert bool(kept) == (bool(turns) and most >= 2)
    assert 2 * sum(message["role"] == "user" for message in kept) <= most
    assert estimate_tokens(kept) <= 1000


async def test_what_leaves_the_window_is_summarised_off_the_path(copilot, provider, redis, keys):
    client = await copilot(max_history=4)
    session = await client.session()
    provider.respond = lambda request: says("The user is called Ana.") if request.is_summary else None
    for question in ("I am Ana.", "Two", "Three"):
        await client.ask(session, question)
    await eventually(lambda: redis.hget(keys.session(session), "summary"))
    await client.ask(session, "Four")

    summary = next(one for one in provider.requests if one.is_summary)
    assert "I am Ana." in summary.text
    assert "Three" not in summary.text
    last = next(request for request in provider.requests if request.messages[-1]["content"] == "Four")
    assert "<data>\nThe user is called Ana.\n</data>" in last.messages[0]["content"]
    assert [message["content"] for message in last.messages if message["role"] == "user"] == ["Two", "Three", "Four"]


async def test_a_follow_up_sees_the_last_turns_tool_result(copilot, provider):
    client = await copilot()
    session = await client.session()
    provider.queue(calls(("clock", {"timezone": "Asia/Tokyo"})), "Late.")
    await client.ask(session, "Time?")
    await client.ask(session, "And the date?")
    assert [one["role"] for one in provider.requests[-1].messages[1:]] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]


async def test_context_too_long_trims_the_past_and_never_the_running_turn(copilot, provider):
    client = await copilot()
    session = await client.session()
    for question in ("One", "Two", "Three"):
        await client.ask(session, question)
    too_long = refuses(400, "This model's maximum context length is 9 tokens.", code="context_length_exceeded")
    provider.queue(calls(("clock", {})), too_long, too_long, "Fits.")
    assert (await client.ask(session, "Four")).text == "Fits."
    assert [len(request.messages) for request in provider.requests][-3:] == [10, 6, 4]
    assert [one["role"] for one in provider.requests[-1].messages] == ["system", "user", "assistant", "tool"]

    provider.respond = lambda _: too_long
    assert "more than the model can read" in (await client.ask(session, "Five")).text
