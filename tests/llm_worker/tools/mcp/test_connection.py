"""A connection outlives whatever happens to its server."""

import asyncio
import os
import signal
import sys
from contextlib import asynccontextmanager

import psutil
import pytest
from structlog.testing import capture_logs

from tabmate.errors import TabmateError, Unavailable
from tabmate_llm_worker.tools.mcp_config import ServerConfig
from tabmate_llm_worker.tools.mcp_connection import Connection, Timing
from tests.llm_worker.tools.mcp import paged_server
from tests.support.waiting import eventually


@asynccontextmanager
async def connected(entry, **timing):
    connection = Connection("shop", ServerConfig(**entry), Timing(**timing))
    keeping = asyncio.create_task(connection.keep())
    try:
        await connection.tried.wait()
        yield connection
    finally:
        connection.close()
        await keeping


async def test_tools_are_called_over_stdio_and_the_server_ends_with_the_worker(stdio, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not for the server")
    async with connected({**stdio, "env": {"SHOP": "corner"}}) as shop:
        assert await shop.call("add", {"a": 2, "b": 3}) == "5"
        assert await shop.call("shop.photo", {}) == "The front door:\n(image content, which cannot be shown)"
        assert await shop.call("orders", {}) == 'Found 1 order.\n{"orders": [{"id": 7}]}'
        assert await shop.call("variable", {"name": "SHOP"}) == "corner"
        assert await shop.call("variable", {"name": "OPENAI_API_KEY"}) == "unset"
        with pytest.raises(TabmateError, match="The shop is closed"):
            await shop.call("refuse", {})
        with pytest.raises(TabmateError, match="valid integer"):
            await shop.call("add", {"a": "two", "b": 3})
        pid = int(await shop.call("pid", {}))

    assert not psutil.pid_exists(pid)


@pytest.mark.parametrize(("then", "more"), [("goes on", ["second"]), ("begins again", []), ("refuses", [])])
async def test_an_empty_cursor_is_followed_once(then, more):
    async with connected({"command": sys.executable, "args": [paged_server.__file__, then]}) as paged:
        assert [tool.name for tool in paged.tools] == ["first", *more]


async def test_a_program_that_dies_in_a_call_fails_that_call_and_is_started_again(stdio):
    async with connected(stdio) as shop:
        with pytest.raises(Unavailable, match="The shop server is not answering"):
            await shop.call("die", {})

        await eventually(lambda: not shop.tools)
        await eventually(lambda: shop.tools)
        assert await shop.call("add", {"a": 2, "b": 3}) == "5"


async def test_a_program_that_hangs_is_ended_and_replaced(stdio):
    async with connected(stdio, check=1) as shop:
        frozen = int(await shop.call("pid", {}))
        os.kill(frozen, signal.SIGSTOP)
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.1):
                await shop.call("pid", {})

        await eventually(lambda: not shop.tools)
        await eventually(lambda: shop.tools)
        assert int(await shop.call("pid", {})) != frozen
        assert not psutil.pid_exists(frozen)


async def test_a_web_server_is_used_whenever_it_is_up(port, start_http_server):
    entry = {"url": f"http://127.0.0.1:{port}/mcp?key=secret", "headers": {"Authorization": "Bearer secret"}}
    with capture_logs() as logs:
        async with connected(entry, between_checks=0.2) as shop:
            for _ in range(2):
                assert shop.tools == []
                with pytest.raises(Unavailable):
                    await shop.call("add", {"a": 2, "b": 3})

                server = start_http_server()
                await eventually(lambda: shop.tools)
                assert await shop.call("header", {"name": "authorization"}) == "Bearer secret"

                server.kill()
                await eventually(lambda: not shop.tools)

    assert [entry["log_level"] for entry in logs][:4] == ["warning", "info", "warning", "info"]
    assert "secret" not in str(logs)


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"command": "no-such-program"}, "No such file or directory"),
        ({"command": "sh", "args": ["-c", "cat > /dev/null"]}, "TimeoutError"),
        ({"command": "false"}, "Connection closed"),
    ],
)
async def test_a_program_that_is_no_server_is_logged_with_the_reason(entry, reason):
    with capture_logs() as logs:
        async with connected(entry, connect=0.5) as shop:
            assert shop.tools == []

    assert [(entry["server"], reason in entry["reason"]) for entry in logs] == [("shop", True)]
