import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from tabmate.runtime.connection import connect, private_socket
from tabmate.runtime.settings import Settings
from tabmate.stores.keys import Keys
from tabmate_cli.private_redis import private_redis
from tests.support.waiting import accepts, wait_until

pytest_plugins = [
    "tests.support.browser",
    "tests.support.fixtures",
    "tests.support.postgres",
    "tests.support.redis_servers",
    "tests.support.trace_reports",
]


@pytest.fixture(autouse=True)
def _no_ambient_settings(monkeypatch, tmp_path):
    """Keep the developer's own environment and `.env` out of every test."""
    names = {*Settings.model_fields, "openai_base_url"}
    for name in [name for name in os.environ if name.lower() in names]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def redis_url():
    """A real Redis for the whole run: a container where a Docker engine runs, else the one that `tabmate up` uses."""
    with _in_container() if _docker_runs() else _private() as url:
        yield url


@pytest.fixture
async def redis(redis_url):
    async with connect(Settings(redis_url=redis_url)) as client:
        yield client


@pytest.fixture
def keys():
    return Keys(f"test-{uuid.uuid4().hex[:8]}")


def _docker_runs():
    # Asked through the command, because the Python client leaks a socket when no engine answers.
    docker = shutil.which("docker")
    return docker and subprocess.run([docker, "version"], capture_output=True, check=False).returncode == 0


@contextmanager
def _in_container():
    from testcontainers.community.redis import RedisContainer

    with RedisContainer("redis:8-alpine") as container:
        yield f"redis://{container.get_container_host_ip()}:{container.get_exposed_port(6379)}"


@contextmanager
def _private():
    with (
        tempfile.TemporaryDirectory() as folder,
        private_redis(Path(folder)) as private,
        subprocess.Popen(private.command) as server,
    ):
        try:
            wait_until(lambda: accepts(private_socket(Path(folder))))
            yield private.url
        finally:
            server.terminate()
