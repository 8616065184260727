"""`tabmate serve`: one service in this process."""

import asyncio
import gc
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from redis.asyncio import Redis

    from tabmate.bus.worker import Worker
    from tabmate.runtime.settings import Settings
    from tabmate.stores.keys import Keys

    OpenWorker = Callable[[Settings, Redis, Keys], AbstractAsyncContextManager[Worker]]

_OPEN_FILES = 10_240  # the most that every macOS grants

serve = typer.Typer(no_args_is_help=True, help="Run one service. Any number of copies can share the same settings.")


@serve.command()
def gateway(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    published_as: Annotated[
        str | None, typer.Option(help="In a container: its entry in `ports`, such as 127.0.0.1:8000:8000.")
    ] = None,
) -> None:
    """The HTTP API."""
    from tabmate.runtime.ports import claimable_port
    from tabmate_gateway import service

    settings = _prepare("gateway")
    if settings.agent_dir:
        asyncio.run(_check_folder(settings))
    service.serve(settings, host, claimable_port(host, port), published_as)


@serve.command()
def llm_worker() -> None:
    """The agent, which answers questions."""
    from tabmate_llm_worker.service import open_worker

    _work("llm-worker", open_worker, runs_the_folder=True)


@serve.command()
def transcriber() -> None:
    """Speech to text."""
    from tabmate_transcriber.service import open_worker

    _work("transcriber", open_worker)


@serve.command()
def interactions() -> None:
    """The analysis of traces."""
    from tabmate_interactions.service import open_worker

    # While a thread analyses, the event loop waits this long for the interpreter after each read or write of Redis.
    # A finding takes dozens of those, and Python's own interval is 5 ms.
    sys.setswitchinterval(0.001)
    _work("interactions", open_worker)


@serve.command()
def model(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one. Workers find it by themselves.")] = 0,
) -> None:
    """Run the local model as an OpenAI-compatible server, shared by all workers."""
    from tabmate_model.service import run_model

    # There is nothing to save, and neither a download nor llama.cpp can be interrupted from Python.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(run_model(_prepare("model"), host, port))


def _prepare(service: str) -> "Settings":
    from tabmate.runtime.logs import configure_logging
    from tabmate.runtime.settings import load_settings
    from tabmate.runtime.telemetry import configure_tracing

    settings = load_settings()
    configure_logging(service, settings.log_level)
    configure_tracing(service)
    # Each sidebar and each model call holds a socket, and a shell allows 1,024 of them, or on macOS 256.
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, min(most, _OPEN_FILES)), most))
    # Without this the collector walks every imported module again and again, and all streams pause while it does.
    gc.freeze()
    gc.set_threshold(20_000)
    return settings


async def _check_folder(settings: "Settings") -> None:
    from tabmate.runtime.connection import connect
    from tabmate.stores.running_folders import RunningFolder

    async with connect(settings) as redis:
        await RunningFolder(redis, settings).check()


def _work(service: str, open_worker: "OpenWorker", *, runs_the_folder: bool = False) -> None:
    import uvloop

    from tabmate.runtime.connection import connect
    from tabmate.runtime.probes import Probes, serving
    from tabmate.stores.keys import Keys
    from tabmate.stores.running_folders import RunningFolder

    async def until_signalled(settings: "Settings") -> None:
        probes, stopping = Probes(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        async with AsyncExitStack() as stack:
            if settings.metrics_port:
                stack.enter_context(serving(settings.metrics_port, probes))
            redis = await stack.enter_async_context(connect(settings))
            if runs_the_folder:
                await stack.enter_async_context(RunningFolder(redis, settings).held())
            worker = await stack.enter_async_context(open_worker(settings, redis, Keys(settings.agent_name)))
            probes.check_ready = worker.check_ready
            await worker.run(until=stopping)

    uvloop.run(until_signalled(_prepare(service)))
