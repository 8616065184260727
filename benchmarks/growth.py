"""Time and memory at the usual size and at ten times that: queries in a request, and problems in a team."""

import asyncio
import gc
import itertools
import math
import string
import time
import tracemalloc
import uuid
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from redis.asyncio import Redis

from benchmarks.rig import rig
from benchmarks.table import Row, record
from tabmate.analysis.thresholds import Thresholds
from tabmate.recorder import Recorder, TraceBatch
from tabmate.runtime.connection import connect
from tabmate.runtime.settings import Settings
from tabmate.runtime.users import LOCAL_USER, Users
from tabmate.stores.keys import Keys
from tabmate.stores.problems import PROBLEMS_PER_SCOPE
from tabmate.stores.traces.entries import AnalysedTrace
from tabmate_interactions.exports.parcels import wrap_export
from tabmate_interactions.packing import pack_gathered
from tests.support.client import Client
from tests.support.fixtures import gateway_running
from tests.support.trace_builders import Sketch, encode, flatten, otlp, query, request

QUERIES, PROBLEMS, TIMES = 500, PROBLEMS_PER_SCOPE // 10, 10
MOST_GROWTH = TIMES * 1.25  # a quarter is left to the machine's noise and its caches
ROUNDS, BATCH = 4, 10
_NAMES = map("".join, itertools.product(string.ascii_lowercase, repeat=4))

Work = Callable[[], Awaitable[object]]


class Cost(NamedTuple):
    ms: float  # of CPU, in this process and in Redis: the least of a few rounds
    kb: float  # the most that Python held for it


async def cost_of(prepare: Callable[[], Work], runs: int, redis: Redis | None = None) -> Cost:
    """A round at the usual size has ten `runs`, since the least of short rounds would escape more of the noise."""
    least = math.inf
    for _ in range(ROUNDS):
        works = [prepare() for _ in range(runs)]
        gc.collect()
        began = await _cpu_seconds(redis)
        for work in works:
            await work()
        least = min(least, (await _cpu_seconds(redis) - began) / runs)
    work = prepare()
    tracemalloc.start()
    await work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return Cost(least * 1000, peak / 1024)


async def _cpu_seconds(redis: Redis | None) -> float:
    used = await redis.info("cpu") if redis else {}
    return time.process_time() + float(used.get("used_cpu_user", 0) + used.get("used_cpu_sys", 0))


def export(queries: Sequence[Sketch], route: str = "/orders") -> bytes:
    tags = {"http.method": "GET", "http.target": route, "http.route": route, "http.status_code": 200}
    root = request(queries[-1].start + 20, *queries, name=f"GET {route}", tags=tags | {"service.version": "1"})
    return encode(otlp(flatten(root), uuid.uuid4().hex))


def analysed(body: bytes) -> list[AnalysedTrace]:
    parcels, _, _ = wrap_export(body, False, Users(), time.time())
    return pack_gathered(parcels, Thresholds(), [], None)


# Queries in a request


def new_loops(count: int, rows: int) -> list[Sketch]:
    """One after another, each on a table that no cache has seen."""
    tables = (table for table in _NAMES for _ in range(rows))
    return [query(f"SELECT * FROM t_{next(tables)} WHERE id = {n}", 5 + n, 1) for n in range(count)]


def analysis_of(count: int, rows: int) -> Work:
    body = export(new_loops(count, rows))

    async def work() -> None:
        analysed(body)

    return work


