"""Whether the processes grow: their resident memory over 10,000 answers, with long-term memory off."""

import asyncio

import psutil
import uvloop

from benchmarks.rig import rig
from benchmarks.waves import Parts, resident_mb
from tests.support.client import Client
from tests.support.provider import answer, marker

ANSWERS, AT_ONCE, TURNS = 10_000, 50, 10


def main() -> None:
    with rig() as processes:
        (worker,), gateway = processes.workers(), processes.gateway()
        named = {"gateway": gateway, "worker": worker, "Redis": processes.redis}
        uvloop.run(_soak(gateway.client, {name: psutil.Process(process.pid) for name, process in named.items()}))


async def _soak(client: Client, parts: Parts) -> None:
    async def converse() -> None:
        session = await client.session()
        for turn in range(TURNS):
            got = await client.ask(session, marker(turn, tokens=50))
            assert got.text == answer(turn, 50), got

    print(f"Resident MB over {ANSWERS:,} answers, {AT_ONCE} at a time, {TURNS} in each session:")
    step = ANSWERS // 4
    for done in range(0, ANSWERS + 1, step):
        for _ in range(step // (TURNS * AT_ONCE) if done else 0):
            await asyncio.gather(*(converse() for _ in range(AT_ONCE)))
        sizes = ", ".join(f"{part} {size:.1f}" for part, size in resident_mb(parts).items())
        print(f"{done:8,}  {sizes}", flush=True)


if __name__ == "__main__":
    main()
