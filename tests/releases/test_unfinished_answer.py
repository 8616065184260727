"""During an upgrade, an answer that one release's worker began is finished by the other's."""

import asyncio
import threading

import pytest

from tests.llm_worker.test_crashes import COUNTED
from tests.support import last_release
from tests.support.client import Answer
from tests.support.provider import calls, says
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(not last_release.is_available(), reason="this copy lacks the project's git history")


@pytest.mark.parametrize("begun_by", ["last", "this"])
async def test_it_goes_on_with_nothing_said_or_done_twice(begun_by, processes, copilot, provider, agent_dir, tmp_path):
    releases = [{"pythonpath": last_release.unpack(tmp_path / "last")}, {}]
    first, second = releases if begun_by == "last" else reversed(releases)
    processes.settings["agent_dir"] = agent_dir(COUNTED)
    [leaving] = processes.workers(**first)
    client, got = await copilot("gateway"), Answer()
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

    leaving.kill()
    await asyncio.to_thread(processes.workers, **second)
    await asking

    assert got.text == "**Plan**\n\n1. Pay\n\n**Step 1 of 1:** Pay\n\nPaying.\n\nCharged one.\n\n**Result**\n\nDone."
    assert len((tmp_path / "charges").read_text().splitlines()) == 1
    before, after = provider.requests[3].messages, provider.requests[4].messages
    assert after[: len(before)] == before
