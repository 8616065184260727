"""Lets a reply's tokens gather in the kernel between two reads, where each would otherwise wake the process."""

import asyncio
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2

_GATHERED_BYTES = 16 * 2**10


def transport_of(response: httpx2.Response) -> asyncio.Transport | None:
    """The SDK's aiohttp adapter offers no public way to its connection. Without it, tokens only cost more to read."""
    stream: Any = response.stream
    try:
        transport: asyncio.Transport | None = stream._stream._aiohttp_response.connection.transport
    except AttributeError:
        return None
    return transport


@contextmanager
def reads_deferred(transport: asyncio.Transport | None) -> Iterator[None]:
    """Only on Linux, which wakes the reader when the mark is lowered again.

    `pause_reading` would not do: under TLS, it goes on reading the socket.
    """
    _set_low_water_mark(transport, _GATHERED_BYTES)
    try:
        yield
    finally:
        _set_low_water_mark(transport, 1)


def _set_low_water_mark(transport: asyncio.Transport | None, size: int) -> None:
    if sys.platform != "linux" or not transport or transport.is_closing():
        return
    connection = transport.get_extra_info("socket")
    if connection:
        with suppress(OSError):  # it has just been closed
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)
