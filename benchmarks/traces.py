"""What analysing traces costs, and how long a trace takes from POST to reply."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.rig import rig
from tests.support.client import Client
from tests.support.recordings import FOLDERS, is_right, labels, recorded
from tests.support.trace_builders import Sketch, encode, flatten, loop, otlp, protobuf, query, request, span

SMALL, SMALL_RUNS, SMALL_MS = 1000, 30, 100
SIZES, LARGE_RUNS, LARGE_SECONDS, LARGE_MB = (25_000, 50_000, 100_000), 3, 5, 1024
MOST_GROWTH = 1.25  # of the time per span, from the smallest of those sizes to the largest
COPIES, SMALL_TRACES, CPU_RUNS, SMALL_TRACES_MB = 12, 50_000, 3, 500


def wide(count: int) -> list[Sketch]:
    """One request, and a loop of queries under it."""
    return flatten(request(count + 10, *loop(count - 1, ms=1)))


def deep(count: int) -> list[Sketch]:
    """Each span is the only child of the one before, down to a slow query."""
    inner = query("SELECT * FROM orders WHERE note LIKE '%late%'", count / 100, 2000)
    for level in range(count - 1, 0, -1):
        inner = span(f"layer {level % 50}", level / 100, 2000 + (count - level) / 50, inner)
    return flatten(inner)


def many_real() -> bytes:
    """The recorded traces, several times over, each copy with an id of its own."""
    lines = []
    for label in labels("main_stacks"):
        document = json.loads(recorded("main_stacks", label["file"]))
        trace_id = document["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"]
        line = json.dumps(document, separators=(",", ":"))
        lines += [line.replace(trace_id, uuid.uuid4().hex) for _ in range(COPIES)]
    return "\n".join(lines).encode()


def many_small() -> bytes:
    """Each is a request with two queries."""
    traces = (flatten(request(20, *loop(2, ms=2, start=n + 1), start=n)) for n in range(SMALL_TRACES))
    return b"\n".join(encode(otlp(spans, f"{number:032x}")) for number, spans in enumerate(traces, 1))


def cost_of_analyze(file: Path, options: list[str]) -> tuple[float, float]:
    """CPU seconds and peak megabytes of the whole command, start-up included."""
    command = [sys.executable, "-P", "-m", "tabmate_cli", "analyze", str(file), *options]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    # A child's own record of its peak begins at its parent's, so it is sampled instead.
    peak, child = 0, psutil.Process(process.pid)
    while True:
        pid, status, usage = os.wait4(process.pid, os.WNOHANG)
        if pid:
            break
        with suppress(psutil.Error):
            peak = max(peak, child.memory_info().rss)
        time.sleep(0.02)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, peak / 2**20


def analyze(folder: Path) -> None:
    print(f"tabmate analyze: the least CPU of {CPU_RUNS} runs, and the most memory")
    print(f"{'':38}  CPU s     MB")
    inputs = {
        f"{COPIES * len(labels('main_stacks'))} real traces": many_real,
        f"one trace of {SIZES[-1]:,} spans": lambda: encode(otlp(wide(SIZES[-1]))),
        f"{SMALL_TRACES:,} small traces": many_small,
    }
    for name, make in inputs.items():
        file = folder / "traces.json"
        file.write_bytes(make())
        for options in ([], ["--json"]):
            count = 1 if make is many_small else CPU_RUNS
            cpus, peaks = zip(*(cost_of_analyze(file, options) for _ in range(count)), strict=True)
            target = f"  under {SMALL_TRACES_MB} MB: {_yes(max(peaks) < SMALL_TRACES_MB)}" if make is many_small else ""
            print(f"{' '.join([name, *options]):38}{min(cpus):7.2f}{max(peaks):7.0f}{target}")
    print()


def diagnosis() -> None:
    for folder in FOLDERS:
        for healthy, name in ((False, "true cause first"), (True, "healthy and silent")):
            verdicts = [is_right(folder, label) for label in labels(folder) if label["healthy"] == healthy]
            print(f"{folder}, {name}: {sum(verdicts)} of {len(verdicts)}")
    print()


async def summarise(client: Client, body: bytes, expected: str) -> float:
    session = await client.session()  # a new one, since a session hears of each problem once
    began = time.perf_counter()
    reply = await client.post(f"/sessions/{session}/interactions", body)
    seconds = time.perf_counter() - began
    if expected not in reply.json.get("summary", ""):
        raise SystemExit(f"The reply does not say {expected!r}: {reply.content[:300]!r}")
    return seconds


async def small_ms(client: Client) -> float:
    return 1000 * await summarise(client, encode(otlp(wide(SMALL), uuid.uuid4().hex)), f"{SMALL - 1:,} times")


async def large(client: Client, worker: psutil.Process, body: bytes, expected: str) -> tuple[float, float]:
    """Seconds, and the most memory that the worker and its child held between them."""
    summarising, peak = asyncio.create_task(summarise(client, body, expected)), 0
    while not summarising.done():
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(process.memory_info().rss for process in [worker, *worker.children()]))
        await asyncio.wait([summarising], timeout=0.05)
    return summarising.result(), peak / 2**20


async def measure(client: Client, worker: psutil.Process) -> None:
    times = [await small_ms(client) for _ in range(SMALL_RUNS)]
    median = statistics.median(times)
    print(f"{SMALL:,} spans, {SMALL_RUNS} runs: median {median:.0f} ms, first {times[0]:.0f}, most {max(times):.0f}")
    print(f"  within {SMALL_MS} ms: {_yes(median <= SMALL_MS)}")

    for shape, spelling in [(wide, "JSON"), (deep, "JSON"), (wide, "protobuf")]:
        print(f"\n{shape.__name__}, as OTLP {spelling}, {LARGE_RUNS} runs")
        print("    spans  body MB  median s  slowest s  µs a span  peak MB")
        per_span = []
        for size in SIZES:
            body = (protobuf if spelling == "protobuf" else lambda spans: encode(otlp(spans)))(shape(size))
            expected = f"{size - 1:,} times" if shape is wide else "Slow query"
            runs, peaks = zip(*[await large(client, worker, body, expected) for _ in range(LARGE_RUNS)], strict=True)
            seconds, mb = statistics.median(runs), max(peaks)
            per_span.append(seconds / size * 1e6)
            print(f"{size:9,}{len(body) / 2**20:9.0f}{seconds:10.2f}{max(runs):11.2f}{per_span[-1]:11.0f}{mb:9.0f}")
        print(f"  within {LARGE_SECONDS} s and {LARGE_MB} MB: {_yes(seconds <= LARGE_SECONDS and mb <= LARGE_MB)}")
        print(f"  in step with size: {_yes(per_span[-1] <= per_span[0] * MOST_GROWTH)}")

    busy, times = asyncio.create_task(large(client, worker, body, "times")), []
    while not busy.done():
        times.append(await small_ms(client))
    await busy
    print(f"\n{SMALL:,} spans while {SIZES[-1]:,} are analysed, {len(times)} runs: ", end="")
    print(f"median {statistics.median(times):.0f} ms, most {max(times):.0f}")


def _yes(met: bool) -> str:
    return "yes" if met else "NO"


def main() -> None:
    diagnosis()
    with tempfile.TemporaryDirectory() as folder:
        analyze(Path(folder))
    with rig() as processes:
        [worker] = processes.workers(service="interactions")
        asyncio.run(measure(processes.gateway().client, psutil.Process(worker.pid)))


if __name__ == "__main__":
    main()
