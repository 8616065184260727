"""What is recalled and how it is ranked, on words alone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabmate_llm_worker.memory.ranking import indexed, rank_memories
from tabmate_llm_worker.memory.store import Record
from tabmate_llm_worker.search.index import Index
from tabmate_llm_worker.search.vectors import NO_SPACE
from tabmate_llm_worker.search.words import is_english, terms

FACTS = [
    "My dog is called Rex.",
    "I am allergic to peanuts.",
    "I live in Lisbon.",
    "The staging database runs on port 5433.",
    "My sister's birthday is on 3 May.",
    "I drive a blue Volvo.",
    "We deploy on Thursdays, after the database backup has finished and the release notes are written.",
    "Mi perro se llama Toby.",
    "Ich wohne in der Goethestraße in Köln.",
    "Мою собаку зовут Шарик.",
    "我在上海当老师。",
    "私の猫はタマです。",
    "मेरी बहन दिल्ली में रहती है।",
    "저는 서울에 살아요.",
]


@pytest.fixture
async def memories(start_worker):
    return await start_worker()


@pytest.mark.parametrize(
    ("question", "start"),
    [
        ("What is my dog's name?", "My dog"),
        ("when do we DEPLOY", "We deploy"),
        ("Who drives the Volvos?", "I drive"),
        ("Can you suggest a good fish restaurant for tonight in Lisbon?", "I live"),
        ("¿Cómo se llama mi perro?", "Mi perro"),
        ("goethestrasse koln", "Ich wohne"),
        ("Где моя собака?", "Мою собаку"),
        ("上海的老师", "我在上海"),
        ("猫は？", "私の猫"),
        ("मेरी बहन कहाँ रहती है?", "मेरी बहन"),
        ("서울", "저는"),
    ],
)
async def test_a_question_recalls_the_one_fact_that_it_is_about(memories, question, start):
    await memories.add("ana", FACTS)

    [recalled] = await memories.recall("ana", question)

    assert recalled.text.startswith(start)
    assert [(one.id, one.matches) for one in await memories.search("ana", question, 1)] == [(recalled.id, True)]


@pytest.mark.parametrize(
    "question",
    [
        "What is the capital of Peru?",
        "Hello!",
        "",
        "?!",
        "How does a blue whale sleep?",
        "¿Por qué es lenta la página?",
    ],
)
async def test_nothing_is_recalled_when_nothing_fits_though_a_search_has_no_cut_off(memories, question):
    await memories.add("ana", FACTS)

    assert await memories.recall("ana", question) == []
    assert len(await memories.search("ana", question, 10)) == 10


async def test_a_weak_match_ranks_above_facts_that_merely_lie_beside_a_strong_one(memories):
    await memories.add("ana", FACTS)

    first, second = await memories.search("ana", "staging database port", 2)

    assert (first.text, second.text) == (FACTS[3], FACTS[6])


async def test_in_a_conversation_a_reply_is_found_through_its_question(memories):
    talk = ["Nice weather today.", "It is.", "Where did you spend the holidays?", "In Crete.", "Lovely.", "Bye now."]
    await memories.add("ana", talk)

    assert [memory.text for memory in await memories.search("ana", "holidays", 2)] == talk[2:4]


async def test_a_question_asked_often_does_not_crowd_out_its_answer(memories):
    await memories.remember_exchange("ana", "said", "By the way, the wifi password is tulip.", "Noted, thank you.")
    for n in range(10):
        await memories.remember_exchange("ana", f"asked-{n}", "What is the wifi password?", "I cannot say.")

    assert {memory.id for memory in await memories.recall("ana", "wifi password?")} == {"said", "asked-9"}


async def test_a_fact_stands_in_for_the_exchange_in_which_it_was_said(memories):
    fact = await memories.add("ana", ["Ana keeps bees."], source="job")
    await memories.remember_exchange("ana", "job", "Remember that I keep bees.", "I will.")

    assert await memories.recall("ana", "bees") == fact


async def test_exchanges_that_are_already_in_view_are_skipped(memories):
    await memories.remember_exchange("ana", "old", "My bees have swarmed.", "Oh dear.")
    await memories.remember_exchange("ana", "new", "My bees are back.", "Good.")

    assert [memory.id for memory in await memories.recall("ana", "bees", skip={"new"})] == ["old"]


async def test_what_is_recalled_stays_small_however_much_fits(memories):
    await memories.add("ana", [f"Hive {n} has bees." for n in range(50)])
    await memories.add("ben", [f"Hive {n} has bees. {'Buzz ' * 200}" for n in range(50)])

    assert len(await memories.recall("ana", "bees")) == 5
    assert len(await memories.recall("ben", "bees")) == 2


@pytest.mark.parametrize(
    ("text", "english"),
    [("Where do I live?", True), ("pets", True), ("Wie heißt mein Hund?", False), ("为什么很慢", False)],
)
def test_english_is_told_from_other_languages(text, english):
    assert is_english(text) is english


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 300), st.integers(2, 9)), min_size=1, max_size=4), st.text(max_size=20))
def test_an_index_that_grew_and_shrank_ranks_as_one_built_afresh(steps, noise):
    index, kept, made = Index(NO_SPACE), [], 0
    for added, every in steps:
        new = [Record(str(n), "fact", f"w{n % 7} w{n % 11} {noise[: n % 5]}", at=n) for n in range(made, made + added)]
        made += added
        kept = [record for place, record in enumerate(kept + new, 1) if place % every]
        index = indexed(index, new).only({record.id for record in kept})

    question = terms(f"w3 w10 {noise}")
    afresh = indexed(Index(NO_SPACE), kept)
    assert index.ids == afresh.ids
    assert list(rank_memories(index, question, None).scores) == list(rank_memories(afresh, question, None).scores)
