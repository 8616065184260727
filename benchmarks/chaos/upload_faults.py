"""Many large exports at once, whole or stalling. Answers go on, and the gateway's memory stays bounded."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

import psutil

from benchmarks.chaos.ledger import Episode
from benchmarks.chaos.stage import Stage
from tabmate_gateway.bodies import STALL_SECONDS
from tests.support.client import Client
from tests.support.trace_builders import encode, flatten, otlp, request, span

_EXPORTERS = 20
_MB = 2**20
_MOST_GATEWAY_MB = 700


@dataclass(frozen=True)
class _Reply:
    status: int
    seconds: float


async def large_exports(stage: Stage, episode: Episode) -> None:
    steps = [span("step", n / 100, 0.01, tags={"app.detail": "x" * 5600}) for n in range(10_000)]
    body = encode(otlp(flatten(request(100, *steps)), uuid.uuid4().hex)).ljust(57 * _MB)
    replies = await _flood(stage, episode, lambda client: _export(client, body, len(body)))
    statuses = {reply.status for reply in replies}
    stage.ledger.require(statuses == {200, 503}, f"Twenty large exports got {statuses}.")


async def exports_stall(stage: Stage, episode: Episode) -> None:
    body = bytes(60 * _MB)
    replies = await _flood(stage, episode, lambda client: _export(client, body, len(body) + _MB))
    statuses = {reply.status for reply in replies}
    stage.ledger.require(statuses == {408, 503}, f"Twenty exports that stalled got {statuses}.")
    for reply in replies:
        if reply.status == 408:
            stage.ledger.timed("408 for a body that stalls", reply.seconds, STALL_SECONDS + 5)


async def _flood(stage: Stage, episode: Episode, send: Callable[[Client], Awaitable[_Reply]]) -> list[_Reply]:
    process, client = next(iter(stage.cluster.gateways.items()))
    gateway, redis = psutil.Process(process.pid), psutil.Process(stage.cluster.processes.redis.pid)
    gateway_mb = redis_mb = 0.0
    sending = asyncio.gather(*(send(client) for _ in range(_EXPORTERS)))
    while not sending.done():
        await asyncio.wait([sending], timeout=0.01)
        gateway_mb = max(gateway_mb, gateway.memory_info().rss / _MB)
        redis_mb = max(redis_mb, redis.memory_info().rss / _MB)

    print(f"  With {episode.fault}, the gateway peaked at {gateway_mb:.0f} MB, and Redis at {redis_mb:.0f} MB.")
    stage.ledger.require(gateway_mb < _MOST_GATEWAY_MB, f"With {episode.fault}, a gateway took {gateway_mb:.0f} MB.")
    for reply in sending.result():
        if reply.status == 503:
            stage.ledger.timed("503 past the budget for uploads", reply.seconds, 1)
    for met in stage.ledger.met_by(episode):
        stage.ledger.timed("Longest pause in an answer during large uploads", met.longest_pause, 1)
    return sending.result()


async def _export(client: Client, body: bytes, declared: int) -> _Reply:
    """Sends as an exporter does, without waiting to be asked for the body."""
    address = urlsplit(client.url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {declared}"
    began = time.monotonic()
    try:
        writer.write(f"POST /v1/traces HTTP/1.1\r\n{head}\r\n\r\n".encode())
        writer.write(body)
        status = int((await reader.readline()).split()[1])
        return _Reply(status, time.monotonic() - began)
    finally:
        writer.transport.abort()
