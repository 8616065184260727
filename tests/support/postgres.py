"""A real Postgres and a real pooler for the tests, and a relay through which either can be made to fail."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.waiting import wait_until

# Neither program will run as root.
OWNER = {"user": "nobody"} if os.geteuid() == 0 else {}


@contextmanager
def run_postgres():
    """Gives its URL, or None where there is no way to run one."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    with from_programs(Path(initdb).resolve().parent) if initdb else from_docker() as url:
        yield url


@contextmanager
def from_programs(programs):
    with owned_folder() as folder:
        setup = [programs / "initdb", "-D", folder, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run(setup, check=True, capture_output=True, cwd=folder, **OWNER)
        port = free_port()
        address = ["-h", "127.0.0.1", "-p", str(port)]
        with running([programs / "postgres", "-D", folder, "-k", folder, "-F", *address], folder):
            wait_until(lambda: subprocess.run([programs / "pg_isready", "-q", *address], check=False).returncode == 0)
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres"


@contextmanager
def from_docker():
    if not shutil.which("docker") or subprocess.run(["docker", "info"], check=False, capture_output=True).returncode:
        yield None
        return
    from testcontainers.community.postgres import PostgresContainer

    with PostgresContainer("postgres:17-alpine", driver=None) as container:
        yield container.get_connection_url()


@contextmanager
def run_pgbouncer(program, url):
    """In transaction mode, and wiping each server connection between transactions."""
    target, port = urlsplit(url), free_port()
    with owned_folder() as folder:
        password = f"password={target.password}" if target.password else ""
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={target.hostname} port={target.port} user={target.username} {password}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_reset_query_always = 1\n"
        )
        with running([program, "pgbouncer.ini"], folder, stop=signal.SIGKILL):
            wait_until(lambda: listens(port))
            yield at_port(url, port)


class Relay:
    """Passes connections on to a database while `state` is "up", drops them while "down", and swallows if "hung"."""

    def __init__(self, target, state):
        self.target, self.state = urlsplit(target), state

    async def serve(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection(self.target.hostname, self.target.port)
        await asyncio.gather(self.pump(reader, far_writer), self.pump(far_reader, writer))

    async def pump(self, reader, writer):
        try:
            with suppress(OSError):
                while (data := await reader.read(65536)) and self.state != "down":
                    if self.state == "up":
                        writer.write(data)
        finally:
            writer.close()


@asynccontextmanager
async def relay_to(url, state):
    relay, tasks = Relay(url, state), []
    server = await asyncio.start_server(
        lambda *ends: tasks.append(asyncio.create_task(relay.serve(*ends))), "127.0.0.1"
    )
    relay.url = at_port(url, server.sockets[0].getsockname()[1])
    try:
        yield relay
    finally:
        server.close()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def at_port(url, port):
    parts = urlsplit(url)
    return parts._replace(netloc=f"{parts.netloc.rpartition('@')[0]}@127.0.0.1:{port}").geturl()


@contextmanager
def owned_folder():
    with tempfile.TemporaryDirectory() as folder:
        if OWNER:
            shutil.chown(folder, **OWNER)
        yield Path(folder)


@contextmanager
def running(command, folder, stop=signal.SIGINT):
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL, **OWNER) as process:
        try:
            yield
        finally:
            process.send_signal(stop)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def postgres_server():
    with run_postgres() as url:
        if not url:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Postgres's programs, or Docker")
        yield url
