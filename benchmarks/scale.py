"""What more workers bring, and what a token, a stream and an empty session each cost."""

import asyncio
import gc
import resource
import time
from statistics import median

import psutil
import uvloop

from benchmarks.rig import rig
from benchmarks.waves import RATE, Parts, resident_mb, wave
from tabmate.runtime.connection import connect
from tabmate.runtime.settings import Settings
from tests.support.client import Answer, Client
from tests.support.processes import Processes
from tests.support.provider import answer, marker
from tests.support.waiting import eventually

CAPACITY, USERS, SECONDS, LEAST_GAIN = 10, 60, 20, 3.6
STREAMS, SHORT, LONG, ROUNDS = 200, 100, 500, 3
OPEN_STREAMS = 400
SESSIONS = 2000


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (4 * SESSIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    gc.freeze()
    print(f"{USERS} users ask for {SECONDS} s, and each worker writes {CAPACITY} one-second answers at a time.\n")
    one, four = (_answers_a_second(workers) for workers in (1, 4))
    print(f"4 workers complete {four / one:.2f} times what 1 does (target: at least {LEAST_GAIN}).")

    with rig() as processes:
        (worker,), gateway = processes.workers(), processes.gateway()
        named = {"gateway": gateway, "worker": worker, "Redis": processes.redis}
        parts = {name: psutil.Process(process.pid) for name, process in named.items()}
        uvloop.run(_costs(processes, gateway.client, parts))


def _answers_a_second(count: int) -> float:
    async def keep_asking(client: Client, user: int, ends: list[float]) -> None:
        while time.monotonic() < until:
            got = await client.ask(await client.session(), marker(user, tokens=RATE + 1, rate=RATE))
            assert got.text == answer(user, RATE + 1), got
            ends.append(time.monotonic())

    async def crowd(client: Client) -> list[float]:
        ends = []
        await asyncio.gather(*(keep_asking(client, user, ends) for user in range(USERS)))
        return ends

    with rig(worker_capacity=CAPACITY) as processes:
        workers, client = processes.workers(count), processes.gateway().client
        until = time.monotonic() + SECONDS
        ends = uvloop.run(crowd(client))
        shares = [worker.log.read_text().count("Job ended") for worker in workers]
    rate = len(ends) / (max(ends) - until + SECONDS)
    print(f"{count} worker{'s' * (count > 1)}: {rate:.1f} answers a second, shared as {shares}", flush=True)
    return rate


async def _costs(processes: Processes, client: Client, parts: Parts) -> None:
    await wave(client, 20, parts)  # to warm up
    idle = resident_mb(parts)
    stream_kb = await _kilobytes_for_a_stream(client, parts)
    rounds = [[await wave(client, STREAMS, parts, tokens) for tokens in (SHORT, LONG)] for _ in range(ROUNDS)]

    print(f"\nFrom answers of {SHORT} and {LONG} tokens, {STREAMS} at once, and from {OPEN_STREAMS} open streams:\n")
    print(f"{'':8}{'idle MB':>9}{'KB a stream':>13}{'ms an answer':>14}{'µs a token':>12}{'streams a core':>16}")
    for name in parts:
        short, long = (median(one.cpu_ms[name] for one in waves) for waves in zip(*rounds, strict=True))
        token_ms = (long - short) / (LONG - SHORT)
        answer_ms = short - SHORT * token_ms
        streams = 1000 * (LONG / RATE) / long
        print(
            f"{name:8}{idle[name]:9.0f}{stream_kb[name]:13.0f}{answer_ms:14.1f}{token_ms * 1000:12.0f}{streams:16,.0f}"
        )
    print(f"Streams a core is extrapolated: a full core, on answers of {LONG} tokens at {RATE} a second.")

    async with connect(Settings(redis_url=processes.settings["redis_url"])) as redis:
        before = (await redis.info("memory"))["used_memory"]
        for _ in range(SESSIONS):
            await client.session()
        size = ((await redis.info("memory"))["used_memory"] - before) / SESSIONS
    print(f"An empty session takes {size:.0f} bytes of Redis.")


async def _kilobytes_for_a_stream(client: Client, parts: Parts) -> dict[str, float]:
    sessions, got = [await client.session() for _ in range(OPEN_STREAMS)], [Answer() for _ in range(OPEN_STREAMS)]
    before, asking = resident_mb(parts), []
    for session, into in zip(sessions, got, strict=True):
        asking.append(asyncio.create_task(client.ask(session, marker("slow", tokens=40, rate=4), into=into)))
        await asyncio.sleep(0.01)
    await eventually(lambda: all(one.text for one in got))
    grown = {name: (now - before[name]) * 1024 / OPEN_STREAMS for name, now in resident_mb(parts).items()}
    await asyncio.gather(*asking)
    return grown


if __name__ == "__main__":
    main()
