"""What the agent does differently for the local model. A scripted provider stands where that would listen."""

from datetime import UTC, datetime, timedelta

import pytest

from tabmate.analysis.kinds import KINDS
from tabmate.analysis.page.reporting import report_action
from tabmate.analysis.thresholds import Thresholds
from tabmate.markdown.findings import NO_PLACE, evidence, place
from tabmate.stores.local_model import LocalModel, announce_local_model
from tests.support.page_reports import action, frame, freeze
from tests.support.provider import calls
from tests.support.reading import show
from tests.support.rendering import links
from tests.support.trace_reports import example, orders
from tests.support.waiting import eventually

TOOLS = """
from tabmate import Flow, tool

@tool(read_only=True)
def stock() -> int:
    "Count the bags."
    return 7
"""
PAGE_ACTION = """
@tool
def start_return(order: int) -> Flow:
    "Fill in the form."
    return Flow().goto("/returns").fill("#order", str(order))
"""


@pytest.fixture
async def local(copilot, provider, redis, keys):
    model = LocalModel(name="small", state="ready", detail="", url=provider.url, api_key="key")
    provider.read_ahead = []

    async def start(**settings):
        await announce_local_model(redis, keys, model)
        client = await copilot(openai_api_base="", openai_api_key="", **{"memory_enabled": True} | settings)
        await eventually(lambda: provider.read_ahead)
        await announce_local_model(redis, keys, model)
        return client

    return start


def offered(request):
    return [tool["function"]["name"] for tool in request.body.get("tools", [])]


async def test_a_built_in_tool_is_offered_only_when_the_question_asks_for_it(local, provider):
    client = await local()
    for question, tools in [
        ("What is the capital of France?", []),
        ("What is the time complexity of this memory leak's cure?", []),
        ("I always forget the syntax of a join. I remember nothing.", []),
        ("Forget it.", []),
        ("What time is it in Tokyo, and is the office there open?", ["clock"]),
        ("What\u2019s the time in the database?", ["clock"]),
        ("What is the time in total?", ["clock"]),
        ("How do I get the current time in Python?", ["clock"]),
        ("¿Qué hora es?", ["clock"]),
        ("Can you remember where I work?", []),
        ("Remember that query? Why was it slow?", []),
        ("Which table is that?", []),
        ("First count the bags, then write a note.", []),
    ]:
        provider.requests.clear()
        await client.ask(await client.session(), question)
        assert offered(provider.requests[0]) == tools, question


async def test_a_teams_tool_is_always_offered_and_the_answer_follows_its_first_call(local, provider, agent_dir):
    client = await local(agent_dir=agent_dir(TOOLS))
    provider.queue(calls(("stock", {})), "Seven.")

    answer = await client.ask(await client.session(), "How many are left?")

    assert answer.text == "Seven."
    assert [offered(request) for request in provider.requests] == [["stock"], []]
    assert provider.requests[0].body["parallel_tool_calls"] is False


async def test_orders_about_memory_are_carried_out_in_the_users_own_words(local, provider):
    client = await local()
    session = await client.session()
    orders = ["Remember that I work in Lisbon.", "Please don't forget: I keep bees", "Can you forget where I work?"]

    said = [(await client.ask(session, order)).text for order in [*orders, "What do you remember about me?"]]

    assert [text.strip() for text in said[:3]] == [
        "**Remembered:** “I work in Lisbon”",
        "**Remembered:** “I keep bees”",
        "**Forgotten:** “I work in Lisbon”",
    ]
    assert said[3].endswith("] I keep bees")
    assert "Lisbon" not in said[3]
    assert not provider.requests


async def test_a_plan_that_must_be_made_is_asked_for_as_json(local, provider):
    client = await local(planning="always")
    provider.queue('{"steps": ["Count the bags"]}', "Seven.", "There are seven.")

    answer = await client.ask(await client.session(), "How many are left?")

    assert provider.requests[0].body["response_format"]["json_schema"]["name"] == "plan"
    assert "Count the bags" in answer.text
    assert "steps" not in answer.text
    assert answer.text.endswith("There are seven.")


async def test_it_is_not_reminded_of_the_time_that_it_gave_before(local, provider):
    client = await local()
    provider.queue("It is 06:13 in Tokyo.", "It is 06:13 in Tokyo.")
    for question in ["I need the time in Tokyo.", "I need the time in Tokyo.", "Tokyo?"]:
        await client.ask(await client.session(), question)
    assert ["06:13" in request.text for request in provider.requests] == [False, False, True]


