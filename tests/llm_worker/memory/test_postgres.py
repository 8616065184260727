import asyncio
import re
import shutil
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import asyncpg
import pytest
from structlog.testing import capture_logs

from tabmate.errors import Unavailable
from tests.support.postgres import relay_to, run_pgbouncer
from tests.support.processes import ROOT
from tests.support.waiting import eventually

DOCS = ROOT / "docs/memory.md"


@asynccontextmanager
async def connected(url):
    db = await asyncpg.connect(url)
    try:
        yield db
    finally:
        await db.close()


async def test_workers_that_start_together_create_one_private_schema(start_worker, empty_database):
    workers = [await start_worker(memory_database_url=empty_database) for _ in range(3)]
    await asyncio.gather(*(worker.add("ana", ["I keep bees."]) for worker in workers))

    async with connected(empty_database) as db:
        assert await db.fetchval("SELECT count(*) FROM tabmate.memories") == 3
        assert await db.fetchval("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == 0
        assert not await db.fetchval("SELECT has_schema_privilege('public', 'tabmate', 'USAGE')")


async def test_a_schema_from_a_newer_version_is_left_alone(start_worker, empty_database):
    await (await start_worker(memory_database_url=empty_database)).add("ana", ["I keep bees."])
    async with connected(empty_database) as db:
        await db.execute("UPDATE tabmate.version SET version = 99")

    with pytest.raises(Unavailable, match="newer Tabmate"):
        await (await start_worker(memory_database_url=empty_database)).forget_all("ana")


@pytest.mark.parametrize("key_info_type", ["text", "jsonb"])
async def test_the_documented_sql_brings_in_agent_betas_rows(start_worker, empty_database, key_info_type):
    [sql] = [block for block in re.findall(r"```sql\n(.*?)```", DOCS.read_text(), re.DOTALL) if "agent_memory" in block]
    quote = '"' if key_info_type == "jsonb" else ""
    memories = await start_worker(agent="agent_beta", memory_database_url=empty_database)
    async with connected(empty_database) as db:
        await db.execute(f"""
            CREATE TABLE agent_memory (
                agent_id text, user_id text, interaction_id text, key_info {key_info_type}, "timestamp" timestamptz);
            INSERT INTO agent_memory VALUES
                ('agent_beta', 'ana', 'i1', '{quote}Keeps bees{quote}', '2021-03-04 05:06:07Z'),
                ('agent_beta', 'ana', 'i1', '{quote}Lives in Porto{quote}', '2021-03-04 05:06:07Z'),
                ('agent_beta', 'ana', 'i2', NULL, '2021-03-05Z'),
                ('agent_beta', 'ben', NULL, '{quote}Keeps goats{quote}', NULL)""")
        original = await db.fetch("SELECT * FROM agent_memory")
        [newer] = await memories.add("ana", ["Plays the oboe"])

        await db.execute(sql)
        await db.execute(sql)

        [bees] = await memories.recall("ana", "Do I have bees?")
        assert (bees.text, bees.created_at.date()) == ("Keeps bees", datetime(2021, 3, 4, tzinfo=UTC).date())
        first, second = await memories.page("ana", 2)
        [third] = await memories.page("ana", 2, before=second.created_at)
        assert (first, {second.text, third.text}) == (newer, {"Keeps bees", "Lives in Porto"})
        assert [memory.text for memory in await memories.page("ben", 5)] == ["Keeps goats"]
        await memories.forget_all("ana")
        assert await db.fetch("SELECT * FROM agent_memory") == original


async def test_it_works_through_a_pooler_in_transaction_mode(start_worker, empty_database):
    if not (program := shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")):
        pytest.skip("needs pgbouncer")

    async def live(worker, user):
        bees, goats = await worker.add(user, ["I keep bees.", "I keep goats."])
        await worker.remember_exchange(user, "job", "Do my bees sting?", "They do.")
        await worker.forget(user, bees.id)
        assert await worker.recall(user, "goats") == [goats]
        await worker.forget_all(user)
        assert await worker.page(user, 10) == []

    with run_pgbouncer(program, empty_database) as url:
        workers = [await start_worker(memory_database_url=url) for _ in range(2)]
        await asyncio.gather(*(live(workers[n % 2], f"user-{n}") for n in range(12)))


@pytest.mark.parametrize("state", ["down", "hung"])
async def test_a_failing_store_is_logged_and_costs_an_answer_only_its_memories(start_worker, postgres_server, state):
    async with relay_to(postgres_server, "up") as relay:
        memories = await start_worker(memory_database_url=relay.url)
        await memories.add("ana", ["I keep bees."])
        relay.state = state

        with capture_logs() as logs:
            recalled, _ = await asyncio.gather(
                memories.recall("ana", "bees"), memories.remember_exchange("ana", "job", "A secret", "Kept")
            )

    assert recalled == []
    assert {"The answer goes on without memory.", "An exchange may not have been remembered."} <= {
        entry["event"] for entry in logs
    }
    assert "secret" not in str(logs)


async def test_a_database_that_is_away_at_the_start_is_used_once_it_is_back(start_worker, empty_database):
    async with relay_to(empty_database, "down") as relay:
        memories = await start_worker(memory_database_url=relay.url)
        with pytest.raises(Unavailable):
            await memories.add("ana", ["I keep bees."])

        relay.state = "up"

        stored = await memories.add("ana", ["I keep goats."])
        assert await eventually(lambda: memories.recall("ana", "goats")) == stored
