"""Tabmate beside a bare proxy, in one run: the CPU for each answer, and the streams that one worker holds.

Memory is on, and all questions are one user's. So each is embedded, ranked against hundreds of memories, and stored.
"""

import gc
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from statistics import median

import psutil
import uvloop
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.rig import rig
from benchmarks.table import Row, pythons, record
from benchmarks.waves import Parts, Wave, wave
from tabmate.runtime.ports import claimable_port
from tests.support.client import Client
from tests.support.processes import Processes, answers

ROUNDS = 3
USUAL_STREAMS, STEP, MOST_STREAMS = 100, 50, 400
MOST_CPU = 0.55
LEAST_STREAMS, SET_AGAINST = 300, 150  # release 0.2.0 held from 100 to 200


@dataclass(frozen=True)
class Server:
    name: str
    client: Client
    processes: Parts
    worker_metrics: Client | None = None


def main() -> None:
    with ExitStack() as stack:
        rigs = {name: stack.enter_context(rig(python)) for name, python in pythons().items()}
        checkouts = {name: _tabmate(processes, name, memory_enabled=True) for name, processes in rigs.items()}
        proxy = _bare_proxy(rigs["today"])
        memory_off = _tabmate(rigs["today"], "memory off", memory_enabled=False, agent_name="memory-off")
        gc.freeze()
        uvloop.run(_measure(proxy, checkouts, memory_off))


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


async def _measure(proxy: Server, checkouts: Mapping[str, Server], memory_off: Server) -> None:
    servers = [proxy, *checkouts.values(), memory_off]
    for server in servers:
        await wave(server.client, 50, server.processes, tokens=20)  # to warm up

    print("Each row is the median of its waves. Late is first text at p99, beyond the provider's own time.")
    print("Of all the waves' answers, words were recalled by words alone, and missed went without memory.")
    print("A wave with either is not held.\n")
    columns = (
        f"{'streams':>8}{'held':>6}{'words':>7}{'missed':>7}{'late ms':>9}{'stretch':>9}{'peak MB':>9}{'CPU ms':>8}"
    )
    print(f"{'':12}{columns}")
    rounds = [{server.name: await _wave(server, USUAL_STREAMS) for server in servers} for _ in range(ROUNDS)]
    waves = {server.name: [one[server.name] for one in rounds] for server in servers}
    cpu = {name: _print_row(name, of_server) for name, of_server in waves.items()}
    ratios = {name: cpu[name] / cpu[proxy.name] for name in checkouts}
    held = {name: await _most_held(server, waves[name]) for name, server in checkouts.items()}
    record(
        Row("An answer's CPU against the bare proxy, with memory on", **ratios, at_most=MOST_CPU),
        Row("The same with memory off", cpu[memory_off.name] / cpu[proxy.name]),
        Row(
            "Streams that one worker holds, with memory on",
            **held,
            at_least=LEAST_STREAMS,
            set_against=SET_AGAINST,
            form="{:.0f}",
        ),
    )


async def _most_held(server: Server, usual: Sequence[Wave]) -> int:
    """Steps up from the usual number while two of three waves are held, or down if that one is not."""
    if sum(one.held for one in usual) < 2:
        return STEP if await _holds(server, STEP) else 0
    streams = USUAL_STREAMS
    while streams < MOST_STREAMS and await _holds(server, streams + STEP):
        streams += STEP
    return streams


async def _holds(server: Server, streams: int) -> bool:
    waves = [await _wave(server, streams) for _ in range(2)]
    if waves[0].held != waves[1].held:
        waves.append(await _wave(server, streams))
    _print_row(server.name, waves)
    return waves[-1].held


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


if __name__ == "__main__":
    main()
