"""Tabmate beside a bare proxy, in one run: CPU for each answer, streams held, and memory over 10,000 answers."""

import asyncio
import gc
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import psutil
import uvloop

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


def main() -> None:
    with rig() as processes:
        proxy, tabmate = _bare_proxy(processes), _tabmate(processes, "Tabmate")
        remembering = _tabmate(processes, "with memory", memory_enabled=True, agent_name="remembering")
        gc.freeze()
        uvloop.run(_measure(proxy, tabmate, remembering))


def _bare_proxy(processes: Processes) -> Server:
    port = claimable_port("127.0.0.1", 0)
    command = "-m", "uvicorn", "--factory", "benchmarks.bare_proxy:create_app", "--log-level", "warning"
    provider = {"openai_base_url": processes.settings["openai_api_base"], "openai_api_key": "unused"}
    proxy = processes.start(sys.executable, *command, "--port", str(port), **provider)
    processes.wait_for(proxy, lambda: answers(f"http://127.0.0.1:{port}/docs"))
    return Server("bare proxy", Client(f"http://127.0.0.1:{port}"), {"proxy": psutil.Process(proxy.pid)})


def _tabmate(processes: Processes, name: str, **settings: object) -> Server:
    (worker,), gateway = processes.workers(**settings), processes.gateway(**settings)
    parts = {"gateway": gateway, "worker": worker, "Redis": processes.redis}
    return Server(name, gateway.client, {part: psutil.Process(process.pid) for part, process in parts.items()})


async def _measure(proxy: Server, tabmate: Server, remembering: Server) -> None:
    servers = proxy, tabmate, remembering
    for server in servers:
        await wave(server.client, 50, server.processes)  # to warm up

    print(f"The median of {ROUNDS} waves, taken in turns. Late is first text at p99, beyond the provider's own time.\n")
    print(f"{'':12}{'streams':>8}{'held':>6}{'late ms':>9}{'stretch':>9}{'peak MB':>9}{'CPU ms':>8}")
    cpu = {}
    for streams, among in {100: servers, 200: servers, 300: servers[1:], 400: servers[1:2]}.items():
        rounds = [[await wave(server.client, streams, server.processes) for server in among] for _ in range(ROUNDS)]
        for server, waves in zip(among, zip(*rounds, strict=True), strict=True):
            cpu[server.name, streams] = _print_row(server.name, waves)

    print()
    for server in servers[1:]:
        print(f"CPU at 100 streams, {server.name}: {cpu[server.name, 100] / cpu[proxy.name, 100]:.2f} of the proxy's")
    await _soak(tabmate)


def _print_row(name: str, waves: Sequence[Wave]) -> float:
    cpu = median(sum(one.cpu_ms.values()) for one in waves)
    parts = ", ".join(f"{part} {median(one.cpu_ms[part] for one in waves):.1f}" for part in waves[0].cpu_ms)
    wrong = sum(one.streams - one.correct for one in waves)
    print(
        f"{name:12}{waves[0].streams:8}{sum(one.held for one in waves):4}/{len(waves)}"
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

    print(f"\nResident MB over {SOAK_ANSWERS:,} more answers, {SOAK_AT_ONCE} at a time, ten in each session:")
    step = SOAK_ANSWERS // 4
    for done in range(0, SOAK_ANSWERS + 1, step):
        for _ in range(step // (10 * SOAK_AT_ONCE) if done else 0):
            await asyncio.gather(*(converse(10) for _ in range(SOAK_AT_ONCE)))
        sizes = ", ".join(f"{part} {size:.1f}" for part, size in resident_mb(server.processes).items())
        print(f"{done:8,}  {sizes}", flush=True)


if __name__ == "__main__":
    main()
