"""Tabmate beside a bare proxy, in one run: CPU for each answer, streams held, and RAM over 10,000 answers.

"Tabmate" has the default settings, with long-term memory on.
"""

import asyncio
import gc
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

import psutil
import uvloop
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.rig import rig
from benchmarks.waves import Wave, resident_mb, wave
from tabmate.runtime.ports import claimable_port
from tests.support.client import Client
from tests.support.processes import Processes, answers
from tests.support.provider import answer, marker

ROUNDS = 3
SOAK_ANSWERS, SOAK_AT_ONCE = 10_000, 50


@dataclass(frozen=True)
class Server:
    name: str
    client: Client
    processes: Mapping[str, psutil.Process]
    worker_metrics: Client | None = None


def main() -> None:
    with rig() as processes:
        proxy = _bare_proxy(processes)
        tabmate = _tabmate(processes, "Tabmate", memory_enabled=True, agent_name="default")
        memory_off = _tabmate(processes, "memory off", memory_enabled=False, agent_name="memory-off")
        gc.freeze()
        uvloop.run(_measure(proxy, tabmate, memory_off))


def _bare_proxy(processes: Processes) -> Server:
    port = claimable_port("127.0.0.1", 0)
    command = "-m", "uvicorn", "--factory", "benchmarks.bare_proxy:create_app", "--log-level", "warning"
    provider = {"openai_base_url": processes.settings["openai_api_base"], "openai_api_key": "unused"}
    proxy = processes.start(sys.executable, *command, "--port", str(port), **provider)
    processes.wait_for(proxy, lambda: answers(f"http://127.0.0.1:{port}/docs"))
    return Server("bare proxy", Client(f"http://127.0.0.1:{port}"), {"proxy": psutil.Process(proxy.pid)})


def _tabmate(processes: Processes, name: str, **settings: object) -> Server:
    metrics_port = claimable_port("127.0.0.1", 0)
    [worker] = processes.workers(metrics_port=metrics_port, **settings)
    if settings["memory_enabled"]:
        processes.wait_for(worker, lambda: "by words and by meaning" in worker.log.read_text())
    gateway = processes.gateway(**settings)
    parts = {"gateway": gateway, "worker": worker, "Redis": processes.redis}
    measured = {part: psutil.Process(process.pid) for part, process in parts.items()}
    return Server(name, gateway.client, measured, Client(f"http://127.0.0.1:{metrics_port}"))


async def _measure(proxy: Server, tabmate: Server, memory_off: Server) -> None:
    servers = proxy, tabmate, memory_off
    for server in servers:
        await _wave(server, 50)  # to warm up

    print(f"The median of {ROUNDS} waves, taken in turns. Late is first text at p99, beyond the provider's own time.")
    print("Of all the waves' answers, words were recalled by words alone, and missed went without memory.")
    print("A wave with either is not held.\n")
    columns = (
        f"{'streams':>8}{'held':>6}{'words':>7}{'missed':>7}{'late ms':>9}{'stretch':>9}{'peak MB':>9}{'CPU ms':>8}"
    )
    print(f"{'':12}{columns}")
    cpu = {}
    for streams, among in {100: servers, 200: servers, 300: (tabmate, memory_off), 400: (memory_off,)}.items():
        rounds = [[await _wave(server, streams) for server in among] for _ in range(ROUNDS)]
        for server, waves in zip(among, zip(*rounds, strict=True), strict=True):
            cpu[server.name, streams] = _print_row(server.name, waves)

    print()
    for server, target in (tabmate, 0.65), (memory_off, 0.5):
        ratio = cpu[server.name, 100] / cpu[proxy.name, 100]
        print(f"CPU at 100 streams, {server.name}: {ratio:.2f} of the proxy's (target: {target})")
    await _soak(memory_off)


async def _wave(server: Server, streams: int) -> Wave:
    before = await _recalls(server)
    measured = await wave(server.client, streams, server.processes)
    recalls = await _recalls(server) - before
    return replace(measured, recalled_by_words=recalls["words"], recalls_missed=recalls["missed"])


async def _recalls(server: Server) -> Counter[str]:
    """By outcome, since the worker started."""
    if not server.worker_metrics:
        return Counter()
    scraped = await server.worker_metrics.get("/metrics")
    families = text_string_to_metric_families(scraped.content.decode())
    samples = [sample for family in families if family.name == "tabmate_recalls" for sample in family.samples]
    return Counter({sample.labels["outcome"]: int(sample.value) for sample in samples})


def _print_row(name: str, waves: Sequence[Wave]) -> float:
    cpu = median(sum(one.cpu_ms.values()) for one in waves)
    parts = ", ".join(f"{part} {median(one.cpu_ms[part] for one in waves):.1f}" for part in waves[0].cpu_ms)
    wrong = sum(one.streams - one.correct for one in waves)
    print(
        f"{name:12}{waves[0].streams:8}{sum(one.held for one in waves):4}/{len(waves)}"
        f"{sum(one.recalled_by_words for one in waves):7}{sum(one.recalls_missed for one in waves):7}"
        f"{median(one.late_ms for one in waves):9.0f}{median(one.stretch for one in waves):9.2f}"
        f"{max(sum(one.peak_mb.values()) for one in waves):9.0f}{cpu:8.1f}  ({parts})"
        + (f"  {wrong} WRONG OR FAILED" if wrong else ""),
        flush=True,
    )
    return cpu


async def _soak(server: Server) -> None:
    async def converse(turns: int) -> None:
        session = await server.client.session()
        for turn in range(turns):
            got = await server.client.ask(session, marker(turn, tokens=50))
            assert got.text == answer(turn, 50), got

    print(
        f"\nResident MB, memory off, over {SOAK_ANSWERS:,} more answers, {SOAK_AT_ONCE} at a time, ten in each session:"
    )
    step = SOAK_ANSWERS // 4
    for done in range(0, SOAK_ANSWERS + 1, step):
        for _ in range(step // (10 * SOAK_AT_ONCE) if done else 0):
            await asyncio.gather(*(converse(10) for _ in range(SOAK_AT_ONCE)))
        sizes = ", ".join(f"{part} {size:.1f}" for part, size in resident_mb(server.processes).items())
        print(f"{done:8,}  {sizes}", flush=True)


if __name__ == "__main__":
    main()
