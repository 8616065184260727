"""The connection to Redis, from `REDIS_URL`: plain, TLS, a Unix socket or Sentinel."""

import asyncio
import hashlib
import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from redis import exceptions as redis_errors
from redis.asyncio import BlockingConnectionPool, ConnectionPool, Redis
from redis.asyncio.connection import AbstractConnection, parse_url
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import Sentinel, SentinelConnectionPool
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, RedisError, ResponseError

from tabmate.errors import SetupError
from tabmate.runtime.settings import Settings

DEFAULT_URL = "redis://localhost:6379"
REDIS_FULL = "The copilot's Redis is full. Try again later."
DISK_FULL = "The copilot's Redis cannot write to its disk, which is probably full. Free some space there."
_SENTINEL_PORT = 26379
_AT_HAND = 8
_LONGEST_SOCKET_PATH = 100  # the kernel allows 103 bytes on macOS and 107 on Linux

# A URL's query may override these. A burst past `max_connections` waits its turn, for up to `timeout` seconds.
_DEFAULTS = {"max_connections": 64, "timeout": 10, "socket_timeout": 5, "socket_connect_timeout": 3}


def connect(settings: Settings) -> Redis:
    """A client that connects on first use. Replies are bytes.

    A command is never sent twice, since it may have run the first time: the caller decides what is safe to repeat.
    The pool replaces a connection that Redis has closed before it lends it out.
    """
    url = redis_url(settings)
    try:
        pool = _sentinel_pool(url) if "+sentinel" in urlsplit(url).scheme else _Pool(**_options(url))
        # This opens nothing, but meets an unknown option now and not at the first command.
        pool.make_connection()  # type: ignore[no-untyped-call]
    except (ValueError, TypeError, RedisError):
        # The library's own message may quote a piece of the password.
        raise SetupError(
            "REDIS_URL has a port or an option that is not valid. In a password, write / ? # as %2F %3F %23."
        ) from None
    if sys.version_info < (3, 12):
        pool.connection_class = type("Connection", (_SendsInItsOwnTask, pool.connection_class), {})
    return Redis.from_pool(pool)


def redis_url(settings: Settings) -> str:
    """`REDIS_URL`; else the private Redis of a `tabmate up` that runs on this `DATA_DIR`; else the usual port."""
    return settings.redis_url or private_url(settings.data_dir) or DEFAULT_URL


def private_url(data_dir: Path) -> str | None:
    socket = private_socket(data_dir)
    try:
        return socket_url(socket) if socket.stat().st_uid == os.getuid() else None
    except OSError:
        return None


def private_socket(data_dir: Path) -> Path:
    """Where the private Redis listens: beside its files, unless that path is too long for a socket."""
    beside = data_dir / "redis" / "redis.sock"
    if len(bytes(beside)) <= _LONGEST_SOCKET_PATH:
        return beside
    return Path("/tmp", f"tabmate-{hashlib.sha256(bytes(beside)).hexdigest()[:16]}", beside.name)


def socket_url(socket: Path) -> str:
    return f"unix://{quote(str(socket))}"


def cannot_write_to_disk(error: BaseException) -> bool:
    """Redis then refuses every write, and PING, with this code. In a pipeline, redis-py puts other words before it."""
    return isinstance(error, ResponseError) and "MISCONF " in str(error)


def failure_reason(error: BaseException) -> str:
    """For a log. The error's own words may quote a command, and so a user's text."""
    return DISK_FULL if cannot_write_to_disk(error) else type(error).__name__


def explain(error: RedisError | OSError, settings: Settings) -> str:
    """Why Redis could not be used, in a sentence that holds no password."""
    url = urlsplit(redis_url(settings))
    place = url.netloc.rpartition("@")[2] or unquote(url.path)
    if cannot_write_to_disk(error):
        return f"Redis at {place} cannot write to its disk, which is probably full. Free some space there."
    if not settings.redis_url:
        return f"No Redis can be used at {place}. Start `tabmate up` with this DATA_DIR, or set REDIS_URL."
    if isinstance(error, AuthenticationError):
        return f"Redis at {place} refused the user name or password in REDIS_URL."
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return f"The certificate of Redis at {place} is not trusted. Name its authority with ?ssl_ca_certs=FILE."
    if "+sentinel" in url.scheme:
        return f"No Sentinel at {place} names a master that answers. Check the name and passwords in REDIS_URL."
    return f"Redis at {place} cannot be used ({str(error).rstrip('.')}). Start it, or correct REDIS_URL."


