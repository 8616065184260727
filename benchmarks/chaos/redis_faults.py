"""Faults of Redis. While it is away a new request may be refused, but an accepted one is excused only if it says so."""

import asyncio
import os
import shutil
import signal
import time

from benchmarks.chaos import audit
from benchmarks.chaos.cluster import PATIENCE_SECONDS
from benchmarks.chaos.ledger import Episode, Request
from benchmarks.chaos.stage import Stage
from tabmate.bus.feed import REDIS_PATIENCE_SECONDS
from tests.support.waiting import eventually


def _refused(request: Request) -> bool:
    return request.outcome == "refused" and not request.job


def _got_an_error(request: Request) -> bool:
    return request.outcome in ("refused", "failed")


async def subscriptions_dropped(stage: Stage, episode: Episode) -> None:
    dropped = 0
    for _ in range(5):
        dropped += await stage.cluster.redis.client_kill_filter(_type="pubsub")
        await asyncio.sleep(stage.rng.uniform(0, 0.4))
    stage.ledger.require(dropped, "There was no subscription to drop.")


async def redis_frozen(stage: Stage, episode: Episode) -> None:
    """For longer than a lease, after which no worker may take the others for dead."""
    episode.excuses = _refused
    stage.cluster.processes.redis.send_signal(signal.SIGSTOP)
    await asyncio.sleep(stage.rng.uniform(3.2, 4))
    stage.cluster.processes.redis.send_signal(signal.SIGCONT)
    await stage.recovered()


async def redis_restarted(stage: Stage, episode: Episode) -> None:
    episode.excuses = _refused
    stage.cluster.kill_redis()
    await asyncio.sleep(stage.rng.choice([0, 1, 4]))
    stage.cluster.start_redis()
    await stage.recovered()


async def redis_loses_its_last_writes(stage: Stage, episode: Episode) -> None:
    """As after a power cut or a failover. An answer that was under way before those writes still comes out right."""
    [file] = stage.cluster.redis_files.glob("*.incr.aof")
    kept_until, size = time.monotonic(), file.stat().st_size
    episode.forgets = lambda request: request.first_text > kept_until
    episode.excuses = lambda request: _got_an_error(request) and episode.forgets(request)
    await asyncio.sleep(stage.rng.uniform(0.2, 1))
    stage.cluster.kill_redis()
    os.truncate(file, size)
    stage.cluster.start_redis()
    await stage.recovered()


async def redis_comes_back_empty(stage: Stage, episode: Episode) -> None:
    episode.excuses, episode.forgets = _got_an_error, lambda _: True
    await audit.histories(stage.cluster, stage.ledger)
    stage.cluster.kill_redis()
    shutil.rmtree(stage.cluster.redis_files)
    stage.cluster.start_redis()
    await _errors_come_in_time(stage, episode, time.monotonic(), recover=True)


async def redis_full(stage: Stage, episode: Episode) -> None:
    """It takes no new job, but an answer that has begun goes on to its end."""
    usual = (await stage.cluster.redis.config_get("maxmemory"))["maxmemory"]
    await stage.cluster.redis.config_set("maxmemory", 1)
    full = time.monotonic()
    episode.excuses = lambda request: _got_an_error(request) and request.first_text > full
    await _errors_come_in_time(stage, episode, full)
    await stage.cluster.redis.config_set("maxmemory", usual)
    await stage.recovered()


async def redis_stays_away(stage: Stage, episode: Episode) -> None:
    episode.excuses = _got_an_error
    episode.victims.update(process.pid for process in stage.cluster.members)
    stage.cluster.kill_redis()
    await _errors_come_in_time(stage, episode, time.monotonic())
    stage.cluster.start_redis()
    await stage.recovered()


async def _errors_come_in_time(stage: Stage, episode: Episode, since: float, *, recover: bool = False) -> None:
    # The reader of a resumable answer may be between two gateways, and then just keeps trying.
    waiting = [one for one in stage.ledger.requests if one.outcome == "open" and not one.resumable]
    if recover:
        await stage.recovered()
    else:
        known = next(one.session for one in reversed(stage.ledger.requests) if one.outcome == "right" and not one.job)
        for probe in await asyncio.gather(stage.traffic.ask(), stage.traffic.ask(known)):
            stage.ledger.require("Redis" in probe.detail, f"With {episode.fault}, a question got {probe.detail!r}.")
    await eventually(lambda: all(request.outcome != "open" for request in waiting), PATIENCE_SECONDS)
    for request in filter(_got_an_error, waiting):
        stage.ledger.timed("A clear error when Redis fails", request.ended - since, REDIS_PATIENCE_SECONDS + 10)
