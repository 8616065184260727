"""What open sidebars cost while nothing happens."""

import asyncio
import gc
import resource
import time
from statistics import median
from urllib.parse import urlsplit

import psutil
import uvloop

from benchmarks.rig import rig
from benchmarks.table import Row, pythons, record
from benchmarks.waves import Parts, cpu_seconds, p99
from tests.support.client import Client

SESSIONS, POLL_SECONDS, POLLS = 2000, 2, 6
MOST_OF_A_CORE, SET_AGAINST = 0.2, 0.74


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (4 * SESSIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    gc.freeze()
    print(f"{SESSIONS:,} idle sessions poll every {POLL_SECONDS} s, each on a connection of its own as a browser does.")
    shares = {name: _measure(name, python) for name, python in pythons().items()}
    measure = f"The gateway's share of a core, for {SESSIONS:,} idle sidebars"
    record(Row(measure, **shares, at_most=MOST_OF_A_CORE, set_against=SET_AGAINST, form="{:.0%}"))


def _measure(name: str, python: str) -> float:
    print(f"\n{name}")
    with rig(python) as processes:
        gateway = processes.gateway()
        parts = {"gateway": psutil.Process(gateway.pid), "Redis": psutil.Process(processes.redis.pid)}
        return uvloop.run(_polling(gateway.client, parts))["gateway"]


async def _polling(client: Client, parts: Parts) -> dict[str, float]:
    """Each part's CPU time over the time in which the polls were due, so one that falls behind gains nothing by it."""
    sessions = [await client.session() for _ in range(SESSIONS)]
    address, waits, refusals = urlsplit(client.url), [], []

    async def poll(session: str, first: float) -> None:
        head = f"POST /sessions/{session}/interactions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n"
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        for due in (first + POLL_SECONDS * turn for turn in range(POLLS)):
            await asyncio.sleep(due - time.monotonic())
            writer.write(head.encode())
            reply = await reader.readuntil(b"}")
            (waits if reply.endswith(b'{"summary":""}') else refusals).append((time.monotonic() - due) * 1000)
        writer.close()

    began = time.monotonic() + 2
    polling = asyncio.gather(*(poll(id, began + POLL_SECONDS * n / SESSIONS) for n, id in enumerate(sessions)))
    await asyncio.sleep(began - time.monotonic())
    before = cpu_seconds(parts)
    await polling
    shares = {name: (now - before[name]) / (POLLS * POLL_SECONDS) for name, now in cpu_seconds(parts).items()}
    print(f"Of one core: {', '.join(f'{name} {share:.0%}' for name, share in shares.items())}.")
    print(f"A poll is answered {median(waits):.0f} ms after it is due, and {p99(waits):.0f} ms at p99.", flush=True)
    if refusals:
        print(f"{len(refusals):,} POLLS WERE REFUSED")
    return shares


if __name__ == "__main__":
    main()
