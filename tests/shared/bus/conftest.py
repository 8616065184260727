from contextlib import AsyncExitStack

import pytest

from tabmate.bus.client import Bus
from tabmate.bus.worker import Worker
from tests.shared.bus.jobs import Chore
from tests.support.fixtures import working


@pytest.fixture
async def bus(redis, keys):
    bus = Bus(redis, keys)
    async with bus.listening():
        yield bus


@pytest.fixture
async def worker(redis, keys):
    """`await worker(work)` runs one, with that as its handler, until the test ends."""
    async with AsyncExitStack() as stack:

        async def start(work, keep=None, *, capacity=4, job_type=Chore):
            started = Worker(redis, keys, "questions", capacity)
            started.handle(job_type, work, keep)
            return await stack.enter_async_context(working(started))

        yield start
