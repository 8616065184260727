"""The Responses API beside chat completions, in one run: a worker's CPU for a token, and for an answer."""

import asyncio
from statistics import median

import psutil
import uvloop

from benchmarks.rig import rig
from benchmarks.waves import wave
from tabmate.runtime.settings import DEFAULT_MODEL
from tests.support.client import Client
from tests.support.processes import Processes

ROUNDS, STREAMS = 5, 100
SHORT, LONG = 100, 400  # tokens; the difference between the two leaves out what an answer costs at its start and end

Server = tuple[Client, dict[str, psutil.Process]]


def main() -> None:
    with rig(model_name=DEFAULT_MODEL) as processes:
        azure_v1 = processes.settings["openai_api_base"].replace("/v1", "/openai/v1")
        servers = {
            "chat completions": _server(processes, agent_name="completions"),
            "Responses": _server(
                processes, agent_name="responses", openai_api_base=azure_v1, azure_deployment_name=DEFAULT_MODEL
            ),
        }
        uvloop.run(_measure(servers))


def _server(processes: Processes, **settings: object) -> Server:
    [worker] = processes.workers(**settings)
    return processes.gateway(**settings).client, {"worker": psutil.Process(worker.pid)}


async def _measure(servers: dict[str, Server]) -> None:
    await _cpu_ms(servers, SHORT)  # to warm up
    rounds = [(await _cpu_ms(servers, SHORT), await _cpu_ms(servers, LONG)) for _ in range(ROUNDS)]

    print(f"A worker's CPU at {STREAMS} streams: the median and range of {ROUNDS} rounds, with both APIs at once.\n")
    print(f"{'':18}{'µs for a token':>22}{f'ms for {SHORT} tokens':>20}{f'ms for {LONG} tokens':>20}")
    for name in servers:
        per_token = [(long[name] - short[name]) * 1000 / (LONG - SHORT) for short, long in rounds]
        spread = f"{median(per_token):.1f} ({min(per_token):.1f} to {max(per_token):.1f})"
        short_ms = median(short[name] for short, _ in rounds)
        long_ms = median(long[name] for _, long in rounds)
        print(f"{name:18}{spread:>22}{short_ms:20.1f}{long_ms:20.1f}")


async def _cpu_ms(servers: dict[str, Server], tokens: int) -> dict[str, float]:
    """Side by side, so that whatever else the machine does weighs on both."""
    waves = await asyncio.gather(*(wave(client, STREAMS, worker, tokens) for client, worker in servers.values()))
    assert all(one.correct == STREAMS for one in waves), waves
    return {name: one.cpu_ms["worker"] for name, one in zip(servers, waves, strict=True)}


if __name__ == "__main__":
    main()
