"""A job's life when nothing breaks: admission, order, stopping and its end."""

import asyncio

import pytest

from tabmate.bus.census import census
from tabmate.bus.client_scripts import MAX_WAITING_JOBS
from tabmate.errors import BadInput, TabmateError, Unavailable
from tabmate.jobs.events import End, Error, Text
from tabmate.stores.commit import Commit
from tests.shared.bus.jobs import Chore, Hurried, for_ever, next_events, rest_of
from tests.support.waiting import eventually


async def test_a_finished_job_leaves_only_keys_that_expire(bus, worker, redis, keys):
    async def reverse(job, run):
        run.checkpoint("read", True)
        return (await run.payload()).decode()[::-1]

    await worker(reverse)
    job = Chore()

    assert await bus.call(job, b"abc") == "cba"
    assert await redis.xlen(keys.jobs("questions")) == 0
    assert await redis.hgetall(keys.backlog("questions")) == {b"bytes": b"0"}
    left = {name.decode(): 0 < await redis.ttl(name) <= 60 for name in await redis.keys(f"{keys.job(job.id)}*")}
    assert left == {keys.job(job.id): True, keys.log(job.id): True}


async def test_the_caller_hears_a_foreseen_failure_and_no_word_of_any_other(bus, worker):
    async def fail(job, run):
        raise BadInput("That is no chore.") if job.name else KeyError("sk-secret")

    await worker(fail)

    with pytest.raises(TabmateError, match="That is no chore") as foreseen:
        await bus.call(Chore(name="foreseen"))
    with pytest.raises(TabmateError, match="Its log has the cause") as other:
        await bus.call(Chore())
    assert (foreseen.value.status, other.value.status, "secret" in other.value.message) == (400, 500, False)


async def test_with_no_worker_a_caller_is_told_which_service_is_missing(bus, redis, keys):
    with pytest.raises(Unavailable, match="The llm-worker service is not running"):
        await bus.call(Chore())
    assert not await redis.exists(keys.jobs("questions"))


async def test_past_the_backlog_a_job_is_refused_and_those_before_it_all_finish(bus, worker):
    opened, done = asyncio.Event(), []

    async def wait_for_the_gate(job, run):
        run.say("Begun.")
        await opened.wait()
        done.append(job.id)

    await worker(wait_for_the_gate, capacity=1)
    with await bus.open(Chore(), detached=True) as first:
        await next_events(first)
    for _ in range(MAX_WAITING_JOBS):
        await bus.submit(Chore())

    with pytest.raises(Unavailable, match="too much to do") as refusal:
        await bus.submit(Chore())
    assert refusal.value.retry_after
    opened.set()
    await eventually(lambda: len(set(done)) == MAX_WAITING_JOBS + 1)


async def test_a_job_past_its_deadline_is_cancelled_and_says_so(bus, worker):
    await worker(for_ever, job_type=Hurried)
    text, error, end = await rest_of(await bus.open(Hurried()))
    assert (text, type(error), error.status, end) == (Text(text="Begun."), Error, 504, End(reason="failed"))


async def test_a_job_stops_the_one_before_it_in_its_lane_and_sees_what_that_kept(bus, worker, redis, keys):
    shelf = f"{keys.prefix}:shelf"
    await redis.rpush(shelf, "start")

    async def work(job, run):
        if job.name == "first":
            await for_ever(job, run)
        run.say(b" ".join(await redis.lrange(shelf, 0, -1)).decode())

    await worker(work, lambda job, run, end: Commit(shelf, [["RPUSH", shelf, f"{job.name}-{end.reason}"]]))
    first = await bus.open(Chore(name="first"), lane="tab")
    await next_events(first)

    assert await rest_of(await bus.open(Chore(name="second"), lane="tab")) == [Text(text="start first-stopped"), End()]
    assert await rest_of(first) == [End(reason="stopped")]


async def test_a_waiting_job_whose_caller_leaves_is_never_begun(bus, worker, redis, keys):
    begun = []

    async def work(job, run):
        begun.append(job.name)
        return await for_ever(job, run) if job.name == "blocker" else "done"

    async def waiting():
        return (await census(redis, keys)).queues[0].waiting

    async def none_waiting():
        return not await waiting()

    await worker(work, capacity=1)
    with await bus.open(Chore(name="blocker")) as blocker:
        await next_events(blocker)
        with await bus.open(Chore(name="abandoned")):
            assert await waiting() == 1
        await eventually(none_waiting)

    assert await bus.call(Chore(name="last")) == "done"
    assert begun == ["blocker", "last"]


async def test_workers_take_no_more_than_their_capacity(bus, worker, redis, keys):
    await worker(for_ever, capacity=2)
    await worker(for_ever, capacity=3)
    feeds = [await bus.open(Chore(), detached=True) for _ in range(7)]
    for feed in feeds[:5]:
        await next_events(feed)

    questions = (await census(redis, keys)).queues[0]

    assert (sorted(questions.workers.values()), questions.waiting) == ([2, 3], 2)


async def test_one_user_cannot_fill_the_backlog_with_uploads(bus, worker):
    await worker(for_ever, capacity=1)
    with await bus.open(Chore(user="bo"), detached=True) as blocker:
        await next_events(blocker)
    for _ in range(MAX_WAITING_JOBS // 2):
        await bus.submit(Chore(user="ana"), b"upload")

    with pytest.raises(Unavailable, match="Your earlier uploads"):
        await bus.submit(Chore(user="ana"), b"upload")
    await bus.submit(Chore(user="bo"), b"upload")
