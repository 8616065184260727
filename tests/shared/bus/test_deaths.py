"""What becomes of a job whose workers die. A doomed worker runs the bus's own scripts, under a lease that runs out."""

import asyncio
from dataclasses import replace

import pytest

from tabmate.bus.attempts import MAX_ATTEMPTS
from tabmate.bus.census import census
from tabmate.bus.leases import DEAD_FROM, RULES, SUSPECT_FROM
from tabmate.bus.worker_scripts import Entry, WorkerScripts
from tabmate.errors import TabmateError
from tabmate.jobs.events import End, Error, Result
from tabmate.jobs.job import SERVICES
from tests.shared.bus.jobs import Chore, rest_of


class Doomed:
    def __init__(self, redis, keys, name):
        self.redis, self.keys, self.name = redis, keys, name
        self.scripts = WorkerScripts(redis, keys, "questions", name)
        self.held = []

    async def adopt(self):
        """Renew the lease, and begin the orphans that it brings. Returns their job ids."""
        renewal = await self.scripts.renew(RULES, self.held, {}, room=10)
        return await self.begin(renewal.adopted)

    async def take_new_jobs(self):
        stream = {self.keys.jobs("questions"): ">"}
        [(_, found)] = await self.redis.xreadgroup(SERVICES["questions"], self.name, stream)
        await self.begin([Entry.decode(id, fields[b"job"], fields[b"__data__"]) for id, fields in found])

    async def begin(self, entries):
        for entry in entries:
            assert await self.scripts.claim(entry)
        self.held += entries
        return [entry.job for entry in entries]

    async def die(self):
        await self.scripts.renew(replace(RULES, lease_ms=-RULES.sharing_ms), self.held, {}, room=0)

    async def hand_over(self):
        await self.scripts.leave([entry.job for entry in self.held])


@pytest.fixture
def doomed(redis, keys):
    names = iter(range(100))

    async def start():
        worker = Doomed(redis, keys, f"doomed-{next(names)}")
        await worker.adopt()  # the first renewal only takes the lease
        return worker

    return start


async def open_jobs(bus, worker, *jobs):
    feeds = [await bus.open(job) for job in jobs]
    await worker.take_new_jobs()
    return feeds


async def done(job, run):
    return "done"


async def test_jobs_that_were_orphaned_twice_run_one_to_a_worker(bus, doomed):
    worker, jobs = await doomed(), [Chore(), Chore(), Chore()]
    await open_jobs(bus, worker, *jobs)
    for _ in range(SUSPECT_FROM - 1):
        await worker.die()
        worker = await doomed()
        assert await worker.adopt() == [job.id for job in jobs]
    await worker.die()

    first, second = await doomed(), await doomed()

    assert await first.adopt() == [jobs[0].id]
    assert await first.adopt() == []
    assert await second.adopt() == [jobs[1].id]


async def test_a_job_that_kills_four_workers_is_given_up_and_its_neighbour_is_done(bus, doomed, worker, redis, keys):
    victim, poison = await doomed(), Chore()
    poisoned, innocent = await open_jobs(bus, victim, poison, Chore())
    for deaths in range(1, DEAD_FROM):
        await victim.die()
        victim = await doomed()
        assert poison.id in await victim.adopt()
        if deaths == SUSPECT_FROM:
            bystander = await doomed()
            assert await bystander.adopt()
    await victim.die()
    await bystander.hand_over()

    await worker(done)

    error, end = await rest_of(poisoned)
    assert ("crash" in error.message, end) == (True, End(reason="failed"))
    assert await rest_of(innocent) == [Result(value="done"), End()]
    assert [letter.job for letter in (await census(redis, keys)).dead_letters] == [poison.id]


@pytest.mark.parametrize(("hand_overs", "outcome"), [(MAX_ATTEMPTS - 1, Result), (MAX_ATTEMPTS, Error)])
async def test_a_hand_over_is_no_death_but_attempts_are_bounded(bus, doomed, worker, hand_overs, outcome):
    leaving = await doomed()
    [feed] = await open_jobs(bus, leaving, Chore())
    await leaving.hand_over()
    for _ in range(hand_overs - 1):
        leaving = await doomed()
        assert await leaving.adopt()
        await leaving.hand_over()

    await worker(done)

    first, _ = await rest_of(feed)
    assert type(first) is outcome


async def test_a_handler_that_awaits_a_cancelled_task_fails_once(bus, worker):
    attempts = []

    async def work(job, run):
        attempts.append(run.attempt)
        task = asyncio.create_task(asyncio.Event().wait())
        task.cancel()
        await task

    await worker(work)

    with pytest.raises(TabmateError, match="Its log has the cause"):
        await bus.call(Chore())
    assert attempts == [1]
