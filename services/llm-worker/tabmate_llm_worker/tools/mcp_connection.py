"""The connection to one MCP server, kept up for as long as the worker runs."""

import asyncio
import json
import math
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TextIO

import anyio
import httpx2
import structlog
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from tabmate.errors import TabmateError, Unavailable
from tabmate_llm_worker.tools.mcp_config import ServerConfig
from tabmate_llm_worker.tools.tool import Unanswered

log = structlog.get_logger()


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    connect: float = 60  # `npx` and `uvx` may first have to download the server
    check: float = 10
    between_checks: float = 15
    first_retry: float = 0.25


class Connection:
    def __init__(self, name: str, config: ServerConfig, timing: Timing, stderr: TextIO | None = None) -> None:
        """`stderr` takes a program's error output, which otherwise joins this process's."""
        self.name = name
        self.config = config
        self._timing = timing
        self._stderr = stderr
        self.tools: list[types.Tool] = []
        """Empty while the server is away."""
        self.tried = asyncio.Event()
        """Set once the first attempt to connect has ended, well or not."""
        self._client: Client | None = None
        self._check_now = asyncio.Event()
        self._calls = 0
        self._scope = anyio.CancelScope()

    async def keep(self) -> None:
        """Until `close`. The SDK's scopes must be entered and left by one task, which is this one."""
        pause = self._timing.first_retry
        with self._scope:
            while True:
                try:
                    await self._serve()
                except Exception as error:
                    if self._client or not self.tried.is_set():
                        log.warning("An MCP server is away, with its tools.", server=self.name, reason=_reason(error))
                        pause = self._timing.first_retry
                self._client = None
                self.tried.set()
                await asyncio.sleep(pause)
                pause = min(2 * pause, self._timing.between_checks)

    def close(self) -> None:
        # Not Task.cancel, which could cut short the SDK's ending of the server's process.
        self._scope.cancel()

    async def call(self, tool: str, arguments: dict[str, Any]) -> str:
        """The result as text. A call is never sent twice, since the server may have acted on the first."""
        away = f"The {self.name} server is not answering."
        if not (self._client and self.tools):
            raise Unavailable(away)
        self._calls += 1
        try:
            result = await self._client.call_tool(tool, arguments)
        except BaseException as error:  # with a call that was timed out
            self._check_now.set()
            if isinstance(error, ConnectionClosedError | SessionNotFoundError):
                raise Unanswered(away) from error
            if isinstance(error, MCPError):
                raise TabmateError(error.message) from error
            raise
        finally:
            self._calls -= 1
        if result.is_error:
            raise TabmateError(_text(result))
        return _text(result)

    async def _serve(self) -> None:
        identity = types.Implementation(name="tabmate", version=version("tabmate"))
        # Results are only read as text, so there is no call to check them against a schema.
        client = Client(self._transport(), client_info=identity, cache=None, validate_tool_results=False)
        with anyio.fail_after(self._timing.connect) as limit:
            async with client:
                try:
                    self.tools = await self._list_tools(client)
                    self._client = client
                    self.tried.set()
                    log.info("An MCP server is connected.", server=self.name, tools=len(self.tools))
                    while True:
                        limit.deadline = math.inf
                        await self._next_check()
                        limit.deadline = anyio.current_time() + self._timing.check
                        self.tools = await self._list_tools(client)  # the sign of life, and any new tools
                finally:
                    self.tools = []

    async def _list_tools(self, client: Client) -> list[types.Tool]:
        page = await client.list_tools()
        tools = {tool.name: tool for tool in page.tools}
        followed = set()
        # An empty cursor is a cursor. Some servers end their list with one all the same, and then begin again
        # or refuse it.
        while page.next_cursor is not None and page.next_cursor not in followed:
            followed.add(page.next_cursor)
            try:
                page = await client.list_tools(cursor=page.next_cursor)
            except MCPError as error:
                if page.next_cursor or error.code != types.INVALID_PARAMS:
                    raise
            tools |= {tool.name: tool for tool in page.tools}
        return [tool for tool in tools.values() if self.config.offers(tool.name)]

    async def _next_check(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._timing.between_checks):
                    await self._check_now.wait()
            # A server that does one thing at a time is busy during a call, not dead.
            if self._check_now.is_set() or not self._calls:
                self._check_now.clear()
                return

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        config = self.config
        if config.url:
            async with (
                httpx2.AsyncClient(
                    headers=config.headers, timeout=httpx2.Timeout(self._timing.check, read=None)
                ) as http,
                streamable_http_client(config.url, http_client=http, keep_open_on_network_error=True) as streams,
            ):
                yield streams
        else:
            # The SDK adds PATH, HOME and a few more. Tabmate's own keys do not reach the server.
            program = StdioServerParameters(**config.model_dump(include={"command", "args", "env", "cwd"}))
            async with stdio_client(program, errlog=self._stderr or sys.stderr) as streams:
                yield streams


def _text(result: types.CallToolResult) -> str:
    """The structured content follows the text, which may be only a remark such as "Found 3 orders"."""
    texts = [_text_of_part(part) for part in result.content]
    structured = result.structured_content
    if structured is not None and not _repeats(structured, texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    return "\n".join(texts)


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Most servers send the same data both ways. Python's wraps a plain value or a list as `result`."""
    values = [_parsed(text) for text in texts]
    if structured in values:
        return True
    return bool(texts) and any(structured == {"result": value} for value in (*texts, *values, texts, values))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _text_of_part(part: types.ContentBlock) -> str:
    match part:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"{part.name}: {part.uri}"
    return f"({part.type} content, which cannot be shown)"


def _reason(error: BaseException) -> str:
    """Only what is known to hold no address or header, either of which may hold a secret."""
    if isinstance(error, BaseExceptionGroup):
        return _reason(error.exceptions[0])
    if isinstance(error, ConnectionClosedError) and error.__cause__:
        return type(error.__cause__).__name__
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}: {error.filename}"
    return error.message if isinstance(error, MCPError) else type(error).__name__
