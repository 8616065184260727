import uuid
from contextlib import AsyncExitStack

import asyncpg
import pytest

from tabmate.runtime.settings import Settings
from tabmate.stores.keys import Keys
from tabmate_llm_worker.memory import open_memories
from tabmate_llm_worker.search.embeddings import open_embeddings


@pytest.fixture
async def empty_database(postgres_server):
    name = f"test_{uuid.uuid4().hex}"
    admin = await asyncpg.connect(postgres_server)
    await admin.execute(f"CREATE DATABASE {name}")
    await admin.close()
    return f"{postgres_server.rpartition('/')[0]}/{name}"


@pytest.fixture(params=["redis", "postgres"])
def database_url(request):
    """Runs a test on both stores."""
    return request.getfixturevalue("postgres_server") if request.param == "postgres" else None


@pytest.fixture
async def start_worker(redis, keys):
    """Each call opens memory as another worker would, on words alone unless told otherwise."""
    async with AsyncExitStack() as stack:

        async def start(*bounds, agent=None, **settings):
            chosen_keys = Keys(agent) if agent else keys
            chosen = Settings(**{"embeddings": "none", **settings})
            embeddings = await stack.enter_async_context(open_embeddings(chosen))
            return await stack.enter_async_context(open_memories(chosen, redis, chosen_keys, embeddings, *bounds))

        yield start


@pytest.fixture
async def memories(start_worker, database_url):
    return await start_worker(memory_database_url=database_url)


@pytest.fixture
async def other_worker(start_worker, database_url):
    return await start_worker(memory_database_url=database_url)
