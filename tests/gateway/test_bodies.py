"""Large request bodies: checked before they are read, and held to a budget and a deadline."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from fastapi import HTTPException, Request

from tabmate_gateway.access.body_budget import TOTAL_BYTES, BodyBudget
from tabmate_gateway.bodies import BodyLimit, LimitedRequest
from tests.support.waiting import eventually

MB = 2**20
NO_SPANS = b'{"resourceSpans": []}'


@asynccontextmanager
async def stalled_export(client, size):
    """Entered once the gateway has begun to read the body, none of which comes."""
    address = urlsplit(client.url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {size}\r\nExpect: 100-continue"
    writer.write(f"POST /v1/traces HTTP/1.1\r\n{head}\r\n\r\n".encode())
    try:
        assert b" 100 " in await reader.readline()
        yield
    finally:
        writer.transport.abort()


async def test_past_the_budget_a_body_is_refused_unread_while_smaller_ones_get_through(copilot):
    client, large = await copilot("interactions"), NO_SPANS.ljust(41 * MB)

    async with AsyncExitStack() as stack:
        for _ in range(2):
            await stack.enter_async_context(stalled_export(client, 57 * MB))
        refused = await client.post("/v1/traces", b"", {"Content-Length": len(large)})
        assert (refused.status, refused.headers["retry-after"]) == (503, "5")
        assert (await client.post("/v1/traces", NO_SPANS.ljust(MB))).status == 200

    async def is_accepted():
        return (await client.post("/v1/traces", large)).status == 200

    await eventually(is_accepted)


@pytest.mark.parametrize("route", ["interactions", "transcriptions"])
async def test_an_upload_to_the_session_of_another_user_is_refused_unread(copilot, route):
    client = await copilot("gateway", api_keys="ana:first,bo:second")
    hers = await replace(client, token="first").session()

    response = await replace(client, token="second").post(f"/sessions/{hers}/{route}", b"", {"Content-Length": 30 * MB})

    assert response.status == 404


def test_one_user_leaves_room_for_another_and_all_stay_within_the_budget():
    budget, sizes = BodyBudget(), [2**power for power in range(26, 16, -1) for _ in range(10)]

    held = {user: sum(size for size in sizes if budget.resize(user, 0, size)) for user in ("ana", "bo", "cy")}

    assert held["bo"] > 32 * MB
    assert sum(held.values()) < TOTAL_BYTES


async def test_a_body_that_stalls_is_given_up_and_frees_its_share():
    messages, budget = asyncio.Queue(), BodyBudget()
    messages.put_nowait({"type": "http.request", "body": b"begun", "more_body": True})
    request = Request({"type": "http", "headers": [(b"content-length", b"%d" % (90 * MB))]}, messages.get)

    with LimitedRequest(request, BodyLimit(90 * MB, "", stall_seconds=0.01), budget, "ana") as limited:
        with pytest.raises(HTTPException) as refusal:
            await limited.body()
        assert not budget.resize("ana", 0, 90 * MB)

    assert refusal.value.status_code == 408
    assert budget.resize("ana", 0, 90 * MB)
