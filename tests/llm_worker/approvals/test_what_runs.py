"""What runs is what was shown, in the order shown, and the user is told how it ended."""

import asyncio
import json
import re
import threading
from functools import partial

import pytest

from tabmate import Context
from tabmate.agent_folder.tools import ToolOptions
from tabmate_llm_worker.approvals.late_calls import LateCalls
from tabmate_llm_worker.search.task_set import TaskSet
from tabmate_llm_worker.tools.functions import as_tool
from tabmate_llm_worker.tools.tool import Patience
from tests.support.client import Answer
from tests.support.provider import calls, says
from tests.support.waiting import eventually

TOOLS = """
import asyncio, os, time, uuid
from pydantic import BaseModel, Field
from tabmate import Flow, tool

class Transfer(BaseModel):
    to: int
    reference: str = Field(default_factory=lambda: uuid.uuid4().hex)

@tool(confirm=True)
def pay(transfer: Transfer, amount: int = 999) -> dict:
    return {"transfer": transfer, "amount": amount}

@tool(confirm=True, timeout=0.05)
def held(order: int) -> str:
    while not os.path.exists("go"):
        time.sleep(0.01)
    return refund(order)

@tool(confirm=True, timeout=0.05)
async def hangs() -> str:
    await asyncio.Event().wait()

@tool(confirm=True)
def refund(order: int) -> str:
    with open("refunds", "a") as file:
        print(order, file=file)
    return f"refunded {order}"

@tool
async def unasked() -> str:
    open("begun", "w").close()
    await asyncio.Event().wait()

@tool(read_only=True)
def leave() -> Flow:
    return Flow().goto("/")
"""
HELD, REFUND = ("held", {"order": 1}), ("refund", {"order": 2})


@pytest.fixture
async def client(copilot, agent_dir, tmp_path):
    yield await copilot(agent_dir=agent_dir(TOOLS))
    (tmp_path / "go").touch()


@pytest.fixture
async def session(client):
    return await client.session()


async def approve_until_late(client, session):
    got = Answer()
    approving = asyncio.create_task(client.ask(session, "yes", into=got))
    await eventually(lambda: "`held` is still running after 0.05 s" in got.text)
    return approving


async def test_the_tool_gets_the_values_that_were_shown_with_its_defaults_and_every_digit(client, session, provider):
    provider.queue(calls(("pay", {"transfer": {"to": 2**70 + 1}, "amount": None})), "Paid.")

    asked = await client.ask(session, "Pay")
    await client.ask(session, "yes")

    shown = json.loads(re.search(r"```json(.*)```", asked.text, re.DOTALL)[1])
    assert (shown["amount"], shown["transfer"]["to"], len(shown["transfer"]["reference"])) == (999, 2**70 + 1, 32)
    assert json.loads(provider.requests[1].messages[-1]["content"].split("\n")[1]) == shown


def test_values_are_shown_as_the_function_gets_them():
    def order(count: int, gift: bool = False, limit: float = float("inf"), note: str | None = None): ...

    shown = as_tool(order).preview({"count": "3", "gift": "yes"})

    assert shown == {"count": 3, "gift": True, "limit": "Infinity", "note": None}


async def test_a_reply_to_an_earlier_request_changes_nothing_and_the_newest_still_waits(
    client, session, provider, refunds
):
    provider.queue(calls(("refund", {"order": 1})), calls(REFUND), "Done.")
    first, second = [await client.ask(session, f"Refund order {order}") for order in (1, 2)]

    async def approve(request, reply="yes"):
        body = {"question": reply, "approval": request.id}
        return (await client.post(f"/sessions/{session}/questions", body, {"Accept": "application/json"})).status

    assert (await approve(first), refunds()) == (409, [])
    assert await approve(first, "no") == 409
    assert (await approve(second), refunds()) == (200, [2])
    assert (await approve(second), refunds()) == (409, [2])


