"""A fact that is forgotten does not live on in the exchanges around it."""

import pytest

from tabmate_llm_worker.memory.pending import PendingExchange


async def left(memories):
    return {memory.id for memory in await memories.page("ana", 100)}


async def test_a_fact_takes_with_it_the_exchanges_that_said_or_repeated_it(memories, other_worker):
    [fact] = await memories.add("ana", ["The user's dog is called Rex."], source="said")
    await memories.remember_exchange("ana", "said", "Meet the newest member of our family!", "How lovely.")
    await memories.remember_exchange("ana", "repeated", "What is my dog's name?", "It is Rex.")
    await memories.remember_exchange("ana", "other", "How often should a dog be fed?", "Twice a day.")
    [sibling] = await memories.add("ana", ["The user's dog Rex is afraid of thunder."])
    assert len(await other_worker.search("ana", "Rex", 10)) == 5

    await memories.forget("ana", fact.id)

    assert await left(memories) == {"other", sibling.id}
    assert {memory.id for memory in await other_worker.search("ana", "Rex", 10)} == {"other", sibling.id}


async def test_facts_that_were_stored_together_are_forgotten_apart(memories):
    bees, goats = await memories.add("ana", ["I keep bees.", "I keep goats."], source="job")

    await memories.forget("ana", bees.id)

    assert await left(memories) == {goats.id}


async def test_an_exchange_goes_alone_when_nothing_came_from_it(memories):
    await memories.remember_exchange("ana", "one", "I keep bees.", "Good.")
    await memories.remember_exchange("ana", "two", "I keep bees.", "So you said.")

    assert await memories.forget("ana", "one") == []

    assert await left(memories) == {"two"}


async def test_an_exchange_takes_the_facts_that_were_stored_from_it(memories):
    [fact] = await memories.add("ana", ["The user's dog is Rex."], source="said")
    await memories.remember_exchange("ana", "said", "Meet our newest family member!", "How lovely.")
    await memories.remember_exchange("ana", "asked", "Who barks?", "He does.", PendingExchange(given=[fact.id]))

    assert [memory.id for memory in await memories.forget("ana", "said")] == [fact.id, "asked"]


async def test_a_fact_from_a_deleted_answer_stays_unless_it_holds_what_is_forgotten(memories):
    [dog] = await memories.add("ana", ["My dog is called Rex."])
    own, _ = await memories.add("ana", ["The user has a cat.", "Rex chases the cat."], source="said")
    await memories.remember_exchange("ana", "said", "He chases my cat.", "Oh dear.", PendingExchange(given=[dog.id]))

    await memories.forget("ana", dog.id)

    assert await left(memories) == {own.id}


async def test_an_exchange_that_was_kept_out_stays_out_when_another_worker_ends_it(memories, other_worker):
    await memories.keep_out("ana", "job")

    await other_worker.remember_exchange("ana", "job", "Forget that my dog is called Rex.", "Done.")

    assert await left(memories) == set()


@pytest.mark.parametrize(
    ("description", "found"),
    [
        ("my dog's name", "My dog is called Rex."),
        ("my name", "My name is Ana."),
        ("where the user lives", "I live in Paris."),
        ("favourite colour", "My favourite colour is teal."),
        ("my cat's name", None),
        ("favourite food", None),
        ("everything", None),
        ("", None),
    ],
)
async def test_a_description_stands_for_a_memory_only_when_that_is_clear(start_worker, description, found):
    memories = await start_worker()
    await memories.add(
        "ana", ["My dog is called Rex.", "My name is Ana.", "I live in Paris.", "My favourite colour is teal."]
    )
    await memories.remember_exchange("ana", "job", "What is my dog's name?", "Your dog is Rex, a good dog.")

    memory = await memories.find("ana", description)

    assert (memory and memory.text) == found
