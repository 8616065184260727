"""What is checked after the fact: outcomes, histories, tool calls, logs, and what is left in Redis."""

import json
from collections import defaultdict

from benchmarks.chaos.cluster import Cluster
from benchmarks.chaos.ledger import CALLS, Ledger, Request
from tabmate.bus.census import census
from tabmate.jobs.job import QUEUES, SERVICES
from tabmate.stores.sessions import Sessions
from tests.support.waiting import eventually

_LAST_JOBS_SECONDS = 60


def outcomes(ledger: Ledger) -> None:
    for request in ledger.requests:
        excused = request.outcome != "wrong" and any(one.excuses(request) for one in ledger.meeting(request))
        ledger.require(request.outcome == "right" or excused, _about(ledger, request, request.detail))


async def histories(cluster: Cluster, ledger: Ledger) -> None:
    """Each right answer is in its session's history once, and no answer is there twice."""
    sessions = Sessions(cluster.redis, cluster.keys)
    for request in [one for one in ledger.requests if one.job and one.outcome != "open" and not one.audited]:
        request.audited = True
        stored = [turn.answer for turn in await sessions.turns(request.session) if turn.id == request.job]
        certain = request.outcome == "right" and not any(one.forgets(request) for one in ledger.meeting(request))
        holds = stored == [request.expected] if certain else len(stored) <= 1
        ledger.require(holds, _about(ledger, request, f"Its history holds {stored!r}."))


def tool_calls(cluster: Cluster, ledger: Ledger) -> tuple[int, int]:
    """Returns how many answers called a tool, and for how many the call was cut off and made again."""
    calls = defaultdict(list)
    for line in (cluster.processes.folder / CALLS).read_text().splitlines():
        name, pid, at = line.split()
        calls[name].append((float(at), int(pid)))
    for request in ledger.requests:
        made, episodes = sorted(calls.get(request.name, [])), ledger.meeting(request)
        if request.told_of_cut_off:
            ledger.require(episodes, _about(ledger, request, "Its call was cut off, though nothing was wrong."))
        elif request.tool in ("charge", "save") and request.outcome == "right":
            ledger.require(made, _about(ledger, request, "Its tool never ran."))
        if len(made) > 1 and not any(episode.forgets(request) for episode in episodes):
            ledger.require(
                request.tool == "save", _about(ledger, request, "Its tool is not idempotent, and ran again.")
            )
            # The text comes after the tool's result is stored, so a call after the first text repeats a finished one.
            ledger.require(made[-1][0] < request.first_text, _about(ledger, request, "Its finished tool ran again."))
            victims = {pid for episode in episodes for pid in episode.victims}
            cut_off = all(pid in victims for _, pid in made[:-1])
            ledger.require(cut_off, _about(ledger, request, "Its tool ran again, though its worker was well."))
    return len(calls), sum(len(made) > 1 for made in calls.values())


async def leftovers(cluster: Cluster, ledger: Ledger) -> int:
    """Nothing is pending, and every key expires or is one of the few that are bounded. Returns how many there are."""
    redis, keys = cluster.redis, cluster.keys

    async def idle() -> bool:
        return not any(queue.waiting or queue.running for queue in (await census(redis, keys)).queues)

    try:
        await eventually(idle, _LAST_JOBS_SECONDS)
    except AssertionError:
        ledger.broken.append(f"Jobs are left: {(await census(redis, keys)).queues}.")
    for queue in QUEUES:
        backlog = await redis.hgetall(keys.backlog(queue))
        ledger.require(backlog in ({}, {b"bytes": b"0"}), f"The backlog of {queue} still counts {backlog}.")
        consumers = await redis.xinfo_consumers(keys.jobs(queue), SERVICES[queue])
        ledger.require(len(consumers) <= len(cluster.members), f"{queue} has {len(consumers)} consumers.")
    ledger.require(await redis.xlen(keys.dead_letters) <= 1000, "The dead letters are not trimmed.")

    bounded = {keys.dead_letters, *map(keys.jobs, QUEUES), *map(keys.backlog, QUEUES)}
    names = [name.decode() async for name in redis.scan_iter(count=1000)]
    async with redis.pipeline(transaction=False) as pipeline:
        for name in names:
            pipeline.ttl(name)
        for name, life in zip(names, await pipeline.execute(), strict=True):
            ledger.require(life != -1 or name in bounded, f"The key {name} never expires.")
            ledger.require(not name.endswith((":payload", ":checkpoints")), f"The key {name} outlived its job.")
    return len(names)


def logs(cluster: Cluster, ledger: Ledger) -> None:
    """Every fault here is foreseen, so none may show as an error in a service's log."""
    for process in cluster.processes.started:
        records = [json.loads(line) for line in process.log.read_text().splitlines() if line.startswith("{")]
        for event in {record["event"] for record in records if record["level"] in ("error", "critical")}:
            ledger.broken.append(f"{process.log.name} has an error: {event[:200]}")


def _about(ledger: Ledger, request: Request, complaint: str) -> str:
    faults = ", ".join(episode.fault for episode in ledger.meeting(request)) or "no fault"
    return f"The {request.kind} {request.name} (job {request.job or 0}; {faults}): {request.outcome}. {complaint}"