@pytest.mark.parametrize(
    "question",
    [
        "what time is it in Tokyo?",
        "Can you tell me the current time in Tokyo, Japan",
        "What day is it there now?",
        "Tell me today's date in Tokyo.",
    ],
)
async def test_the_time_elsewhere_comes_from_the_clock_and_the_model_only_names_the_zone(local, provider, question):
    client = await local()
    provider.queue('{"timezone": "Asia/Tokyo"}')

    answer = await client.ask(await client.session(), question)

    [request] = provider.requests
    assert request.body["response_format"]["json_schema"]["name"] == "clock"
    assert answer.text.startswith("It is ")
    assert answer.text.endswith("+09:00).")


async def test_a_zone_that_the_model_makes_up_is_not_shown_as_the_answer(local, provider):
    client = await local()
    provider.queue('{"timezone": "Atlantis"}', "I do not know that place.")

    answer = await client.ask(await client.session(), "What time is it in Atlantis?")

    assert "There is no time zone Atlantis" in provider.requests[1].messages[-1]["content"]
    assert answer.text == "I do not know that place."


@pytest.mark.parametrize("question", ["What time is it?", "What\u2019s today's date?", "what is the time right now"])
async def test_the_time_here_needs_no_model(local, provider, question):
    client = await local()

    answer = await client.ask(await client.session(), question)

    said = datetime.fromisoformat(answer.text.rpartition("(")[2].removesuffix(")."))
    assert abs(said - datetime.now(UTC)) < timedelta(minutes=5)
    assert not provider.requests


async def test_a_page_action_waits_for_approval_unless_the_user_picked_its_prompt(local, provider, agent_dir):
    prompt = {"name": "Return", "text": "Return order 7", "tool": "start_return", "arguments": {"order": 7}}
    client = await local(agent_dir=agent_dir(TOOLS + PAGE_ACTION, prompts=[prompt]))
    session = await client.session()
    provider.queue(calls(("start_return", {"order": 12345})))

    asked, approved, picked = [await client.ask(session, text) for text in ["Hello", "yes", "Return order 7"]]

    assert "Approval needed" in asked.text
    assert [len(answer.flows) for answer in (asked, approved, picked)] == [0, 1, 1]


async def test_a_question_about_a_finding_is_answered_from_it_while_the_model_downloads(local, keep, redis, keys):
    client = await local(memory_enabled=False)
    downloading = LocalModel(name="small", state="downloading", detail="1%", url="", api_key="")
    await announce_local_model(redis, keys, downloading)
    session = await client.session()
    trace = example("n-plus-one")
    [finding] = trace.findings
    page = await keep(session, trace)
    questions = [
        "How do I fix that?",
        "Which line should I change?",
        "What is an N+1?",
        "What makes it slow?",
        "But why?",
    ]

    answers = [(await client.ask(session, question)).text for question in questions]

    fix, where, meaning, why, more = answers
    assert finding.advice in fix
    assert place(finding) in where
    assert KINDS["n_plus_one"].meaning in meaning
    assert evidence(finding, trace.name) in why
    assert evidence(finding, trace.name) in more
    assert all(links(answer) == [client.url + page] for answer in answers)


async def test_the_finding_that_is_meant_is_the_named_one_the_last_discussed_or_the_pages(local, keep):
    client = await local()
    session = await client.session()
    await keep(session, example("n-plus-one"))
    await keep(session, example("slow-query"))

    async def about(question):
        return (await client.ask(session, question)).text.strip()

    assert (await about("How do I fix it?")).startswith("**Slow query** in")
    assert (await about("How do I fix the N+1?")).startswith("**N+1** in")
    assert (await about("Which line is it?")).startswith("**N+1** in")
    assert (await about("Why does it take so long on /report?")).startswith("**Slow query** in")
    await keep(session, example("healthy"))
    assert "No problem was found in it. Before that:\n\n**Slow query** in" in await about("Why is this page slow?")
    in_a_new_chat = await client.ask(await client.session(), "How do I fix it?")
    assert "from elsewhere.*\n\n**Slow query** in" in in_a_new_chat.text


