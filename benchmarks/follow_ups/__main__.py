"""How well questions about a finding are recognised: `python -m benchmarks.follow_ups [tuning] [held_out]`."""

import asyncio
import sys
import time
import tomllib
from collections.abc import Sequence
from pathlib import Path

from tabmate.runtime.logs import configure_logging
from tabmate.runtime.settings import Settings
from tabmate.runtime.tasks import running
from tabmate_llm_worker.policy.intents import Intents
from tabmate_llm_worker.search.embeddings import open_embeddings


async def score(intents: Intents, name: str) -> None:
    labelled = tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))
    started = time.process_time()
    results = [(text, label, await intents.of(text) or "other") for label, texts in labelled.items() for text in texts]
    each_ms = 1000 * (time.process_time() - started) / len(results)
    asked = [(label, taken) for _, label, taken in results if label != "other"]
    others = [taken for _, label, taken in results if label == "other"]
    print(
        f"  {name}: of {len(asked)} questions about a finding, {sum(taken != 'other' for _, taken in asked)} are "
        f"recognised, {sum(label == taken for label, taken in asked)} with the right intent. Of {len(others)} other "
        f"messages, {sum(taken != 'other' for taken in others)} are taken for one. {each_ms:.1f} ms of CPU each."
    )
    for text, label, taken in results:
        if label != taken:
            print(f"    {label} taken for {taken}: {text}")


async def main(names: Sequence[str]) -> None:
    for title, source in {"By meaning": "local", "With no embedder": "none"}.items():
        async with open_embeddings(Settings(embeddings=source)) as embeddings:
            intents = Intents(embeddings)
            async with running(intents.learn()):
                await intents.settled.wait()
                if embeddings.enabled and not embeddings.loaded.is_set():
                    sys.exit("The embedder did not load.")
                print(title)
                for name in names:
                    await score(intents, name)


if __name__ == "__main__":
    configure_logging("benchmark", "warning")
    asyncio.run(main(sys.argv[1:] or ["tuning", "held_out"]))