async def test_a_call_that_passes_its_timeout_keeps_its_place_and_its_result(
    client, session, provider, refunds, tmp_path
):
    provider.queue(calls(HELD, REFUND), "Both are refunded.")
    await client.ask(session, "Refund both")

    approving = await approve_until_late(client, session)
    (tmp_path / "go").touch()
    await approving

    assert refunds() == [1, 2]
    assert [one["content"].split("\n")[1] for one in provider.requests[1].messages[-2:]] == ["refunded 1", "refunded 2"]


async def test_a_call_that_outlasts_its_answer_is_not_overtaken_and_its_end_is_told(
    client, session, provider, refunds, redis, keys
):
    may_end, context = threading.Event(), Context(user="local", session=session, answer="earlier")

    def stuck():
        may_end.wait(30)

    async def approve_a_refund():
        provider.queue(calls(REFUND), "So it went.")
        await client.ask(session, "Refund it")
        return (await client.ask(session, "yes")).text

    async def poll():
        return (await client.post(f"/sessions/{session}/interactions")).json["summary"]

    async with TaskSet() as other_worker:
        follow = partial(LateCalls(redis, keys, other_worker).follow, "stuck", context)
        tool = as_tool(stuck, ToolOptions(timeout=0.01))
        await tool.call({}, context, 1000, Patience(lambda: None, follow, seconds=0))

        assert ("**Not run:** `refund`. A call" in await approve_a_refund(), refunds()) == (True, [])
        may_end.set()
        assert "**Ran to its end:** `stuck`" in await eventually(poll)
        await approve_a_refund()
        assert refunds() == [2]


async def test_no_approved_call_follows_one_whose_end_is_not_known(client, session, provider, refunds):
    provider.queue(calls(("hangs", {}), REFUND), "Please check.")
    await client.ask(session, "Do both")

    approved = await client.ask(session, "yes")

    assert "may have taken effect" in approved.text
    assert (approved.text.endswith("**Not run:** `refund`\n\nPlease check."), refunds()) == (True, [])


async def test_after_a_stop_the_user_is_told_what_ran_and_the_next_answer_waits_for_it(
    client, session, provider, refunds, tmp_path
):
    provider.queue(calls(HELD, REFUND), "Only the first.")
    await client.ask(session, "Refund both")
    approving, following = await approve_until_late(client, session), Answer()

    asking = asyncio.create_task(client.ask(session, "What happened?", into=following))
    await eventually(lambda: "Waiting for a call that you approved" in following.text)
    (tmp_path / "go").touch()
    stopped, _ = await asyncio.gather(approving, asking)

    assert stopped.text.strip().endswith("**Ran to its end:** `held`\n\n**Not run:** `refund`")
    assert (refunds(), "refunded 1" in provider.requests[1].text) == ([1], True)


async def test_a_user_who_leaves_the_page_learns_at_the_next_poll_how_the_call_ended(
    client, session, provider, redis, keys, tmp_path
):
    provider.queue(calls(HELD), says(threading.Event()))
    await client.ask(session, "Refund it")
    left = await client.ask(session, "yes", until=lambda got: "still running" in got.text)
    await eventually(lambda: redis.hget(keys.job(left.id), "stop"))
    (tmp_path / "go").touch()

    async def poll():
        return (await client.post(f"/sessions/{session}/interactions")).json["summary"]

    assert "**Ran to its end:** `held`" in await eventually(poll)


async def test_a_stop_in_the_middle_of_a_call_that_needed_no_approval_is_told_too(client, session, provider, tmp_path):
    provider.queue(calls(("unasked", {})))
    asking = asyncio.create_task(client.ask(session, "Go"))
    await eventually((tmp_path / "begun").exists)

    await client.post(f"/sessions/{session}/stop")

    assert "unasked was cut off while it ran" in (await asking).text


async def test_a_tool_marked_read_only_sends_no_page_action(client, session, provider):
    provider.queue(calls(("leave", {})), "Sorry.")
    await client.ask(session, "Leave")
    assert "its page action was not sent" in provider.requests[1].text
