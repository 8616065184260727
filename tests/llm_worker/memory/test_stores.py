"""What memory promises, on Redis and on Postgres alike."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from tabmate.errors import NotFound, TooLarge
from tabmate_llm_worker.memory.store import Bounds
from tests.support.waiting import eventually


def texts(memories):
    return [memory.text for memory in memories]


def ids(memories):
    return [memory.id for memory in memories]


async def test_one_user_can_neither_see_nor_delete_anothers_memories(memories):
    [secret] = await memories.add("ana", ["The safe's code is 4711."])

    assert await memories.recall("ben", "What is the safe's code?") == []
    assert await memories.search("ben", "safe", 10) == []
    assert await memories.page("ben", 10) == []
    with pytest.raises(NotFound):
        await memories.forget("ben", secret.id)
    await memories.forget_all("ben")
    assert await memories.page("ana", 10) == [secret]


async def test_two_copilots_on_one_store_keep_their_memories_apart(memories, start_worker, keys, database_url):
    await memories.add("ana", ["I keep bees."])
    other = await start_worker(agent=f"{keys.prefix}-other", memory_database_url=database_url)

    assert await other.search("ana", "bees", 10) == []


async def test_an_exchange_is_recalled_by_another_worker_with_its_date(memories, other_worker):
    await memories.remember_exchange("ana", "job-1", "Our staging database runs on port 5433.", "Noted.")

    [memory] = await other_worker.recall("ana", "Which port does the staging database use?")

    assert (memory.id, memory.kind) == ("job-1", "exchange")
    assert memory.text == "User: Our staging database runs on port 5433.\nAssistant: Noted."
    assert abs(datetime.now(UTC) - memory.created_at) < timedelta(minutes=5)


async def test_a_job_that_runs_again_stores_nothing_twice(memories):
    first = await memories.add("ana", ["Twice.", "Twice."], source="job-1")
    await memories.remember_exchange("ana", "job-2", "Ping?", "Pong.")

    assert await memories.add("ana", ["Twice.", "Twice."], source="job-1") == first
    await memories.remember_exchange("ana", "job-2", "Ping?", "Pong!")

    assert texts(await memories.page("ana", 10)) == ["User: Ping?\nAssistant: Pong.", "Twice.", "Twice."]


async def test_a_thousand_facts_keep_their_order_through_the_pages(memories):
    stored = await memories.add("ana", [f"Note {n}" for n in range(1000)])

    seen = []
    while page := await memories.page("ana", 300, seen[-1].created_at if seen else None):
        seen += page

    assert seen == stored[::-1]
    assert texts(await memories.search("ana", "note 777", 1)) == ["Note 777"]


async def test_every_worker_sees_each_write_and_deletion_at_once(memories, other_worker):
    [bees] = await memories.add("ana", ["I keep bees."])
    assert ids(await other_worker.search("ana", "bees", 1)) == [bees.id]

    await memories.forget("ana", bees.id)
    goats, hens = await memories.add("ana", ["I keep goats.", "I keep hens."])
    assert ids(await other_worker.search("ana", "bees", 1)) == [hens.id]
    assert ids(await other_worker.search("ana", "goats", 1)) == [goats.id]

    await memories.forget_all("ana")
    assert await other_worker.search("ana", "goats", 10) == []
    again = await memories.add("ana", ["I keep ducks.", "I keep geese."])
    assert ids(await other_worker.search("ana", "ducks", 10)) == ids(again)


async def test_writes_from_several_workers_at_once_all_reach_every_index(memories, other_worker):
    async def write(worker, n):
        await worker.remember_exchange("ana", f"job-{n}", f"Question {n}", "Answer")
        assert ids(await worker.search("ana", str(n), 1)) == [f"job-{n}"]

    await asyncio.gather(*(write((memories, other_worker)[n % 2], n) for n in range(20)))

    for worker in (memories, other_worker):
        assert len({memory.created_at for memory in await worker.search("ana", "question", 100)}) == 20


async def test_at_the_cap_the_oldest_exchanges_make_room_and_facts_stay(start_worker, database_url):
    memories = await start_worker(Bounds(count=3), memory_database_url=database_url)
    [fact] = await memories.add("ana", ["The oldest of all."])
    for n in range(4):
        await memories.remember_exchange("ana", f"job-{n}", "Question", "Answer")

    assert ids(await memories.page("ana", 10)) == ["job-3", "job-2", fact.id]
    assert ids(await memories.search("ana", "question", 10)) == ["job-3", "job-2", fact.id]


async def test_facts_past_the_cap_are_refused_whole_and_nothing_is_lost(start_worker, database_url):
    memories = await start_worker(Bounds(count=3), memory_database_url=database_url)
    await memories.add("ana", ["One.", "Two."])
    await memories.remember_exchange("ana", "job", "Question", "Answer")
    before = await memories.page("ana", 10)

    with pytest.raises(TooLarge, match="at most 3 facts"):
        await memories.add("ana", ["Three.", "Four."])

    assert await memories.page("ana", 10) == before


async def test_facts_past_the_bound_in_bytes_are_refused_until_some_are_deleted(start_worker, database_url):
    memories = await start_worker(Bounds(bytes=10_000), memory_database_url=database_url)
    first, _ = await memories.add("ana", ["é" * 2_000, "b" * 4_000])

    with pytest.raises(TooLarge, match="Delete some first"):
        await memories.add("ana", ["Small.", "c" * 3_000])

    assert len(await memories.page("ana", 10)) == 2
    await memories.add("ben", ["c" * 3_000])
    await memories.forget("ana", first.id)
    await memories.add("ana", ["c" * 3_000])


async def test_at_the_bound_in_bytes_the_oldest_exchanges_make_room(start_worker, database_url):
    memories = await start_worker(Bounds(bytes=4_500), memory_database_url=database_url)
    [fact] = await memories.add("ana", ["f" * 1_000])
    for n in range(6):
        await memories.remember_exchange("ana", f"job-{n}", "Question", "a" * 1_000)
    assert ids(await memories.page("ana", 10)) == ["job-5", "job-4", "job-3", fact.id]

    [another] = await memories.add("ana", ["g" * 2_000])

    assert ids(await memories.page("ana", 10)) == [another.id, "job-5", fact.id]


async def test_a_user_who_stored_more_before_the_bound_keeps_as_much(start_worker, memories, database_url):
    for n in range(6):
        await memories.remember_exchange("ana", f"job-{n}", "Question", "a" * 1_000)
    bounded = await start_worker(Bounds(bytes=2_000), memory_database_url=database_url)

    await bounded.remember_exchange("ana", "job-6", "Question", "a" * 1_000)

    assert ids(await bounded.page("ana", 10)) == [f"job-{n}" for n in range(6, 0, -1)]


async def test_the_memory_of_a_user_who_stays_away_expires(start_worker, database_url):
    bounds = Bounds(retention=timedelta(milliseconds=200))
    memories = await start_worker(bounds, memory_database_url=database_url)
    await memories.add("ana", ["I keep bees."])

    async def gone():
        return await memories.search("ana", "bees", 1) == []

    await eventually(gone)


async def test_any_text_is_kept_as_text(memories):
    odd = [
        "'); DROP TABLE tabmate.memories; --",
        "100% $1 {x} \\n",
        "🐝 عسل 蜂蜜",
        "nul\0byte",
        "half \ud83d pair",
    ]
    await memories.add("a:n'a 🐝", odd)

    assert texts(await memories.page("a:n'a 🐝", 10))[::-1] == [*odd[:3], "nul byte", "half ? pair"]
    assert texts(await memories.recall("a:n'a 🐝", "half \ud83d\0")) == ["half ? pair"]


async def test_a_long_exchange_keeps_what_was_said_before_and_after_a_paste(memories):
    await memories.remember_exchange("ana", "job", f"Our nginx log: {'x ' * 50_000} Why the timeouts?", "y " * 9_000)

    [memory] = await memories.recall("ana", "nginx timeouts")

    assert len(memory.text) < 2_100


async def test_every_redis_key_expires_and_no_memory_outlives_forgetting_all(start_worker, redis, keys):
    memories = await start_worker()
    await memories.add("ana", ["I keep bees."])
    await memories.remember_exchange("ana", "job", "Question", "Answer")

    lives = [await redis.ttl(key) for key in await redis.keys(f"{keys.prefix}:*")]
    assert lives
    assert min(lives) > 364 * 86400
    await memories.forget_all("ana")
    [mark] = await redis.keys(keys.memories("*", "*"))
    assert (await redis.get(mark), 0 < await redis.ttl(mark) <= 600) == (b"1", True)
