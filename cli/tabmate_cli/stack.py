"""All of Tabmate on one machine: what to start, in which order, and what to tell the user once it answers."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from contextlib import nullcontext, suppress
from typing import Any

import structlog
from redis.asyncio import Redis
from redis.exceptions import BusyLoadingError, RedisError

from tabmate.agent_folder.folder import load_agent_folder
from tabmate.errors import SetupError
from tabmate.jobs.job import QUEUES
from tabmate.runtime.connection import cannot_write_to_disk, connect, explain
from tabmate.runtime.ports import EVERY_ADDRESS, claimable_port, http_url
from tabmate.runtime.settings import Settings
from tabmate.runtime.tasks import cancel
from tabmate.stores.keys import Keys
from tabmate.stores.running_folders import RunningFolder
from tabmate_cli.private_redis import PrivateRedis, private_redis
from tabmate_cli.supervisor import Child, Supervisor
from tabmate_cli.terminal import SETUP_EXIT_CODE
from tabmate_gateway.access.exposure import check_exposure
from tabmate_gateway.access.limits import Limits
from tabmate_model.weights import candidates

log = structlog.get_logger()

_STOP_SECONDS = 5
_STOPPED_LAST = ("model", "redis")  # the others need these to finish their answers


def run_stack(settings: Settings, host: str, port: int, workers: int, epilogue: str = "") -> int:
    """Run until told to stop, and return the exit code. `epilogue` is printed after the welcome."""
    _check(settings, host, port)
    with nullcontext() if settings.redis_url else private_redis(settings.data_dir) as private:
        if private:
            settings = settings.model_copy(update={"redis_url": private.url, "redis_rewrite": True})
        return asyncio.run(_Stack(settings, private, host, port, workers).run(epilogue))


def _check(settings: Settings, host: str, port: int) -> None:
    """The children would find these faults too, but say so amid each other's logs, and some several times."""
    check_exposure(settings, host)
    claimable_port(host, port)
    load_agent_folder(settings)
    if settings.rate_limit:
        Limits(settings, connect(settings), Keys(settings.agent_name))
    if not settings.provider:
        candidates(settings.local_model)


def services(settings: Settings, host: str, port: int, workers: int) -> list[Child]:
    """The processes besides Redis, the gateway first."""
    numbered = [f"llm-worker {number + 1}" for number in range(workers)] if workers > 1 else ["llm-worker"]
    env = {"REDIS_URL": settings.redis_url or "", "REDIS_REWRITE": str(settings.redis_rewrite)}
    # -P keeps the user's own files, such as a `redis.py` in this folder, from being imported in a library's place.
    serve = [sys.executable, "-P", "-m", "tabmate_cli", "serve"]
    children = [Child("gateway", [*serve, "gateway", "--host", host, "--port", str(port)], env)]
    for offset, name in enumerate([*numbered, "transcriber", "interactions"]):
        metrics = {"METRICS_PORT": str(settings.metrics_port + offset)} if settings.metrics_port else {}
        children.append(Child(name, [*serve, name.split()[0]], env | metrics))
    if not settings.provider:
        children.append(Child("model", [*serve, "model"], env))
    return children


class _Stack:
    def __init__(self, settings: Settings, private: PrivateRedis | None, host: str, port: int, workers: int) -> None:
        self._settings, self._private, self._host, self._port = settings, private, host, port
        self._services = services(settings, host, port, workers)

    async def run(self, epilogue: str) -> int:
        signalled = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, signalled.set)

        async with Supervisor() as supervisor, connect(self._settings) as redis:
            try:
                await _until_one_ends(
                    self._serve(supervisor, redis, epilogue), signalled.wait(), supervisor.misconfigured.wait()
                )
            finally:
                if signalled.is_set():
                    log.info("Stopping.")
                signalled.clear()
                # A second signal cuts the wait short.
                names = [child.name for child in self._services if child.name not in _STOPPED_LAST]
                await _until_one_ends(supervisor.stop(names, _STOP_SECONDS), signalled.wait())
                await supervisor.stop(_STOPPED_LAST, _STOP_SECONDS)
            return SETUP_EXIT_CODE if supervisor.misconfigured.is_set() else 0

    async def _serve(self, supervisor: Supervisor, redis: Redis, epilogue: str) -> None:
        await self._reach_redis(supervisor, redis)
        await RunningFolder(redis, self._settings).check()
        for child in self._services:
            await supervisor.start(child)
        while not await self._ready(redis):  # noqa: ASYNC110 - other processes, so there is no event to wait for
            await asyncio.sleep(0.1)
        print(self._welcome() + epilogue, flush=True)
        await asyncio.Event().wait()

    async def _reach_redis(self, supervisor: Supervisor, redis: Redis) -> None:
        private = self._private
        process = None
        if private:
            process = await supervisor.start(Child("redis", private.command, pass_fds=[private.lock]))
        while True:
            try:
                await redis.ping()
                return
            except BusyLoadingError:
                pass
            except RedisError as error:
                if not (private and process) or cannot_write_to_disk(error):
                    raise SetupError(explain(error, self._settings)) from None
                if process.returncode is not None:
                    raise SetupError(
                        f"Redis did not start: {private.last_log_line()} See {private.log_file}."
                    ) from None
            await asyncio.sleep(0.02)

    async def _ready(self, redis: Redis) -> bool:
        """Whether a request would be taken: the gateway listens, and each queue has a worker."""
        keys = Keys(self._settings.agent_name)
        with suppress(OSError, RedisError):
            _, writer = await asyncio.open_connection(self._reachable_host(), self._port)
            writer.close()
            now, _ = await redis.time()
            return all([await redis.zcount(keys.leases(queue), now * 1000, "+inf") for queue in QUEUES])
        return False

    def _reachable_host(self) -> str:
        return "localhost" if self._host in (*EVERY_ADDRESS, "127.0.0.1") else self._host

    def _welcome(self) -> str:
        url = http_url(self._reachable_host(), self._port)
        provider = self._settings.provider
        model = "the local one, which says below when it is ready. For better answers, put a provider's key in .env."
        if provider:
            model = f"{provider.models[0]} ({provider.kind})"
        return (
            f"\nTabmate is running at {url}\n\n"
            f"  Try it      open {url} in a browser\n"
            f"  Extension   in Browser Copilot, add a copilot with the URL {url}\n"
            f"  Model       {model}\n"
            "  Stop        Ctrl-C\n"
        )


async def _until_one_ends(*work: Coroutine[Any, Any, object]) -> None:
    """Run these until one of them ends or fails, and cancel the others."""
    tasks = [asyncio.create_task(coroutine) for coroutine in work]
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in pending:
        cancel(task)
    await asyncio.gather(*pending, return_exceptions=True)
    for task in done:
        task.result()
