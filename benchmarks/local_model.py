"""Short answers of the built-in model, over a first visit: how soon each begins, and when it is whole.

It downloads the model if need be. The model wants every core, so the times mean little on a busy machine.
"""

import asyncio
import time
from dataclasses import dataclass

import psutil

from benchmarks.rig import rig
from benchmarks.table import Row, pythons, record
from benchmarks.waves import cpu_seconds
from tabmate.runtime.ports import claimable_port
from tests.support.client import Client
from tests.support.recordings import recorded

FIRST_TEXT_SECONDS, WHOLE_SECONDS = 8, 20
PATIENCE_SECONDS = 60
DOWNLOAD_SECONDS = 1800
TYPING_SECONDS = 10
SLOW_PAGE = "main_stacks", "django-drf-n1-50"
NEW_CHAT, LOAD_PAGE = "(a new chat)", "(a slow page)"
VISIT = [
    NEW_CHAT,
    "What does the HTTP status 404 mean?",
    "And 503?",
    LOAD_PAGE,
    "How long did this page take?",
    "Why is it slow?",  # which code answers, at length
    "Which table did it read most often?",
    "What is a foreign key, in one sentence?",
    "And a primary key?",  # the oldest turns have left the prompt
    NEW_CHAT,
    "What does the HTTP status 403 mean?",
]


@dataclass(frozen=True)
class Timing:
    first_text: float
    whole: float


def main() -> None:
    timings = {name: _measure(name, python) for name, python in pythons().items()}
    first_text = {name: max(one.first_text for one in visit) for name, visit in timings.items()}
    whole = {name: max(one.whole for one in visit) for name, visit in timings.items()}
    record(
        Row("The built-in model's latest first text", **first_text, at_most=FIRST_TEXT_SECONDS, form="{:.1f} s"),
        Row("The built-in model's slowest short answer", **whole, at_most=WHOLE_SECONDS, form="{:.1f} s"),
    )


def _measure(name: str, python: str) -> list[Timing]:
    with rig(python, memory_enabled=True, temperature=0) as processes:
        del processes.settings["openai_api_base"]
        model = processes.serve("model", "--port", str(claimable_port("127.0.0.1", 0)))
        processes.workers()
        processes.workers(service="interactions")
        client = processes.gateway().client
        deadline = time.monotonic() + DOWNLOAD_SECONDS
        while "is ready" not in model.log.read_text():
            assert model.poll() is None, model.log.read_text()
            assert time.monotonic() < deadline, model.log.read_text()
            time.sleep(0.5)
        print(f"{name}\n{'first text s':>14}{'whole s':>9}{'CPU s':>7}{'words':>7}")
        return asyncio.run(_visit(client, psutil.Process(model.pid)))


async def _visit(client: Client, model: psutil.Process) -> list[Timing]:
    await _until_idle(model, PATIENCE_SECONDS)  # a worker that starts has it read the instructions
    timings, session = [], ""
    for step in VISIT:
        if step == NEW_CHAT:
            session = await client.session()
        elif step == LOAD_PAGE:
            told = await client.post(f"/sessions/{session}/interactions", recorded(*SLOW_PAGE))
            assert told.json["summary"], told.content
        else:
            await _until_idle(model, TYPING_SECONDS)
            timings.append(await _ask(client, session, step, model))
    return timings


async def _ask(client: Client, session: str, question: str, model: psutil.Process) -> Timing:
    """An answer that is not whole within the patience counts as having taken that long."""
    before, began = cpu_seconds({"model": model})["model"], time.monotonic()
    got = await client.ask(session, question, timeout=PATIENCE_SECONDS)
    assert not got.failure or got.failure == "TimeoutError", got
    timing = Timing(got.first_text or PATIENCE_SECONDS, time.monotonic() - began)
    cpu = cpu_seconds({"model": model})["model"] - before
    print(f"{timing.first_text:14.1f}{timing.whole:9.1f}{cpu:7.1f}{len(got.text.split()):7}  {question}")
    print(f"{'':39}{' '.join(got.text.split())[:80]}", flush=True)
    return timing


async def _until_idle(model: psutil.Process, most_seconds: float) -> None:
    """Waiting on for an idle model would change nothing."""
    deadline = time.monotonic() + most_seconds
    while time.monotonic() < deadline and await asyncio.to_thread(model.cpu_percent, 1) > 5:
        pass


if __name__ == "__main__":
    main()
