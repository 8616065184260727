"""Each way in which the bus mends a fault, one at a time. `make chaos` mixes them, on real processes."""

import asyncio
from typing import Literal

import pytest

from tabmate.bus.census import census
from tabmate.bus.worker import Worker
from tabmate.errors import TabmateError
from tabmate.jobs.events import End, Text
from tabmate.stores.commit import Commit
from tests.shared.bus.jobs import Chore, next_events, rest_of, text_of
from tests.support.fixtures import working
from tests.support.waiting import eventually


def in_two_halves(gate):
    async def work(job, run):
        run.say("one ")
        await run.settled()
        await gate.wait()
        run.say("two")

    return work


async def test_a_job_that_is_handed_over_goes_on_from_its_checkpoints_and_ends_once(bus, worker, redis, keys):
    ends = f"{keys.prefix}:ends"
    await redis.set(ends, 0)

    async def work(job, run):
        if "paid" not in run.checkpoints:
            run.checkpoint("paid", {"cents": 5}, Text(text="Paid. "))
            await asyncio.Event().wait()
        run.say(f"Attempt {run.attempt} knows of {run.checkpoints['paid']['cents']} cents and {text_of(run.events)!r}.")

    def keep(job, run, end):
        return Commit(ends, [["INCR", ends]])

    leaving = Worker(redis, keys, "questions", 1)
    leaving.handle(Chore, work, keep)
    async with working(leaving):
        feed = await bus.open(job := Chore())
        await next_events(feed)
    await worker(work, keep)

    assert await rest_of(feed) == [Text(text="Attempt 2 knows of 5 cents and 'Paid. '."), End()]
    assert (await redis.get(ends), await redis.hget(keys.job(job.id), "orphaned")) == (b"1", None)


async def test_a_worker_whose_job_was_taken_writes_nothing_and_is_cancelled(bus, worker, redis, keys):
    gate, ended, went_on = asyncio.Event(), asyncio.Event(), []

    async def work(job, run):
        try:
            await in_two_halves(gate)(job, run)
            await run.settled()
            went_on.append(True)
        finally:
            ended.set()

    await worker(work)
    with await bus.open(job := Chore(), detached=True) as feed:
        await next_events(feed)
    await redis.hset(keys.job(job.id), mapping={"owner": "another", "attempt": 2})
    gate.set()
    await ended.wait()

    assert (await redis.llen(keys.log(job.id)), went_on) == (1, [])


async def test_writes_that_redis_lost_are_sent_again_and_read_once(bus, worker, redis, keys):
    await worker(in_two_halves(gate := asyncio.Event()))
    feed = await bus.open(job := Chore())
    heard = await next_events(feed)

    await redis.delete(keys.log(job.id))
    await redis.hdel(keys.job(job.id), "owner", "attempt")
    gate.set()

    assert text_of(heard + await rest_of(feed)) == "one two"
    assert await redis.llen(keys.log(job.id)) == 3


async def test_events_that_were_published_to_nobody_come_from_the_log(bus, worker, redis, keys):
    await worker(in_two_halves(gate := asyncio.Event()))
    feed = await bus.open(job := Chore())
    await next_events(feed)

    await redis.hset(keys.job(job.id), "channels", "nowhere")
    gate.set()

    assert await rest_of(feed) == [Text(text="two"), End()]


async def test_a_job_that_cannot_be_read_is_dead_lettered_and_its_user_told(bus, worker, redis, keys):
    class FromANewerGateway(Chore, frozen=True):
        version: Literal[2] = 2

    async def work(job, run):
        return "done"

    await worker(work)
    await redis.xadd(keys.jobs("questions"), {"job": "junk", "__data__": b"\xff{"})
    with pytest.raises(TabmateError, match="could not read this request"):
        await bus.call(job := FromANewerGateway(name="private words"))

    async def buried():
        return {letter.job for letter in (await census(redis, keys)).dead_letters} == {job.id, "junk"}

    await eventually(buried)
    assert "private words" not in str(await redis.xrange(keys.dead_letters))
    assert await bus.call(Chore()) == "done"


async def test_a_worker_can_be_stopped_at_any_moment_of_its_start(redis, keys):
    for turns in range(100):
        stopping = asyncio.Event()
        run = asyncio.create_task(Worker(redis, keys, "questions", 1).run(until=stopping))
        for _ in range(turns):
            await asyncio.sleep(0)
        stopping.set()
        await eventually(run.done)
        assert run.exception() is None
