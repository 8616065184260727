"""An exporter that speaks gRPC never gets as far as a route, so it is recognised by its first bytes."""

import asyncio
from contextlib import suppress
from typing import Any

from redis.exceptions import RedisError
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tabmate.stores.exports import EXPLANATIONS, Exports

_PREFACE = b"PRI * HTTP/2.0\r\n"
_SETTINGS, _GOAWAY = 0x4, 0x7
_HTTP_1_1_REQUIRED = 0xD


def _frame(kind: int, payload: bytes) -> bytes:
    """RFC 9113, section 4.1, with no flags and no stream."""
    return len(payload).to_bytes(3) + bytes([kind, 0]) + bytes(4) + payload


# gRPC's clients quote the text of a GOAWAY in their own error.
_REFUSAL = _frame(_SETTINGS, b"") + _frame(
    _GOAWAY, bytes(4) + _HTTP_1_1_REQUIRED.to_bytes(4) + EXPLANATIONS["grpc"].encode()
)


class HintingProtocol(HttpToolsProtocol):
    """HTTP/1.1, which tells a gRPC exporter, the log and `tabmate doctor` what to set."""

    def __init__(self, *args: Any, exports: Exports, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._exports = exports
        self._speaks_grpc: bool | None = None

    def data_received(self, data: bytes) -> None:
        if self._speaks_grpc is None:
            self._speaks_grpc = data.startswith(_PREFACE)
            if self._speaks_grpc:
                self.transport.write(_REFUSAL)
                task = self.loop.create_task(self._count_and_close())
                self.tasks.add(task)
                task.add_done_callback(self.tasks.discard)
        if not self._speaks_grpc:
            super().data_received(data)

    async def _count_and_close(self) -> None:
        try:
            with suppress(RedisError):
                await self._exports.note_grpc()
            await asyncio.sleep(0.1)  # closing on a client that is still writing resets it before it has read
        finally:
            self.transport.close()
