import asyncio
from functools import partial

import uvicorn
from starlette.responses import Response

from tabmate.stores.exports import Exports
from tabmate_gateway.grpc_hint import HintingProtocol
from tests.support.client import Client
from tests.support.waiting import eventually


async def test_an_exporter_that_speaks_grpc_is_told_what_to_set_and_http_is_served(redis, keys, unused_tcp_port):
    exports = Exports(redis, keys)
    protocol = partial(HintingProtocol, exports=exports)
    config = uvicorn.Config(Response(), port=unused_tcp_port, http=protocol, lifespan="off", ws="none", log_config=None)
    server = uvicorn.Server(config)
    serving = asyncio.create_task(server.serve())
    try:
        await eventually(lambda: server.started)
        assert (await Client(f"http://127.0.0.1:{unused_tcp_port}").get("/")).status == 200
        assert not await exports.was_sent_grpc()

        reader, writer = await asyncio.open_connection("127.0.0.1", unused_tcp_port)
        writer.write(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        assert b"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf" in await reader.read()
        writer.close()
        assert await exports.was_sent_grpc()
    finally:
        server.should_exit = True
        await serving
