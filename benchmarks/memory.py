"""How well and how fast memory recalls: `python -m benchmarks.memory [--locomo FILE]`.

Quality is Recall@10 on LoCoMo (Maharana et al., ACL 2024; CC BY-NC 4.0, so it is not part of this project), through
the ranking behind `GET /memories?q=`. FILE is a list of conversations, each with `turns` of `{id, text}` and
`questions` of `{question, evidence}`. EMBEDDINGS and MEMORY_DATABASE_URL count as they do for a worker.
"""

import argparse
import asyncio
import json
import random
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import mean, quantiles
from typing import Any

from redis.asyncio import Redis

from benchmarks.rig import rig
from tabmate.jobs.memories import MAX_BATCH
from tabmate.runtime.connection import connect
from tabmate.runtime.logs import configure_logging
from tabmate.runtime.settings import Settings, load_settings
from tabmate.stores.keys import Keys
from tabmate_llm_worker.memory import Memories, open_memories
from tabmate_llm_worker.search.embeddings import open_embeddings

SAMPLE = Path(__file__).parents[2] / "shared/samples/memory/locomo-five.json"
MEMORIES, ROUNDS = 10_000, 200

PEOPLE = ["I", "My sister", "Our tester", "The designer", "My neighbour", "The new manager", "A customer", "My son"]
DEEDS = ["ordered", "repaired", "reviewed", "lost", "painted", "deployed", "measured", "sold", "borrowed", "cancelled"]
THINGS = ["the checkout page", "a red bicycle", "the billing service", "an old piano", "the search index", "a tent"]
PLACES = ["in Lisbon", "at the office", "on staging", "by the lake", "before the release", "during the holidays"]
REASONS = ["because it was slow", "as a birthday present", "after a long meeting", "to save money", "by mistake"]


async def quality(memories: Memories, conversations: list[Any]) -> None:
    shares: list[list[float]] = []
    for conversation in conversations:
        user, turns = uuid.uuid4().hex, conversation["turns"]
        stored = await store(memories, user, [turn["text"] for turn in turns])
        turn_of = {id: turn["id"] for id, turn in zip(stored, turns, strict=True)}
        shares.append([])
        for question in conversation["questions"]:
            found = {turn_of[memory.id] for memory in await memories.search(user, question["question"], 10)}
            evidence = set(question["evidence"])
            shares[-1].append(len(found & evidence) / len(evidence))
        await memories.forget_all(user)
    everything = [share for conversation in shares for share in conversation]
    print(f"Recall@10 over {len(everything)} questions: {mean(everything):.3f} (target: at least 0.70)")
    print("  by conversation:", ", ".join(f"{mean(conversation):.3f}" for conversation in shares))


async def speed(writer: Memories, reader: Memories) -> None:
    user, pick = uuid.uuid4().hex, random.Random(0).choice

    def fact() -> str:
        return (
            f"{pick(PEOPLE)} {pick(DEEDS)} {pick(THINGS)} {pick(PLACES)} {pick(REASONS)}, ticket {pick(range(9999))}."
        )

    async def recall() -> float:
        started = time.perf_counter()
        await reader.recall(user, f"Who {pick(DEEDS)} {pick(THINGS)} {pick(PLACES)}, and why?")
        return time.perf_counter() - started

    started = time.perf_counter()
    await store(writer, user, [fact() for _ in range(MEMORIES)])
    print(f"Storing and embedding {MEMORIES:,} memories: {time.perf_counter() - started:.1f} s")

    async with watching_the_loop() as lags:
        cold = await recall()
    print(f"First recall in another worker: {cold * 1000:.0f} ms; the event loop was late by {spread(lags)}")

    async with watching_the_loop() as lags:
        warm = [await recall() for _ in range(ROUNDS)]
    print(f"Warm recall: {spread(warm)} (target: p95 at most 25 ms); the event loop was late by {spread(lags)}")

    after_write = []
    async with watching_the_loop() as lags:
        for _ in range(ROUNDS):
            await writer.remember_exchange(user, uuid.uuid4().hex, fact(), " ".join(fact() for _ in range(5)))
            after_write.append(await recall())
            await writer.search(user, "", 1)  # waits for the exchange's vector, as the time between questions would
    print(f"Right after another worker's write: {spread(after_write)}; the event loop was late by {spread(lags)}")
    await writer.forget_all(user)


async def store(memories: Memories, user: str, texts: list[str]) -> list[str]:
    batches = [texts[start : start + MAX_BATCH] for start in range(0, len(texts), MAX_BATCH)]
    return [memory.id for batch in batches for memory in await memories.add(user, batch)]


def spread(seconds: list[float]) -> str:
    cuts = quantiles([second * 1000 for second in seconds * 2], n=20)
    return f"p50 {cuts[9]:.1f}, p95 {cuts[18]:.1f}, at most {max(seconds) * 1000:.1f} ms"


@asynccontextmanager
async def watching_the_loop() -> AsyncIterator[list[float]]:
    """How late a timer fires, which is what other streams in the same worker would feel."""
    lags: list[float] = []

    async def watch() -> None:
        while True:
            due = time.perf_counter() + 0.005
            await asyncio.sleep(0.005)
            lags.append(time.perf_counter() - due)

    watcher = asyncio.create_task(watch())
    yield lags
    watcher.cancel()


@asynccontextmanager
async def memory_of_a_worker(redis: Redis) -> AsyncIterator[Memories]:
    settings = load_settings()
    async with (
        open_embeddings(settings) as embeddings,
        open_memories(settings, redis, Keys("benchmark"), embeddings) as memories,
    ):
        yield memories


async def measure(redis_url: str, conversations: list[Any], only: str | None) -> None:
    async with connect(Settings(redis_url=redis_url)) as redis, memory_of_a_worker(redis) as memories:
        if conversations and only != "speed":
            await quality(memories, conversations)
        if only != "quality":
            async with memory_of_a_worker(redis) as other:
                await speed(memories, other)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, default=SAMPLE, metavar="FILE")
    parser.add_argument("--only", choices=["quality", "speed"])
    arguments = parser.parse_args()
    configure_logging("benchmark", "warning")
    conversations = json.loads(arguments.locomo.read_bytes()) if arguments.locomo.exists() else []
    if not conversations:
        print(f"Recall@10 is not measured, as {arguments.locomo} is absent. Name the file with --locomo.")
    with rig() as processes:
        asyncio.run(measure(processes.settings["redis_url"], conversations, arguments.only))


if __name__ == "__main__":
    main()
