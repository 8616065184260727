"""Recall by meaning: through a scripted embeddings API, and with the real local model."""

import asyncio
import subprocess
import sys

import pytest
from prometheus_client import REGISTRY

from tabmate_llm_worker.memory.pending import PendingExchange
from tabmate_llm_worker.search.batching import MAX_WAITING
from tests.support.embeddings_api import serve_embeddings
from tests.support.waiting import eventually


@pytest.fixture
async def api():
    async with serve_embeddings() as state:
        yield state


async def test_a_memory_is_found_by_meaning_as_soon_as_it_is_stored(start_worker, database_url, api):
    memories = await start_worker(memory_database_url=database_url, **api.settings)
    dog, _ = await memories.add("ana", ["My dog is Rex.", "I drive a Volvo."])

    assert await memories.recall("ana", "Any pets?") == [dog]
    assert await memories.recall("ana", "What is the capital of Peru?") == []


async def test_a_memory_is_embedded_once_for_all_workers(start_worker, database_url, api):
    first, second = [await start_worker(memory_database_url=database_url, **api.settings) for _ in range(2)]
    dog, _ = await first.add("ana", ["My dog is Rex.", "I drive a Volvo."])

    assert [memory.id for memory in await second.search("ana", "Any pets?", 1)] == [dog.id]
    assert api.seen.count(dog.text) == 1


async def test_an_answer_costs_one_embedding_and_its_exchange_is_found_by_meaning(start_worker, database_url, api):
    memories, pending = await start_worker(memory_database_url=database_url, **api.settings), PendingExchange()
    await memories.add("ana", ["I drive a Volvo."])
    api.seen.clear()

    await memories.recall("ana", "My dog is Rex.", pending=pending)
    await memories.remember_exchange("ana", "job", "My dog is Rex.", "Hello, Rex.", pending)

    assert [memory.id for memory in await memories.search("ana", "Any pets?", 1)] == ["job"]
    assert api.seen == ["My dog is Rex.", "Any pets?"]


async def test_an_exchange_that_was_left_without_its_vector_is_recalled_by_the_very_next_question(start_worker, api):
    never_embeds, other = await start_worker(), await start_worker(**api.settings)
    await other.add("bob", ["This waits for the embedder to load."])

    await never_embeds.remember_exchange("ana", "job", "My dog is Rex.", "Hello, Rex.")

    assert [memory.id for memory in await other.recall("ana", "Any pets?")] == ["job"]


@pytest.mark.parametrize("before", [{"embeddings": "none"}, {"embeddings_model": "large"}])
async def test_changing_the_embedder_loses_nothing(start_worker, database_url, api, before):
    old = await start_worker(memory_database_url=database_url, **{**api.settings, **before})
    dog, *_ = await old.add("ana", ["My dog is Rex.", *(f"Volvo number {n}" for n in range(70))])

    new = await start_worker(memory_database_url=database_url, **api.settings)

    assert await new.recall("ana", "Rex") == [dog]
    assert await eventually(lambda: new.recall("ana", "Any pets?")) == [dog]


@pytest.mark.parametrize("up_at_first", [True, False])
async def test_while_the_embedder_fails_words_serve_and_afterwards_meaning_catches_up(start_worker, api, up_at_first):
    api.up = up_at_first
    memories = await start_worker(**api.settings)
    await memories.add("ana", ["I drive a Volvo."])
    api.up = False

    await memories.remember_exchange("ana", "job", "My dog is Rex.", "Hello, Rex.")
    [dog] = await memories.recall("ana", "Who is Rex?")

    api.up = True
    assert await eventually(lambda: memories.recall("ana", "Any pets?")) == [dog]


async def test_under_a_backlog_recall_goes_by_words_and_is_counted(start_worker, api):
    def counted(outcome):
        return REGISTRY.get_sample_value("tabmate_recalls_total", {"outcome": outcome}) or 0

    memories = await start_worker(**api.settings)
    dog, car = await memories.add("ana", ["My dog is Rex.", "I drive a Volvo."])
    before = {outcome: counted(outcome) for outcome in ("complete", "words", "missed")}
    api.open.clear()
    api.calls = 0

    recalls = [asyncio.create_task(memories.recall("ana", ["Rex", "Volvo"][n % 2])) for n in range(2 * MAX_WAITING)]
    await asyncio.wait(recalls, return_when=asyncio.FIRST_COMPLETED)
    api.open.set()

    assert await asyncio.gather(*recalls) == [[dog], [car]] * MAX_WAITING
    complete, words, missed = (counted(outcome) - count for outcome, count in before.items())
    assert (complete + words, missed) == (len(recalls), 0)
    assert words > 0
    assert api.calls < len(recalls) / 2, "questions that wait together share a call"


def test_importing_memory_loads_no_engine_or_driver():
    check = "import sys, tabmate_llm_worker.memory; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", check], check=True, capture_output=True, text=True).stdout.split()

    assert not {"onnxruntime", "tokenizers", "asyncpg", "huggingface_hub"} & set(loaded)


ABOUT = {
    "What pet do I have?": "My dog is called Rex.",
    "Which foods should I avoid?": "I am allergic to peanuts.",
    "What is my job?": "I work as a nurse.",
    "what car do I own": "I drive a blue Volvo.",
    "When should I buy a present for my sibling?": "My sister's birthday is on 3 May.",
    "¿Cómo se llama mi gato?": "Mi gato se llama Toby.",
    "我的狗叫什么名字？": "我的狗叫旺财。",
}
UNRELATED = [
    "What is the capital of Peru?",
    "Why was this request slow?",
    "How do I sort a list in Python?",
    "Write a haiku about rain",
    "¿Por qué es lenta esta página?",
    "这个页面为什么很慢？",
]


@pytest.mark.model
async def test_the_local_model_recalls_by_meaning_and_stays_silent_on_other_subjects(start_worker):
    memories = await start_worker(embeddings="local")
    await memories.add("ana", list(ABOUT.values()))
    await memories.remember_exchange("ana", "job", "Hello!", "Hello! How can I help you today?")

    for question, fact in ABOUT.items():
        assert [memory.text for memory in await memories.search("ana", question, 1)] == [fact]
        assert [memory.text for memory in await memories.recall("ana", question)][:1] == [fact]
    for question in UNRELATED:
        assert await memories.recall("ana", question) == [], question
    for nonsense in ["xqzvwk", "asdfghjkl", "zzzz qqqq", "flibbertigibbet", "qwerty123"]:
        assert not any(memory.matches for memory in await memories.search("ana", nonsense, 10)), nonsense


@pytest.mark.model
async def test_with_the_local_model_a_reworded_echo_is_forgotten_too(start_worker):
    memories = await start_worker(embeddings="local")
    await memories.remember_exchange("ana", "echo", "What can I not eat?", "You have a peanut allergy.")
    await memories.remember_exchange("ana", "other", "Who drew the Peanuts comic?", "Charles Schulz.")
    [fact] = await memories.add("ana", ["I am allergic to peanuts."])

    await memories.forget("ana", fact.id)

    assert [memory.id for memory in await memories.page("ana", 10)] == ["other"]
