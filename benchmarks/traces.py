"""How long a trace takes from POST to reply, as it grows deep or wide, and what a large one does to small ones."""

import asyncio
import statistics
import time
import uuid
from contextlib import suppress

import psutil

from benchmarks.rig import rig
from tests.support.client import Client
from tests.support.trace_builders import Sketch, encode, flatten, loop, otlp, protobuf, query, request, span

SMALL, SMALL_RUNS, SMALL_MS = 1000, 30, 100
SIZES, LARGE_RUNS, LARGE_SECONDS, LARGE_MB = (25_000, 50_000, 100_000), 3, 5, 1024
MOST_GROWTH = 1.25  # of the time per span, from the smallest of those sizes to the largest


def wide(count: int) -> list[Sketch]:
    """One request, and a loop of queries under it."""
    return flatten(request(count + 10, *loop(count - 1, ms=1)))


def deep(count: int) -> list[Sketch]:
    """Each span is the only child of the one before, down to a slow query."""
    inner = query("SELECT * FROM orders WHERE note LIKE '%late%'", count / 100, 2000)
    for level in range(count - 1, 0, -1):
        inner = span(f"layer {level % 50}", level / 100, 2000 + (count - level) / 50, inner)
    return flatten(inner)


async def summarise(client: Client, session: str, body: bytes, expected: str) -> float:
    began = time.perf_counter()
    reply = await client.post(f"/sessions/{session}/interactions", body)
    seconds = time.perf_counter() - began
    if expected not in reply.json.get("summary", ""):
        raise SystemExit(f"The reply does not say {expected!r}: {reply.content[:300]!r}")
    return seconds


async def small_ms(client: Client, session: str) -> float:
    return 1000 * await summarise(client, session, encode(otlp(wide(SMALL), uuid.uuid4().hex)), f"{SMALL - 1} times")


async def large(client: Client, worker: psutil.Process, body: bytes, expected: str) -> tuple[float, float]:
    """Seconds, and the most memory that the worker and its child held between them."""
    summarising, peak = asyncio.create_task(summarise(client, await client.session(), body, expected)), 0
    while not summarising.done():
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(process.memory_info().rss for process in [worker, *worker.children()]))
        await asyncio.wait([summarising], timeout=0.05)
    return summarising.result(), peak / 2**20


async def measure(client: Client, worker: psutil.Process) -> None:
    session = await client.session()
    times = [await small_ms(client, session) for _ in range(SMALL_RUNS)]
    median = statistics.median(times)
    print(f"{SMALL:,} spans, {SMALL_RUNS} runs: median {median:.0f} ms, first {times[0]:.0f}, most {max(times):.0f}")
    print(f"  within {SMALL_MS} ms: {_yes(median <= SMALL_MS)}")

    for shape, spelling in [(wide, "JSON"), (deep, "JSON"), (wide, "protobuf")]:
        print(f"\n{shape.__name__}, as OTLP {spelling}, {LARGE_RUNS} runs")
        print("    spans  body MB  median s  slowest s  µs a span  peak MB")
        per_span = []
        for size in SIZES:
            body = (protobuf if spelling == "protobuf" else lambda spans: encode(otlp(spans)))(shape(size))
            expected = f"{size - 1} times" if shape is wide else "Slow query"
            runs, peaks = zip(*[await large(client, worker, body, expected) for _ in range(LARGE_RUNS)], strict=True)
            seconds, mb = statistics.median(runs), max(peaks)
            per_span.append(seconds / size * 1e6)
            print(f"{size:9,}{len(body) / 2**20:9.0f}{seconds:10.2f}{max(runs):11.2f}{per_span[-1]:11.0f}{mb:9.0f}")
        print(f"  within {LARGE_SECONDS} s and {LARGE_MB} MB: {_yes(seconds <= LARGE_SECONDS and mb <= LARGE_MB)}")
        print(f"  in step with size: {_yes(per_span[-1] <= per_span[0] * MOST_GROWTH)}")

    busy, times = asyncio.create_task(large(client, worker, body, "times")), []
    while not busy.done():
        times.append(await small_ms(client, session))
    await busy
    print(f"\n{SMALL:,} spans while {SIZES[-1]:,} are analysed, {len(times)} runs: ", end="")
    print(f"median {statistics.median(times):.0f} ms, most {max(times):.0f}")


def _yes(met: bool) -> str:
    return "yes" if met else "NO"


def main() -> None:
    with rig() as processes:
        [worker] = processes.workers(service="interactions")
        asyncio.run(measure(processes.gateway().client, psutil.Process(worker.pid)))


if __name__ == "__main__":
    main()
