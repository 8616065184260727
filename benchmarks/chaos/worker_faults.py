"""Faults of workers, gateways and jobs. Unless one says what it excuses, every request must come out right."""

import asyncio
import signal
from typing import ClassVar, Literal

from benchmarks.chaos.cluster import PATIENCE_SECONDS
from benchmarks.chaos.ledger import Episode
from benchmarks.chaos.stage import Stage
from tabmate.bus.census import census
from tabmate.bus.leases import DEAD_FROM
from tabmate.bus.worker import DRAIN_SECONDS
from tabmate.errors import TabmateError
from tabmate.jobs.job import SERVICES, Job, Queue
from tests.support.waiting import eventually


async def worker_killed(stage: Stage, episode: Episode) -> None:
    cluster = stage.cluster
    for service in (stage.rng.choice(["transcriber", "interactions"]), "llm-worker"):
        victim, _ = await cluster.busy(service, stage.rng)
        cluster.retire(victim, signal.SIGKILL)
        episode.victims.add(victim.pid)
        cluster.add(service)
    await stage.settled()
    for request in stage.ledger.met_by(episode):
        if request.longest_pause > 2:  # the others were on other workers
            stage.ledger.timed("Text flows again after kill -9", request.longest_pause, 6)


async def worker_frozen(stage: Stage, episode: Episode) -> None:
    cluster, keys = stage.cluster, stage.cluster.keys
    victim, name = await cluster.busy("llm-worker", stage.rng)
    victim.send_signal(signal.SIGSTOP)
    episode.victims.add(victim.pid)
    await asyncio.sleep(0.5)  # for what it had already sent to arrive
    jobs = await cluster.held_by(name)

    async def taken_over() -> bool:
        return not await cluster.held_by(name)

    await eventually(taken_over, PATIENCE_SECONDS)
    await asyncio.sleep(stage.rng.choice([0, 0.3, 2]))  # woken as its successors begin, write, or are done
    victim.send_signal(signal.SIGCONT)
    await stage.settled()
    for job in jobs:
        owner, log = await cluster.redis.hget(keys.job(job), "owner"), await cluster.redis.lrange(keys.log(job), 0, -1)
        ends = sum(event.startswith(b'{"type":"end"') for event in log)
        stage.ledger.require(owner != name.encode() and ends <= 1, f"The woken worker wrote to job {job}.")


async def rolling_restart(stage: Stage, episode: Episode) -> None:
    """SIGTERM to every worker, one of each service at a time, under an answer too long for any to finish."""
    cluster, old = stage.cluster, dict(stage.cluster.members)
    by_service = [[process for process in old if old[process] == service] for service in SERVICES.values()]
    long_answers = []
    while wave := [processes.pop() for processes in by_service if processes]:
        for process in wave:
            cluster.add(old[process])
        await cluster.at_strength()
        if not long_answers:
            script = {"tokens": 10 * (DRAIN_SECONDS + 3), "rate": 10, "resume": 1, "tool": "charge"}
            long_answers = [asyncio.create_task(stage.traffic.ask(**script)) for _ in range(12)]
            await asyncio.sleep(0.5)
        for process in wave:
            cluster.retire(process, signal.SIGTERM)
    await asyncio.gather(*long_answers)
    for process in [process for process in old if old[process] != "gateway"]:
        await eventually(lambda process=process: process.poll() is not None, PATIENCE_SECONDS)
        stage.ledger.require(process.returncode == 0, f"SIGTERM ended a {old[process]} with {process.returncode}.")


async def gateway_killed(stage: Stage, episode: Episode) -> None:
    victim, client = stage.rng.choice(list(stage.cluster.gateways.items()))
    episode.excuses = lambda one: one.outcome == "cut" and one.gateway == client.url and not (one.resumable and one.job)
    asking = [asyncio.create_task(stage.traffic.ask(resumable=True, tokens=60, rate=20)) for _ in range(12)]
    await asyncio.sleep(1.5)
    stage.cluster.retire(victim, signal.SIGKILL)
    stage.cluster.add("gateway")
    await asyncio.gather(*asking)


async def job_kills_its_worker(stage: Stage, episode: Episode) -> None:
    before = len(stage.cluster.crashed)
    poison = await stage.traffic.ask(tool="crash")
    episode.excuses = lambda request: request is poison
    episode.victims.update(stage.cluster.crashed[before:])
    stage.ledger.require("made the worker crash" in poison.detail, f"The crash's user was told {poison.detail!r}.")
    stage.ledger.require(len(episode.victims) <= DEAD_FROM, f"One job killed {len(episode.victims)} workers.")
    await _require_dead_letter(stage, poison.job)


async def call_is_cut_off(stage: Stage, episode: Episode) -> None:
    before = len(stage.cluster.crashed)
    request = await stage.traffic.ask(tool="charge_and_crash")
    episode.victims.update(stage.cluster.crashed[before:])
    stage.ledger.require(request.told_of_cut_off, "A user was not told that their call may have taken effect.")


class _FromTheFuture(Job, frozen=True):
    queue: ClassVar[Queue] = "questions"
    kind: Literal["unheard of"] = "unheard of"


async def job_cannot_be_parsed(stage: Stage, episode: Episode) -> None:
    job, junk, told = _FromTheFuture(user="chaos"), f"junk-{len(stage.ledger.episodes)}", ""
    await stage.cluster.redis.xadd(stage.cluster.keys.jobs(job.queue), {"job": junk, "__data__": b"\xff{"})
    try:
        await stage.bus.call(job)
    except TabmateError as error:
        told = error.message
    stage.ledger.require("could not read" in told, f"An unreadable job's user was told {told!r}.")
    await _require_dead_letter(stage, job.id)
    await _require_dead_letter(stage, junk)


async def _require_dead_letter(stage: Stage, job: str) -> None:
    async def buried() -> bool:
        return job in [letter.job for letter in (await census(stage.cluster.redis, stage.cluster.keys)).dead_letters]

    try:
        await eventually(buried, 20)
    except AssertionError:
        stage.ledger.broken.append(f"Job {job} is not among the dead letters.")
