"""Background work ends with its block, even where a library swallows the cancellation."""

import asyncio
from contextlib import suppress

import pytest

from tabmate.runtime import tasks
from tabmate.runtime.tasks import running
from tabmate_llm_worker.search.task_set import TaskSet


class Deaf:
    """Work that misses two cancellations. It gives up by itself in the end, so that a failing test does not hang."""

    def __init__(self):
        self.begun, self.cancelled = asyncio.Event(), False

    async def work(self):
        self.begun.set()
        try:
            for _ in range(2):
                with suppress(asyncio.CancelledError):
                    await asyncio.sleep(5)
            await asyncio.sleep(5)
        except asyncio.CancelledError:
            self.cancelled = True
            raise


@pytest.fixture
def deaf(monkeypatch):
    monkeypatch.setattr(tasks, "_ASK_AGAIN_SECONDS", 0.01)
    return Deaf()


async def test_work_that_misses_a_cancellation_ends_with_its_block(deaf):
    async with running(deaf.work()):
        await deaf.begun.wait()
    assert deaf.cancelled


async def test_work_that_misses_a_cancellation_ends_with_a_block_that_fails(deaf):
    async def fail():
        async with running(deaf.work()):
            await deaf.begun.wait()
            raise KeyError("the block's")

    with pytest.raises(KeyError, match="the block's"):
        await fail()
    assert deaf.cancelled


async def test_work_that_fails_ends_the_block_and_the_other_work(deaf):
    async def fail():
        await deaf.begun.wait()
        raise KeyError("the work's")

    with pytest.raises(KeyError, match="the work's"):
        async with running(deaf.work(), fail()):
            await asyncio.sleep(30)
    assert deaf.cancelled


async def test_memory_work_that_misses_a_cancellation_ends_with_the_worker(deaf):
    async with TaskSet() as background:
        background.start(deaf.work())
        await deaf.begun.wait()
    assert deaf.cancelled


async def test_work_may_clean_up_when_it_is_cancelled():
    begun, cleaned = asyncio.Event(), asyncio.Event()

    async def work():
        try:
            begun.set()
            await asyncio.sleep(30)
        finally:
            for _ in range(10):
                await asyncio.sleep(0)
            cleaned.set()

    async with running(work()):
        await begun.wait()
    assert cleaned.is_set()
