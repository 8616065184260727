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
