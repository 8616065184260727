"""Wait on a condition, never on a sleep."""

import asyncio
import inspect
import socket
import time


def wait_until(probe, timeout=60):
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        time.sleep(0.02)
    return value


async def eventually(probe, timeout=60):
    deadline = time.monotonic() + timeout
    while True:
        value = probe()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        await asyncio.sleep(0.02)


def accepts(socket_path):
    """Whether a server listens on this Unix socket, whose file appears a moment before it does."""
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(socket_path)) == 0
