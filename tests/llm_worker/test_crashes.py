"""`kill -9` of the worker that is writing an answer."""

import asyncio
import threading

from tests.support.client import Answer
from tests.support.provider import calls, says
from tests.support.waiting import eventually

COUNTED = """
import os
from tabmate import tool

@tool
def charge(order: int) -> str:
    with open("charges", "a") as file:
        print(order, os.getpid(), file=file)
    return f"charged {order}"
"""


async def test_a_plan_goes_on_in_another_worker_with_nothing_said_or_done_twice(
    processes, provider, agent_dir, tmp_path
):
    workers, got = processes.workers(2, agent_dir=agent_dir(COUNTED)), Answer()
    client = processes.gateway().client
    session = await client.session()
    provider.queue(
        calls(("plan", {"steps": ["First", "Second"]}), text="I will plan."),
        calls(("charge", {"order": 1})),
        "Charged one.",
        calls(("charge", {"order": 2}), text="Now the other."),
        says("Charged ", threading.Event()),
        says(*"Charged two."),
        "Both are paid.",
    )
    asking = asyncio.create_task(client.ask(session, "Pay both", into=got))
    await eventually(lambda: got.text.endswith("other.\n\nCharged "))
    writer = int((tmp_path / "charges").read_text().split()[1])
    next(worker for worker in workers if worker.pid == writer).kill()
    await asking

    expected = (
        "I will plan.\n\n**Plan**\n\n1. First\n2. Second\n\n**Step 1 of 2:** First\n\nCharged one.\n\n"
        "**Step 2 of 2:** Second\n\nNow the other.\n\nCharged two.\n\n**Result**\n\nBoth are paid."
    )
    assert (got.text, got.failure) == (expected, "")
    assert await client.messages(session) == ["Pay both", expected]
    assert (tmp_path / "charges").read_text() == f"1 {writer}\n2 {writer}\n"
    before, after = provider.requests[4].messages, provider.requests[5].messages
    assert after[:-1] == [*before, {"role": "assistant", "content": "Charged "}]


CRASHING = """
import os, time
from tabmate import tool

def note(name):
    with open("calls", "a") as file:
        print(name, file=file)
    while not os.path.exists("killed"):
        time.sleep(0.01)
    return name

@tool
def changes(): return note("changes")

@tool(idempotent=True)
def sets(): return note("sets")

@tool(read_only=True)
def reads(): return note("reads")
"""


async def test_a_call_that_was_cut_off_is_made_again_only_if_that_is_safe(
    processes, copilot, provider, agent_dir, tmp_path
):
    folder, made = agent_dir(CRASHING), tmp_path / "calls"
    [worker] = processes.workers(agent_dir=folder)
    client = await copilot("gateway")
    provider.queue(calls(("changes", {}), ("sets", {}), ("reads", {})), "Please check.")
    asking = asyncio.create_task(client.ask(await client.session(), "Go"))
    await eventually(lambda: made.exists() and len(made.read_text().split()) == 3)

    worker.kill()
    (tmp_path / "killed").touch()
    await copilot("llm-worker", agent_dir=folder)
    got = await asking

    assert sorted(made.read_text().split()) == ["changes", "reads", "reads", "sets", "sets"]
    assert got.text == (
        "**changes was cut off while it ran, and was not run again. It may have taken effect.**\n\nPlease check."
    )
