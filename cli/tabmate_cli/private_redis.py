"""The Redis that `tabmate up` runs for itself: on no port, behind a socket that only its user can reach."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import structlog

from tabmate.errors import SetupError
from tabmate.runtime.connection import private_socket, socket_url
from tabmate.runtime.downloads import build_once

log = structlog.get_logger()

OLDEST_VERSION = 7


@dataclass(frozen=True)
class PrivateRedis:
    url: str
    command: list[str]
    lock: int
    """A descriptor for Redis to inherit, so that its files stay locked for as long as it may write to them."""
    log_file: Path

    def last_log_line(self) -> str:
        lines = self.log_file.read_text(errors="replace").splitlines() if self.log_file.exists() else []
        return lines[-1].partition(" # ")[2] if lines else ""


@contextmanager
def private_redis(data_dir: Path) -> Iterator[PrivateRedis]:
    """Claim `data_dir`, and say how to run Redis on it."""
    folder, socket = data_dir / "redis", private_socket(data_dir)
    log_file = folder / "redis.log"
    try:
        for private in (folder, socket.parent):
            _make_private(private)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise SetupError(f"DATA_DIR: {error.filename} cannot be written: {error.strerror}.") from None
    with lock:
        if not _acquire(lock.fileno()):
            raise SetupError(f"Another `tabmate up` is using {data_dir}. Stop it, or give this one its own DATA_DIR.")
        log_file.unlink(missing_ok=True)
        options = {
            "port": 0,
            "unixsocket": socket,
            "unixsocketperm": 600,
            "dir": folder,
            "appendonly": "yes",
            "save": "",  # a snapshot would be a second copy of deleted data
            "maxmemory": _physical_memory() // 4,  # past it callers get a 503, where the system would kill Redis
            "logfile": log_file,
            "loglevel": "warning",
        }
        arguments = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        yield PrivateRedis(socket_url(socket), [redis_server(), *arguments], lock.fileno(), log_file)


def redis_server() -> str:
    """The path of a Redis server: the machine's own, or else conda-forge's, fetched once."""
    return installed_server() or str(build_once("redis-server-v1", _install) / "bin" / "redis-server")


def installed_server() -> str | None:
    for path in filter(None, map(shutil.which, ("redis-server", "valkey-server"))):
        said = subprocess.run([path, "--version"], capture_output=True, text=True, check=False).stdout
        version = re.search(r"v=(\d+)", said)
        if version and int(version[1]) >= OLDEST_VERSION:
            return path
    return None


def _install(folder: Path) -> None:
    import rattler

    async def install() -> None:
        wanted = f"redis-server >={OLDEST_VERSION}"
        packages = await rattler.solve(["conda-forge"], [wanted], virtual_packages=rattler.VirtualPackage.detect())
        log.info(f"Downloading Redis from conda-forge: {sum(package.size or 0 for package in packages) / 1e6:.0f} MB.")
        await rattler.install(packages, folder, show_progress=os.isatty(2))

    log.info(f"This machine has no Redis {OLDEST_VERSION} or later, so Tabmate fetches its own.")
    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class
        cause = str(error).partition("\n")[0]
        raise SetupError(f"Redis could not be downloaded ({cause}). Install redis-server, or set REDIS_URL.") from None


def _physical_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise SetupError(f"{folder} belongs to another user. Remove it, or choose another DATA_DIR.")
    folder.chmod(0o700)


def _acquire(lock: int) -> bool:
    """Waits a moment, since the Redis of an `up` that was just killed may still be closing its files."""
    deadline = time.monotonic() + 2
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.05)
    return False
