"""Faults of clients: too slow, and too many."""

import asyncio
from contextlib import AsyncExitStack

import psutil

from benchmarks.chaos.cluster import CAPACITY, PATIENCE_SECONDS, STRENGTH
from benchmarks.chaos.ledger import FLOOD_EVENTS, Episode
from benchmarks.chaos.stage import Stage
from tabmate.bus.client_scripts import MAX_WAITING_JOBS
from tests.support.provider import marker
from tests.support.waiting import eventually

_READERS = 24
_USUAL_RATE = 25  # questions a second
_MOST_GROWTH_MB = 100


async def clients_stop_reading(stage: Stage, episode: Episode) -> None:
    """A gateway that kept what they have not read would grow by 200 MB."""
    process, client = next(iter(stage.cluster.gateways.items()))
    session, before = await client.session(), _megabytes(process.pid)
    question = {"question": marker("flood", tokens=1, tool="flood"), "resumable": True}
    async with client.open("POST", f"/sessions/{session}/questions", question) as response:
        path = f"/sessions/{session}/answers/{response.headers['x-answer-id']}"

    async def finished() -> bool:
        return not await stage.bus.running(session)

    async with AsyncExitStack() as stack:
        readers = [await stack.enter_async_context(client.open("GET", path)) for _ in range(_READERS)]
        await eventually(finished, PATIENCE_SECONDS)
        await stage.settled()
        grown = _megabytes(process.pid) - before
        numbers = [number async for number, _ in readers[0].events()]
    await client.delete(f"/sessions/{session}")
    stage.ledger.require(grown < _MOST_GROWTH_MB, f"Readers that stopped made a gateway grow by {grown:.0f} MB.")
    stage.ledger.require(numbers == list(range(1, FLOOD_EVENTS + 3)), "A reader that went on again missed events.")


async def ten_times_the_load(stage: Stage, episode: Episode) -> None:
    episode.excuses = lambda request: request.outcome == "refused" and "too much to do" in request.detail
    cluster, asking, longest = stage.cluster, [], 0
    before = {process: _megabytes(process.pid) for process in cluster.members}
    session_for = [await stage.traffic.gateway().session() for _ in range(1200)]

    def refused() -> list:
        return [task.result() for task in asking if task.done() and task.result().outcome == "refused"]

    while session_for and len(refused()) < 100:
        batch = [session_for.pop() for _ in range(_USUAL_RATE)]
        asking += [asyncio.create_task(stage.traffic.ask(session, tokens=5, ttft=1.0)) for session in batch]
        await asyncio.sleep(0.1)
        longest = max(longest, await cluster.redis.xlen(cluster.keys.jobs("questions")))
    await asyncio.gather(*asking)

    stage.ledger.require(refused(), "Nothing was refused under ten times the load.")
    for request in refused():
        stage.ledger.timed("503 under ten times the load", request.ended - request.began, 2)
    most = MAX_WAITING_JOBS + 2 * CAPACITY * STRENGTH["llm-worker"]
    stage.ledger.require(longest <= most, f"The queue grew to {longest} jobs.")
    grown = max(_megabytes(process.pid) - size for process, size in before.items())
    stage.ledger.require(grown < _MOST_GROWTH_MB, f"The load made a process grow by {grown:.0f} MB.")


def _megabytes(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 2**20
