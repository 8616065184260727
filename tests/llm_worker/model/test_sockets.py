"""Reads that are put off while a busy worker waits for its next batch."""

import asyncio
import socket
import ssl
import sys

import pytest

from tabmate.runtime.clients import openai_client
from tabmate.runtime.settings import Provider
from tabmate_llm_worker.model.sockets import reads_deferred, transport_of
from tests.support.provider import says
from tests.support.redis_servers import self_signed
from tests.support.waiting import eventually


async def test_the_locked_sdk_still_shows_a_streams_connection(provider):
    provider.queue(says("One", 0.5, "two"))
    async with (
        openai_client(Provider("compatible", provider.url, "", ("scripted",))) as client,
        client.chat.completions.with_streaming_response.create(model="", messages=[], stream=True) as response,
    ):
        assert transport_of(response.http_response).get_extra_info("socket")


@pytest.mark.skipif(sys.platform != "linux", reason="reads are put off only on Linux")
@pytest.mark.parametrize("tls", [False, True])
async def test_what_comes_meanwhile_waits_in_the_kernel_and_is_read_afterwards(tls, tmp_path):
    serving = trusting = None
    if tls:
        certificate = self_signed(tmp_path / "key.pem")
        serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        serving.load_cert_chain(certificate)
        trusting = ssl.create_default_context(cafile=certificate)
    accepted = asyncio.Queue()
    async with await asyncio.start_server(
        lambda _, out: accepted.put_nowait(out), "127.0.0.1", 0, ssl=serving
    ) as server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname(), ssl=trusting)
        sender = await accepted.get()
        sender.write(b"!")
        await reader.readexactly(1)  # and with it the last of the handshake
        reading = asyncio.create_task(reader.readexactly(5))

        with reads_deferred(writer.transport), writer.get_extra_info("socket").dup() as raw:
            sender.write(b"token")
            for _ in range(20):
                await asyncio.sleep(0)
            assert not reading.done()
            assert raw.recv(1, socket.MSG_PEEK)

        await eventually(reading.done)
        assert reading.result() == b"token"
        for end in (sender, writer):
            end.transport.abort()
