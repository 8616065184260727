"""The processes under test, kept at strength as an orchestrator would."""

import asyncio
import random
import signal
from contextlib import suppress
from pathlib import Path
from subprocess import Popen

from redis.asyncio import Redis
from redis.exceptions import RedisError

from benchmarks.chaos.ledger import CRASHED, Ledger
from tabmate.bus.census import census
from tabmate.jobs.job import SERVICES
from tabmate.runtime.ports import claimable_port
from tabmate.stores.keys import Keys
from tests.support.client import Client
from tests.support.processes import Processes
from tests.support.waiting import eventually

STRENGTH = {"gateway": 2, "llm-worker": 3, "transcriber": 2, "interactions": 2}
CAPACITY = 32
PATIENCE_SECONDS = 180
"""Far past every bound in time. What has not happened by then counts as never."""
# With these a kill loses no write, and the file only grows. Lost writes are a fault of their own, which cuts that file.
_REDIS_OPTIONS = {"appendfsync": "no", "auto-aof-rewrite-percentage": "0"}


class Cluster:
    def __init__(self, processes: Processes, redis: Redis, keys: Keys, ledger: Ledger) -> None:
        self.processes, self.redis, self.keys, self._ledger = processes, redis, keys, ledger
        self.members: dict[Popen, str] = {}
        self.gateways: dict[Popen, Client] = {}
        """Those that are ready."""
        self.crashed: list[int] = []
        self._starting: set[asyncio.Task[None]] = set()
        self._redis_command = [*processes.redis.args]
        self._redis_command += [word for name, value in _REDIS_OPTIONS.items() for word in (f"--{name}", value)]

    async def start(self) -> None:
        for name, value in _REDIS_OPTIONS.items():
            await self.redis.config_set(name, value)
        for service, count in STRENGTH.items():
            for _ in range(count):
                self.add(service)
        await self.at_strength()

    def add(self, service: str) -> None:
        port = claimable_port("127.0.0.1", 0)
        arguments = ("--port", str(port)) if service == "gateway" else ()
        settings = {"worker_capacity": CAPACITY} if service == "llm-worker" else {}
        process = self.processes.serve(service, *arguments, **settings)
        self.members[process] = service
        if service == "gateway":
            self._starting.add(asyncio.create_task(self._admit(process, Client(f"http://127.0.0.1:{port}"))))

    def retire(self, process: Popen, how: signal.Signals) -> None:
        del self.members[process]
        self.gateways.pop(process, None)
        process.send_signal(how)

    async def supervise(self) -> None:
        while True:
            for process in [process for process in self.members if process.poll() is not None]:
                service = self.members.pop(process)
                self.gateways.pop(process, None)
                self.crashed.append(process.pid)
                self._ledger.require(process.returncode == CRASHED, f"A {service} died by itself: {process.log.name}.")
                self.add(service)
            await asyncio.sleep(0.1)

    async def workers(self) -> dict[Popen, tuple[str, int]]:
        """Each member that has a lease, with its name on the bus and how many jobs it holds."""
        by_pid, queues = {process.pid: process for process in self.members}, []
        with suppress(RedisError):
            queues = (await census(self.redis, self.keys)).queues
        leased = {int(name.split("-")[-2]): (name, held) for queue in queues for name, held in queue.workers.items()}
        return {by_pid[pid]: found for pid, found in leased.items() if pid in by_pid}

    async def busy(self, service: str, rng: random.Random) -> tuple[Popen, str]:
        """A worker that holds a job right now, and its name."""

        async def candidates() -> list[tuple[Popen, str]]:
            workers = (await self.workers()).items()
            return [(process, name) for process, (name, held) in workers if held and self.members[process] == service]

        found, draw = await eventually(candidates, PATIENCE_SECONDS), rng.random()
        return found[int(draw * len(found))]

    async def held_by(self, worker: str) -> list[str]:
        """The ids of an llm-worker's jobs."""
        stream = self.keys.jobs("questions")
        pending = await self.redis.xpending_range(stream, SERVICES["questions"], "-", "+", 1000, worker)
        entries = [await self.redis.xrange(stream, one["message_id"], one["message_id"]) for one in pending]
        return [fields[b"job"].decode() for found in entries for _, fields in found]

    async def at_strength(self) -> None:
        async def all_ready() -> bool:
            return {*await self.workers(), *self.gateways} == set(self.members)

        await eventually(all_ready, PATIENCE_SECONDS)

    def kill_redis(self) -> None:
        self.processes.redis.kill()
        self.processes.redis.wait()

    def start_redis(self) -> None:
        self.processes.redis = self.processes.start(*self._redis_command)

    @property
    def redis_files(self) -> Path:
        return self.processes.folder / "redis" / "appendonlydir"

    async def _admit(self, process: Popen, client: Client) -> None:
        async def ready() -> bool:
            with suppress(OSError, EOFError):
                return (await client.get("/readyz")).status == 200
            return False

        await eventually(ready, PATIENCE_SECONDS)
        self.gateways[process] = client