async def test_after_other_talk_only_a_question_that_stands_alone_is_about_the_finding(local, keep, provider):
    client = await local()
    session = await client.session()
    await keep(session, orders())
    provider.queue("Paris.", "Because of its history.")
    questions = ["What is the capital of France?", "Why is that?", "Which line should I change?"]

    _, why, where = [(await client.ask(session, question)).text for question in questions]

    assert why == "Because of its history."
    assert NO_PLACE in where


async def test_questions_about_a_pages_findings_are_answered_by_code(local, keep, provider):
    client = await local()
    session = await client.session()
    faults = {"freezes": [freeze(600, frame("rank", 30))], "shift": {"start": 9, "score": 0.3, "element": "main"}}
    await keep(session, report_action("shop", action(**faults), Thresholds()))

    where = (await client.ask(session, "Which line should I change?")).text
    meaning = (await client.ask(session, "What is a layout shift?")).text

    assert "/static/app.js:30 in rank" in where
    assert "A browser does not say which line" in where
    assert KINDS["layout_shift"].meaning in meaning
    assert not provider.requests


async def test_the_next_prompt_is_read_ahead_up_to_its_question_and_holds_only_the_gist(local, keep, provider):
    client = await local(max_history=4)
    provider.queue(f"Noted. {'Bees are fine. ' * 50}")
    await client.ask(await client.session(), "My bees live in Lisbon, on a roof.")
    session = await client.session()
    trace = example("n-plus-one")
    await keep(session, trace)

    for question in ["Why is it slow?", "What is a closure?", "What is SQL?"]:  # the first then leaves the prompt
        await client.ask(session, question)
    [foreseen] = await eventually(lambda: [one.text for one in provider.read_ahead if "What is SQL?" in one.text])
    await client.ask(session, "Where do my bees live?")

    prompt = provider.requests[-1].text
    assert trace.name in foreseen
    assert prompt.startswith(foreseen)
    assert "Why is it slow?" not in prompt
    assert "My bees live in Lisbon, on a roof." in prompt
    assert len(prompt) < 1000
    assert len(provider.requests) == 4, "no summary was written"


async def test_with_no_finding_none_is_made_up(local, keep, provider):
    client = await local()
    session = await client.session()
    assert "There is no trace yet" in (await client.ask(session, "Why is this page slow?")).text
    assert KINDS["n_plus_one"].meaning in (await client.ask(session, "What is an N+1?")).text
    await keep(session, example("healthy"))
    assert "No problem was found in it" in (await client.ask(session, "How do I fix it?")).text
    assert not provider.requests


async def test_with_no_trace_the_teams_documents_get_the_question(local, provider, agent_dir):
    folder = agent_dir()
    (folder / "knowledge").mkdir()
    (folder / "knowledge/errors.md").write_text("# Errors\n\nTo fix this error, sign in again.")
    client = await local(agent_dir=folder)
    provider.queue("Sign in again.")
    assert (await client.ask(await client.session(), "How do I fix this error?")).text.startswith("Sign in again.")


async def test_a_question_about_the_page_is_the_models_and_one_about_a_finding_stays_codes(
    local, keep, provider, agent_dir
):
    client = await local(agent_dir=agent_dir(tabmate={"readPage": True}), memory_enabled=False)
    session = await client.session()
    await keep(session, orders())
    await show(client, session, "Your card says E4012.")

    assert "**N+1** in" in (await client.ask(session, "Why is this page slow?")).text
    assert "**N+1** in" in (await client.ask(session, "How do I fix it?")).text
    await client.ask(session, "What is the capital of France?")
    assert "E4012" not in provider.requests[-1].text
    for question in ("What does this error mean?", "Summarise this ticket"):
        await client.ask(session, question)
        assert provider.requests[-1].text.endswith(f"E4012.\n</data>\n\n{question}")


@pytest.mark.model
async def test_a_wording_that_shares_no_phrase_with_the_examples_is_known_by_its_meaning(local, keep, provider):
    client = await local(embeddings="local", memory_enabled=False)
    session = await client.session()
    await keep(session, orders())
    provider.queue("Patch the tube.")

    assert "**N+1** in" in (await client.ask(session, "Any idea why it loads so slowly?")).text
    assert (await client.ask(session, "How do I fix my bike?")).text == "Patch the tube."
