"""A wave of paced answers, and what it cost the processes that served it."""

import asyncio
import math
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import psutil

from tests.support.client import Answer, Client
from tests.support.provider import answer, marker

TOKENS, RATE, FIRST_TOKEN_SECONDS, ARRIVAL_SECONDS = 200, 50, 0.2, 2
MOST_LATE_MS, MOST_STRETCH = 250, 1.1

Parts = Mapping[str, psutil.Process]


@dataclass(frozen=True)
class Wave:
    streams: int
    correct: int
    late_ms: float
    """At p99: the time to first text, less the provider's own."""
    stretch: float
    """At p99: the time from first to last text, over the ideal."""
    cpu_ms: Mapping[str, float]
    """For each answer, by process."""
    peak_mb: Mapping[str, float]
    recalled_by_words: int = 0
    recalls_missed: int = 0

    @property
    def held(self) -> bool:
        in_time = self.late_ms <= MOST_LATE_MS and self.stretch <= MOST_STRETCH
        recalled = not (self.recalled_by_words or self.recalls_missed)
        return self.correct == self.streams and in_time and recalled


async def wave(client: Client, streams: int, processes: Parts, tokens: int = TOKENS) -> Wave:
    """Each answer has a new session. Arrivals keep to their schedule, however slow the server is."""
    ids = [uuid.uuid4().hex[:8] for _ in range(streams)]
    sessions = [await client.session() for _ in ids]
    cpu_before, peak, began = cpu_seconds(processes), resident_mb(processes), time.monotonic()

    async def ask(n: int) -> Answer:
        await asyncio.sleep(began + ARRIVAL_SECONDS * n / streams - time.monotonic())
        script = marker(ids[n], tokens=tokens, rate=RATE, ttft=FIRST_TOKEN_SECONDS)
        return await client.ask(sessions[n], f"Tell me about this page. {script}")

    asking = asyncio.gather(*map(ask, range(streams)))
    while not asking.done():
        await asyncio.wait([asking], timeout=0.25)
        peak = {name: max(peak[name], now) for name, now in resident_mb(processes).items()}
    await asyncio.sleep(0.2)  # to count what a server does just after it has closed a stream
    cpu_ms = {name: (now - cpu_before[name]) * 1000 / streams for name, now in cpu_seconds(processes).items()}

    right = [got for got, id in zip(asking.result(), ids, strict=True) if got.text == answer(id, tokens)]
    late = [(got.first_text - FIRST_TOKEN_SECONDS) * 1000 for got in right]
    stretch = [(got.last_text - got.first_text) * RATE / (tokens - 1) for got in right]
    return Wave(streams, sum(not got.failure for got in right), p99(late), p99(stretch), cpu_ms, peak)


def cpu_seconds(processes: Parts) -> dict[str, float]:
    """With that of children that have ended, such as Redis's rewrites of its file."""
    return {name: sum(process.cpu_times()[:4]) for name, process in processes.items()}


def resident_mb(processes: Parts) -> dict[str, float]:
    return {name: process.memory_info().rss / 2**20 for name, process in processes.items()}


def p99(values: Sequence[float]) -> float:
    return sorted(values)[math.ceil(0.99 * len(values)) - 1] if values else math.inf