async def costs_of_a_request(count: int) -> dict[str, Cost]:
    shapes = {"in one loop": count, "in loops of 20": 20, "all different": 1}
    return {
        name: await cost_of(partial(analysis_of, count, rows), QUERIES * TIMES // count)
        for name, rows in shapes.items()
    }


# Problems in a team


def faulty(routes: Iterator[str]) -> list[AnalysedTrace]:
    """A batch of requests, each with a problem of its own."""
    return [trace for _ in range(BATCH) for trace in analysed(export(new_loops(15, 15), next(routes)))]


async def fetch(client: Client, path: str) -> None:
    response = await client.get(path)
    if response.status != 200:
        raise SystemExit(f"GET {path} got {response.status}.")


async def costs_in_a_team(count: int, settings: Settings) -> dict[str, Cost]:
    """Two problems are on each route. For the last cost, a tenth as many are all on one."""
    spread = (f"/{name}" for name in _NAMES for _ in range(2))
    costs, runs = {}, PROBLEMS * TIMES // count
    async with connect(settings) as redis, gateway_running(settings) as client:
        recording = await filled(redis, settings, count, spread)
        problems = (await client.get("/problems")).json["problems"]
        if len(problems) < count:
            raise SystemExit(f"Of {count:,} problems, {len(problems):,} are listed.")
        paths = {path: path for path in ("/problems", "/problems?q=orders", "/routes", "/traces")}
        for name, path in (paths | {"/problems/{id}": f"/problems/{problems[0]['id']}"}).items():
            costs[f"GET {name}"] = await cost_of(partial(partial, fetch, client, path), runs, redis)
        costs["recording more"] = await cost_of(recording, runs, redis)
        recording = await filled(redis, settings, count // 10, itertools.repeat("/orders"))
        costs["recording more, on one route"] = await cost_of(recording, runs, redis)
    return costs


async def filled(redis: Redis, settings: Settings, count: int, routes: Iterator[str]) -> Callable[[], Work]:
    """Begin afresh with so many problems. Returns the recording of a batch that shows some of them again."""
    await redis.flushdb()
    recorder = Recorder(redis, Keys(settings.agent_name))
    traces = [trace for _ in range(count // BATCH) for trace in faulty(routes)]
    await recorder.record(TraceBatch.exported(traces, LOCAL_USER, LOCAL_USER, None))

    def prepare() -> Work:
        entries = (one.entry.model_copy(update={"id": uuid.uuid4().hex}) for one in traces[-BATCH:])
        again = [replace(one, entry=entry) for one, entry in zip(traces[-BATCH:], entries, strict=True)]
        return partial(recorder.record, TraceBatch.exported(again, LOCAL_USER, LOCAL_USER, None))

    return prepare


def rows(subject: str, sizes: Sequence[int], usual: dict[str, Cost], large: dict[str, Cost]) -> list[Row]:
    """Prints each cost, and returns the worst growth of time and of memory."""
    print(
        f"{subject:36}",
        *(f"{f'ms at {size:,}':>12}" for size in sizes),
        *(f"{f'kB at {size:,}':>12}" for size in sizes),
    )
    for name, before in usual.items():
        after = large[name]
        print(f"  {name:34} {before.ms:12.1f} {after.ms:12.1f} {before.kb:12,.0f} {after.kb:12,.0f}", flush=True)
    time_growth = max(large[name].ms / cost.ms for name, cost in usual.items())
    memory_growth = max(large[name].kb / cost.kb for name, cost in usual.items())
    return [
        Row(f"{measure} at ten times the {subject.lower()}, at worst", growth, at_most=MOST_GROWTH, form="{:.1f} times")
        for measure, growth in (("CPU", time_growth), ("Memory", memory_growth))
    ]


async def measure(settings: Settings) -> list[Row]:
    gc.freeze()  # as the services do
    gc.set_threshold(20_000)
    queries, problems = (QUERIES, QUERIES * TIMES), (PROBLEMS, PROBLEMS * TIMES)
    return [
        *rows("Queries in a request", queries, *[await costs_of_a_request(count) for count in queries]),
        *rows("Problems in a team", problems, *[await costs_in_a_team(count, settings) for count in problems]),
    ]


def main() -> None:
    with rig() as processes:
        settings = Settings(**processes.settings, embeddings="none", log_level="warning")
        record(*asyncio.run(measure(settings)))


if __name__ == "__main__":
    main()
