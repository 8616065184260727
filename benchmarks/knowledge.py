"""How well and how fast the team's documents are searched: `python -m benchmarks.knowledge [--manual FOLDER]`.

FOLDER is `docs/` of uv (github.com/astral-sh/uv, commit 26a9dd4), which is not part of this project. The questions in
`knowledge_questions.jsonl` are model-labelled with the pages that answer them, or with none. Those on odd lines were
used to choose when a passage fits, and those on even lines were held out. EMBEDDINGS counts as it does for a worker.
"""

import argparse
import asyncio
import json
import random
import tempfile
import time
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from redis.asyncio import Redis

from benchmarks.memory import spread, watching_the_loop
from benchmarks.rig import rig
from tabmate.runtime.connection import connect
from tabmate.runtime.logs import configure_logging
from tabmate.runtime.settings import Settings, load_settings
from tabmate.stores.keys import Keys
from tabmate_llm_worker.knowledge.library import Knowledge, open_knowledge
from tabmate_llm_worker.knowledge.passages import Skipped, read_folder
from tabmate_llm_worker.knowledge.ranking import text_to_embed
from tabmate_llm_worker.knowledge.store import KnowledgeStore, vector_name
from tabmate_llm_worker.search.embeddings import Embeddings, open_embeddings

QUESTIONS = Path(__file__).with_name("knowledge_questions.jsonl")
KEYS = Keys("benchmark")
FILES, PASSAGES_IN_A_FILE, WORDS_IN_A_PASSAGE, VOCABULARY = 1_000, 20, 110, 30_000
ROUNDS = 300


async def quality(manual: Path, redis: Redis, embeddings: Embeddings) -> None:
    questions = [json.loads(line) for line in QUESTIONS.read_text("utf-8").splitlines()]
    started = time.perf_counter()
    async with open_knowledge(manual, redis, KEYS, embeddings) as knowledge:
        await (knowledge.embedded if embeddings.enabled else knowledge.read).wait()
        print(f"Reading and embedding the manual: {time.perf_counter() - started:.1f} s")
        for name, some in {"all": questions, "odd lines": questions[::2], "held out": questions[1::2]}.items():
            print(f"{name:>10}: {await _scored(knowledge, some)}")


async def _scored(knowledge: Knowledge, questions: Sequence[Any]) -> str:
    covered = [one for one in questions if one["pages"]]
    others = [one for one in questions if not one["pages"]]

    async def is_right(question: Any, *, only_fitting: bool) -> bool:
        found = await knowledge.search(question["question"], only_fitting=only_fitting)
        return any(passage.file in question["pages"] for passage in found)

    ranked = sum([await is_right(one, only_fitting=False) for one in covered])
    given = sum([await is_right(one, only_fitting=True) for one in covered])
    silent = sum([not await knowledge.search(one["question"]) for one in others])
    return (
        f"the right page is in the first five passages for {ranked} of {len(covered)} ({ranked / len(covered):.2f}), "
        f"and also fits for {given}; nothing fits {silent} of {len(others)} questions on other subjects"
    )


async def speed(folder: Path, redis: Redis, embeddings: Embeddings) -> None:
    generator = random.Random(0)
    words = ["".join(generator.choices("abcdefghilmnoprstu", k=generator.randint(3, 9))) for _ in range(VOCABULARY)]
    zipf = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def some(count: int) -> str:
        return " ".join(generator.choices(words, cum_weights=zipf, k=count))

    for number in range(FILES):
        sections = (f"## {some(3)}\n\n{some(WORDS_IN_A_PASSAGE)}\n\n" for _ in range(PASSAGES_IN_A_FILE))
        (folder / f"{number}.md").write_text(f"# {some(3)}\n\n{''.join(sections)}")
    if embeddings.enabled:
        await _store_random_vectors(folder, redis, embeddings)

    started = time.perf_counter()
    resident_before = psutil.Process().memory_info().rss
    async with open_knowledge(folder, redis, KEYS, embeddings) as knowledge:
        async with watching_the_loop() as lags:
            await (knowledge.embedded if embeddings.enabled else knowledge.read).wait()
        took = time.perf_counter() - started
        print(f"Loading {FILES * PASSAGES_IN_A_FILE:,} passages: {took:.1f} s; the loop was late by {spread(lags)}")
        resident = psutil.Process().memory_info().rss - resident_before
        stored = (await redis.info("memory"))["used_memory"]
        print(f"  they take {resident / 2**20:.0f} MB in the worker, and Redis holds {stored / 2**20:.0f} MB")

        times, cpu_times = [], []
        async with watching_the_loop() as lags:
            for _ in range(ROUNDS):
                question = f"How do I {some(4)} when the {some(4)}?"
                started, cpu_before = time.perf_counter(), time.process_time()
                await knowledge.search(question)
                cpu_times.append(time.process_time() - cpu_before)
                times.append(time.perf_counter() - started)
        print(f"A search, with its embedding: {spread(times)} (target: p95 at most 25 ms)")
        print(f"  its CPU time: {spread(cpu_times)}; the event loop was late by {spread(lags)}")


async def _store_random_vectors(folder: Path, redis: Redis, embeddings: Embeddings) -> None:
    """Real ones would take ten minutes to make, and a search takes as long whatever their values."""
    await embeddings.loaded.wait()
    space, generator = embeddings.space, np.random.default_rng(0)
    for passages in read_folder(folder):
        assert not isinstance(passages, Skipped)
        names = [vector_name(space, text_to_embed(passage)) for passage in passages]
        vectors = {name: space.pack(generator.standard_normal(space.dimensions, np.float32)) for name in names}
        await KnowledgeStore(redis, KEYS).save_vectors(vectors)


async def measure(redis_url: str, manual: Path | None, only: str | None) -> None:
    async with connect(Settings(redis_url=redis_url)) as redis, open_embeddings(load_settings()) as embeddings:
        await embeddings.tried.wait()
        if embeddings.enabled and not embeddings.loaded.is_set():
            raise SystemExit("The embedder did not load. Set EMBEDDINGS=none to measure by words alone.")
        if manual and only != "speed":
            await quality(manual, redis, embeddings)
        if only != "quality":
            with tempfile.TemporaryDirectory() as folder:
                await speed(Path(folder), redis, embeddings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manual", type=Path, metavar="FOLDER")
    parser.add_argument("--only", choices=["quality", "speed"])
    arguments = parser.parse_args()
    configure_logging("benchmark", "warning")
    if not arguments.manual:
        print("How often the right page is found is not measured. Name uv's docs folder with --manual.")
    with rig() as processes:
        asyncio.run(measure(processes.settings["redis_url"], arguments.manual, arguments.only))


if __name__ == "__main__":
    main()