def _options(url: str) -> dict[str, Any]:
    return {**_DEFAULTS, **parse_url(url), "retry": Retry(NoBackoff(), 0), "decode_responses": False}


class _SendsInItsOwnTask(AbstractConnection):
    """redis-py sends under `asyncio.wait_for`, which in Python 3.11 starts a task for each command.

    That is a fifth of a command's cost. It also drops a cancellation that comes as the send ends, so a job would run
    on after it was stopped or lost, and a worker would never end.
    """

    socket_timeout: float | None

    async def send_packed_command(self, command: Any, check_health: bool = True) -> None:
        if not self.is_connected:
            await self.connect_check_health(check_health=False)
        if check_health:
            await self.check_health()  # type: ignore[no-untyped-call]
        seconds, self.socket_timeout = self.socket_timeout, None
        try:
            async with asyncio.timeout(seconds):
                await super().send_packed_command(command, check_health=False)
        except TimeoutError:
            raise redis_errors.TimeoutError("Timeout writing to socket") from None
        finally:
            self.socket_timeout = seconds


class _Pool(BlockingConnectionPool):
    """Keeps a few connections at hand, since the pool's locks and timers are a third of a command's cost."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._at_hand: list[AbstractConnection] = []
        self._waiting = 0

    async def get_connection(self, *_: object, **__: object) -> Any:
        if not self._at_hand:
            self._waiting += 1
            try:
                return await super().get_connection()  # type: ignore[no-untyped-call]
            finally:
                self._waiting -= 1
        connection = self._at_hand.pop()
        try:
            await self.ensure_connection(connection)
        except BaseException:
            await super().release(connection)
            raise
        return connection

    async def release(self, connection: AbstractConnection) -> None:
        is_stale = connection.should_reconnect()  # type: ignore[no-untyped-call]
        if self._waiting or is_stale or len(self._at_hand) >= _AT_HAND:
            await super().release(connection)
        else:
            self._at_hand.append(connection)


class _SentinelPool(SentinelConnectionPool, BlockingConnectionPool):  # type: ignore[misc]
    """Asks the Sentinels for the master whenever it opens a connection, and waits when all are lent out."""

    async def aclose(self) -> None:
        await super().aclose()
        await self.sentinel_manager.aclose()


def _sentinel_pool(url: str) -> ConnectionPool:
    """From `redis[s]+sentinel://[user:password@]host[:port],host[:port]/master[/db][?options]`."""
    parts = urlsplit(url)
    credentials, at, hosts = parts.netloc.rpartition("@")
    master, _, db = parts.path.strip("/").partition("/")
    if not (hosts and master):
        raise SetupError("REDIS_URL must name the Sentinels and the master: redis+sentinel://host,host/mymaster.")
    addresses = [urlsplit(f"//{host.strip()}") for host in hosts.split(",")]

    options = _options(f"redis://{credentials}{at}/{db}?{parts.query}")
    options["ssl"] = parts.scheme.startswith("rediss")
    sentinels = Sentinel(
        [(address.hostname or "localhost", address.port or _SENTINEL_PORT) for address in addresses],
        sentinel_kwargs={
            **{name: value for name, value in options.items() if name.startswith("ssl")},
            "username": options.pop("sentinel_username", None),
            "password": options.pop("sentinel_password", None),
            # Short, because a Sentinel that is down delays the question to the next one.
            "socket_timeout": 1,
            "socket_connect_timeout": 1,
        },
    )
    return _SentinelPool(unquote(master), sentinels, **options)  # type: ignore[no-untyped-call]
