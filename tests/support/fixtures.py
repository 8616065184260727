"""A whole copilot for a test: real Redis, real sockets, and a scripted model."""

import asyncio
import json
import socket
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module

import pytest
import uvicorn

from tabmate.runtime.connection import connect
from tabmate.runtime.settings import Settings
from tabmate.stores.keys import Keys
from tabmate_gateway.app import create_app
from tests.support.client import Client
from tests.support.processes import Processes
from tests.support.provider import Provider
from tests.support.waiting import eventually


@pytest.fixture
def provider():
    with Provider().in_thread() as running:
        yield running


@pytest.fixture
def base_settings(redis_url, keys, provider):
    return {
        "redis_url": redis_url,
        "agent_name": keys.prefix,
        "openai_api_base": provider.url,
        "openai_api_key": "sk-scripted-secret",
        "model_name": "scripted",
        "memory_enabled": False,
        "embeddings": "none",
    }


@pytest.fixture
def processes(tmp_path, base_settings):
    with Processes(tmp_path, **base_settings) as started:
        yield started


@pytest.fixture
async def copilot(base_settings):
    """`await copilot(*services, **settings)` runs a gateway and workers in this process, and returns a `Client`."""
    async with AsyncExitStack() as stack:

        async def start(*services, **overrides):
            settings = Settings(**base_settings | overrides)
            for service in services or ["llm-worker"]:
                if service != "gateway":
                    await stack.enter_async_context(worker_running(service, settings))
            return await stack.enter_async_context(gateway_running(settings))

        yield start


@pytest.fixture
def agent_dir(tmp_path):
    """`agent_dir(tools="…", **manifest)` writes an agent folder."""

    def write(tools="", **manifest):
        folder = tmp_path / "agent"
        folder.mkdir(exist_ok=True)
        (folder / "manifest.json").write_text(json.dumps({"id": "t", "name": "T", "welcomeMessage": "Hi", **manifest}))
        (folder / "tools.py").write_text(tools)
        return folder

    return write


@asynccontextmanager
async def worker_running(service, settings):
    open_worker = import_module(f"tabmate_{service.replace('-', '_')}.service").open_worker
    keys = Keys(settings.agent_name)
    async with connect(settings) as redis, open_worker(settings, redis, keys) as worker, working(worker):
        yield worker


@asynccontextmanager
async def working(worker):
    stopping = asyncio.Event()
    task = asyncio.create_task(worker.run(until=stopping, drain_seconds=0))
    try:
        yield worker
    finally:
        stopping.set()
        await task


@asynccontextmanager
async def gateway_running(settings):
    config = uvicorn.Config(create_app(settings), log_config=None, ws="none", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        task = asyncio.create_task(server.serve([listener]))
        try:
            await eventually(lambda: server.started or task.done())
            yield Client(url)
        finally:
            server.should_exit = True
            await task
