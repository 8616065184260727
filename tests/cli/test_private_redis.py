import asyncio
import math
import stat
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from tabmate.errors import SetupError
from tabmate.runtime.connection import connect, private_socket
from tabmate.runtime.settings import Settings
from tabmate.stores.deleting import keep_rewriting
from tabmate.stores.keys import Keys
from tabmate.stores.sessions import Sessions
from tabmate_cli.private_redis import installed_server, private_redis
from tests.support.waiting import accepts, eventually, wait_until


@contextmanager
def running(data_dir):
    with private_redis(data_dir) as private, subprocess.Popen(private.command, pass_fds=[private.lock]) as server:
        try:
            wait_until(lambda: accepts(private_socket(data_dir)))
            yield server
        finally:
            server.terminate()


@pytest.mark.parametrize("name", ["data", "Application Support/d'ü #1?%20", "long" * 40])
async def test_only_its_user_can_reach_it_and_a_service_finds_it_by_the_data_dir(tmp_path, name):
    data_dir = tmp_path / name
    with running(data_dir) as server:
        async with connect(Settings(data_dir=data_dir)) as redis:
            assert (await redis.info("server"))["process_id"] == server.pid
        assert psutil.Process(server.pid).net_connections("inet") == []
        for folder in (data_dir / "redis", private_socket(data_dir).parent):
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700


async def test_data_outlives_a_restart_and_deleted_data_leaves_the_disk(tmp_path):
    def on_disk(text):
        with suppress(FileNotFoundError):  # a rewrite replaced the file meanwhile
            return any(text in file.read_bytes() for file in tmp_path.rglob("*.aof*") if file.is_file())
        return True

    with running(tmp_path):
        async with connect(Settings(data_dir=tmp_path)) as redis:
            await redis.mset({"kept": "kept-text", "gone": "gone-text"})
            await redis.delete("gone")
    assert on_disk(b"gone-text")

    with running(tmp_path):
        async with connect(Settings(data_dir=tmp_path)) as redis:
            uploads = [-math.inf]
            rewriting = asyncio.create_task(keep_rewriting(redis, Keys("a"), lambda: uploads[-1], every=0.1))
            await eventually(lambda: not on_disk(b"gone-text"))
            await redis.set("payload", "unmasked-text")
            await eventually(lambda: on_disk(b"unmasked-text"))
            await redis.delete("payload")
            uploads.append(time.monotonic())
            await eventually(lambda: not on_disk(b"unmasked-text"))
            uploads.append(-math.inf)
            sessions = Sessions(redis, Keys("a"))
            session = await sessions.create("ana", ["later-text"], "")
            await eventually(lambda: on_disk(b"later-text"))
            await sessions.delete("ana", session.id)
            await eventually(lambda: not on_disk(b"later-text"))
            rewriting.cancel()
            assert await redis.get("kept") == b"kept-text"


def test_the_files_stay_claimed_while_redis_runs_even_if_its_parent_let_go(tmp_path):
    with private_redis(tmp_path) as private:
        server = subprocess.Popen(private.command, pass_fds=[private.lock])
    with server:
        try:
            with pytest.raises(SetupError, match="Another `tabmate up` is using"), private_redis(tmp_path):
                pass
        finally:
            server.kill()
    with private_redis(tmp_path):
        pass


def test_a_data_dir_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match=r"DATA_DIR: .* cannot be written"), private_redis(tmp_path / "file"):
        pass


def test_a_redis_that_is_too_old_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    for name, version in (("redis-server", "6.0.16"), ("valkey-server", "8.1.0")):
        assert installed_server() is None
        (tmp_path / name).write_text(f"#!/bin/sh\necho server v={version} sha=0\n")
        (tmp_path / name).chmod(0o755)
    assert installed_server() == str(tmp_path / "valkey-server")
