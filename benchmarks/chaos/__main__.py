"""`make chaos`. Exits with 1 if a promise is broken. Bounds in time are reported apart, since they need spare CPU."""

import argparse
import asyncio
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import uvloop

from benchmarks.chaos import audit, export_faults, load_faults, redis_faults, upload_faults, worker_faults
from benchmarks.chaos.cluster import Cluster
from benchmarks.chaos.ledger import Ledger
from benchmarks.chaos.stage import Fault, Stage
from benchmarks.chaos.traffic import Traffic
from benchmarks.rig import rig
from tabmate.bus.client import Bus
from tabmate.runtime.connection import connect
from tabmate.runtime.logs import configure_logging
from tabmate.runtime.settings import Settings
from tabmate.runtime.tasks import running
from tabmate.stores.keys import Keys
from tests.support.processes import Processes

# The short form has a fault from each row of the table under Reliability in docs/operations.md.
SHORT: list[Fault] = [
    worker_faults.worker_killed,
    worker_faults.worker_frozen,
    worker_faults.call_is_cut_off,
    worker_faults.rolling_restart,
    worker_faults.gateway_killed,
    worker_faults.job_cannot_be_parsed,
    redis_faults.subscriptions_dropped,
    redis_faults.redis_loses_its_last_writes,
    redis_faults.redis_comes_back_empty,
    redis_faults.redis_full,
    load_faults.clients_stop_reading,
    upload_faults.large_exports,
    export_faults.analysers_killed,
]
ALL: list[Fault] = [
    *SHORT,
    worker_faults.job_kills_its_worker,
    redis_faults.redis_restarted,
    redis_faults.redis_frozen,
    redis_faults.redis_stays_away,
    load_faults.ten_times_the_load,
    export_faults.redis_killed_in_an_analysis,
    export_faults.exports_past_capacity,
    export_faults.problems_flood_a_sidebar,
    upload_faults.exports_stall,
]
_NAME = "chaos"


def main() -> int:
    by_name = {fault.__name__: fault for fault in ALL}
    parser = argparse.ArgumentParser("make chaos ARGS=", description=__doc__)
    parser.add_argument("--short", action="store_true", help="fewer users, and each of the quicker faults once")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="repeats the order of the faults")
    parser.add_argument("--only", nargs="+", choices=by_name, metavar="FAULT", help=", ".join(by_name))
    options = parser.parse_args()
    faults = SHORT if options.short else ALL
    if options.only:
        faults = [by_name[name] for name in options.only]
    users, answers = (15, 0) if options.short or options.only else (40, 5000)

    print(f"Seed {options.seed}, {users} users at once.", flush=True)
    configure_logging(_NAME, "error")
    ledger, began = Ledger(), time.monotonic()
    with rig(agent_name=_NAME, agent_dir=Path(__file__).parent / "agent", transcriber="api") as processes:
        try:
            uvloop.run(_run(processes, ledger, faults, options.seed, users, answers))
        except AssertionError as error:
            ledger.broken.append(f"The run got stuck in {[one.fault for one in ledger.episodes[-1:]]}: {error}.")
        if ledger.broken:
            kept = tempfile.mkdtemp(prefix="tabmate-chaos-")
            for log in processes.folder.glob("*.log"):
                shutil.copy(log, kept)
            print(f"\nThe processes' logs are in {kept}.")
    _report(ledger, time.monotonic() - began)
    return 1 if ledger.broken else 0


async def _run(processes: Processes, ledger: Ledger, faults: list[Fault], seed: int, users: int, answers: int) -> None:
    keys, rng = Keys(_NAME), random.Random(seed)
    async with connect(Settings(redis_url=processes.settings["redis_url"], _env_file=None)) as redis:
        cluster, bus = Cluster(processes, redis, keys, ledger), Bus(redis, keys)
        traffic = Traffic(cluster, ledger, seed)
        stage = Stage(cluster, traffic, ledger, bus, rng)
        async with bus.listening(), running(cluster.supervise()):
            await cluster.start()
            asking = asyncio.create_task(traffic.run(users))
            deck = rng.sample(faults, len(faults))
            while deck or ledger.right("answer") < answers:
                deck = deck or [rng.choice(faults)]
                await asyncio.sleep(rng.uniform(1, 4) if answers else rng.uniform(0.5, 1))
                episode = await stage.play(deck.pop())
                seconds, right = episode.ended - episode.began, ledger.right("answer")
                print(f"  {episode.fault:<28} {seconds:5.1f} s {right:7,} right answers so far", flush=True)
            traffic.stopping = True
            await asking
            left = await audit.leftovers(cluster, ledger)
            audit.outcomes(ledger)
            await audit.histories(cluster, ledger)
            called, repeated = audit.tool_calls(cluster, ledger)
            audit.logs(cluster, ledger)
    told = sum(one.told_of_cut_off for one in ledger.requests)
    print(f"\n{called:,} answers called a tool. Of the calls cut off, {repeated} were idempotent and made again,")
    print(f"and for {told} the user was told that it may have taken effect.")
    print(f"{sum(one.resumed > 0 for one in ledger.requests)} answers were picked up from Last-Event-ID.")
    print(f"{left:,} keys were checked for an expiry.")


def _report(ledger: Ledger, seconds: float) -> None:
    print("\n| Fault | Times | Requests met | Right | Refused | Told of a failure | Cut off | Wrong |")
    print("| --- |" + " ---: |" * 7)
    for fault, times in sorted(Counter(episode.fault for episode in ledger.episodes).items()):
        met = {request for one in ledger.episodes if one.fault == fault for request in ledger.met_by(one)}
        counts = Counter(request.outcome for request in met)
        cells = [times, len(met), *(counts[name] for name in ("right", "refused", "failed", "cut", "wrong"))]
        print(f"| {fault} | {' | '.join(f'{cell:,}' for cell in cells)} |")

    print("\n| Bound in time | Limit | Worst | Missed |\n| --- | ---: | ---: | ---: |")
    for name, bound in ledger.bounds.items():
        print(f"| {name} | {bound.limit} s | {bound.worst:.1f} s | {bound.missed} of {bound.count} |")
    if any(bound.missed for bound in ledger.bounds.values()):
        print(f"\nSome bounds were missed, at a load average of {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores.")

    right = ", ".join(f"{ledger.right(kind):,} {kind}s" for kind in ("answer", "transcription", "trace"))
    print(f"\nRight in {seconds:.0f} s: {right}.")
    for complaint in ledger.broken[:30]:
        print(f"BROKEN: {complaint[:600]}")
    print(f"{len(ledger.broken)} checks failed." if ledger.broken else "Every promise held.")


if __name__ == "__main__":
    sys.exit(main())
