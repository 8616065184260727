"""Embedding the documents: once, for all workers, and with words serving meanwhile."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from tabmate.runtime.settings import Settings
from tabmate_llm_worker.knowledge.library import open_knowledge
from tabmate_llm_worker.search.embeddings import open_embeddings
from tests.support.embeddings_api import serve_embeddings


@pytest.fixture
async def api():
    async with serve_embeddings() as state:
        yield state


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "knowledge"
    folder.mkdir()
    (folder / "office.md").write_text("# Dogs\n\nRex may come in on Fridays.\n\n# Parking\n\nThe Volvo has bay 4.\n")
    (folder / "notes.md").write_text("".join(f"# Note {n}\n\nNumber {n}.\n\n" for n in range(70)))
    return folder


@pytest.fixture
def worker(folder, redis, keys, api):
    @asynccontextmanager
    async def start(**settings):
        async with (
            open_embeddings(Settings(**api.settings | settings)) as embeddings,
            open_knowledge(folder, redis, keys, embeddings) as knowledge,
        ):
            yield knowledge

    return start


def embedded_passages(api):
    return [text for text in api.seen if "\n" in text]


async def headings(knowledge, question):
    return [passage.heading for passage in await knowledge.search(question)]


async def test_workers_that_start_together_embed_each_passage_once(worker, api, redis, keys):
    async with worker() as first, worker() as second:
        await asyncio.gather(first.embedded.wait(), second.embedded.wait())

        assert await headings(first, "Any pets?") == await headings(second, "Any pets?") == ["Dogs"]
    assert list(Counter(embedded_passages(api)).values()) == [1] * 72
    assert min([await redis.ttl(key) for key in await redis.keys(keys.knowledge("*"))]) > 0


async def test_after_an_edit_only_that_passage_is_embedded_again_and_its_link_still_works(worker, api, folder):
    async with worker() as before:
        await before.embedded.wait()
        [parking] = await before.search("Where is the car?")
    (folder / "office.md").write_text((folder / "office.md").read_text().replace("bay 4", "bay 9"))
    api.seen.clear()

    async with worker() as after:
        await after.embedded.wait()

        assert embedded_passages(api) == ["Parking\nThe Volvo has bay 9."]
        assert (await after.passage(parking.id)).text == "The Volvo has bay 9."


async def test_while_the_embedder_fails_words_serve_and_afterwards_meaning_catches_up(worker, api):
    api.up = False
    async with worker() as knowledge:
        assert await headings(knowledge, "When may Rex come in?") == ["Dogs"]
        assert await headings(knowledge, "Any pets?") == []

        api.up = True
        await knowledge.embedded.wait()

        assert await headings(knowledge, "Any pets?") == ["Dogs"]


@pytest.mark.model
async def test_the_local_model_finds_a_reworded_question_and_stays_silent_on_other_subjects(worker, folder):
    (folder / "notes.md").write_text(
        "# Escalation\n\nIf nobody acknowledges a page in 15 minutes, phone the duty manager.\n\n"
        "# Reembolsos\n\nUn reembolso de más de 500 euros necesita una segunda firma.\n"
    )
    async with worker(embeddings="local") as knowledge:
        await knowledge.embedded.wait()

        assert await headings(knowledge, "Nobody answers the pager, what now?") == ["Escalation"]
        assert await headings(knowledge, "¿Qué necesita un reembolso de 600 euros?") == ["Reembolsos"]
        for other in ["Hello!", "How do I center a div?", "¿Por qué es lenta esta página?"]:
            assert await headings(knowledge, other) == [], other
