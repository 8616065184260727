"""What an earlier release leaves unfinished at an upgrade is finished by this one."""

import asyncio
import signal
import threading

import pytest

from tests.llm_worker.test_crashes import COUNTED
from tests.support import last_release
from tests.support.client import Answer
from tests.support.provider import calls, says
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(not last_release.is_available(), reason="this copy lacks the project's git history")


async def test_an_answer_goes_on_with_nothing_said_or_done_twice(processes, copilot, provider, agent_dir, tmp_path):
    folder = agent_dir(COUNTED, prompts=[{"name": "Time", "text": "What time is it?", "tool": "clock"}])
    old = {"agent_dir": folder, "pythonpath": last_release.unpack(tmp_path / "last")}
    [leaving] = processes.workers(**old)
    client, got = processes.gateway(**old).client, Answer()
    provider.queue(
        calls(("plan", {"steps": ["Pay"]})),
        calls(("charge", {"order": 1}), ("charge", {}), text="Paying."),
        calls(("clock", {})),
        says("Charged ", threading.Event()),
        says(*"Charged one."),
        "Done.",
    )
    asking = asyncio.create_task(client.ask(await client.session(), "Pay", into=got))
    await eventually(lambda: got.text.endswith("Charged "))

    new = await copilot(agent_dir=folder)
    leaving.send_signal(signal.SIGSTOP)  # its lease still runs, so its gateway queues another question
    queued = asyncio.create_task(client.ask(await client.session(), "What time is it?"))
    await asking
    leaving.kill()

    assert (await queued).text.startswith("It is ")
    assert not (await new.ask(await new.session(), "Hi")).failure
    assert got.text == "**Plan**\n\n1. Pay\n\n**Step 1 of 1:** Pay\n\nPaying.\n\nCharged one.\n\n**Result**\n\nDone."
    assert len((tmp_path / "charges").read_text().splitlines()) == 1
    before, after = provider.requests[3].messages, provider.requests[4].messages
    assert after[: len(before)] == before
