"""The tools of an agent folder's MCP servers, under names that a provider accepts and that no other tool has."""

import asyncio
import re
import time
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import structlog

from tabmate import Context
from tabmate.errors import TabmateError, Unavailable
from tabmate_llm_worker.tools.mcp_config import is_read_only, read_servers
from tabmate_llm_worker.tools.outcomes import Outcome, Success
from tabmate_llm_worker.tools.tool import Tool, tool_failure

if TYPE_CHECKING:
    from mcp import types

    from tabmate_llm_worker.tools.mcp_connection import Connection

log = structlog.get_logger()

_FIRST_WAIT = 8  # seconds after the worker's start, during which a question waits for servers that are starting too
# Past either of these, OpenAI or Azure refuses the whole request.
_MOST_TOOLS, _LONGEST_NAME = 128, 64


class McpServers:
    def __init__(self, connections: Sequence["Connection"] = ()) -> None:
        self._connections = connections
        self._wait_until = time.monotonic() + _FIRST_WAIT
        # Kept when a server goes away, or a name would then come to mean another server's tool.
        self._shared_names: set[str] = set()
        self._left_out = 0

    async def started(self) -> None:
        for connection in self._connections:
            if not connection.tried.is_set():
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._wait_until - time.monotonic()):
                        await connection.tried.wait()

    def tools(self, beside: Collection[str]) -> list[Tool]:
        """Of the servers that are up. A tool whose name is not its alone gets its server's name in front."""
        listed = [(connection, tool) for connection in self._connections for tool in connection.tools]
        counts = Counter(_valid(tool.name) for _, tool in listed)
        self._shared_names |= {name for name, count in counts.items() if count > 1}
        taken = set(beside)
        tools = []
        for connection, tool in listed:
            name = _valid(tool.name)
            if name in taken or name in self._shared_names:
                name = _valid(f"{connection.name}_{tool.name}")
            if name in taken:
                name = _with_checksum(name, repr((connection.name, tool.name)))
            taken.add(name)
            tools.append(_as_tool(name, connection, tool))

        room = max(0, _MOST_TOOLS - len(beside))
        left_out = len(tools[room:])
        if left_out > self._left_out:
            log.warning("Some MCP tools are left out. Choose among them with includeTools.", left_out=left_out)
        self._left_out = left_out
        return tools[:room]


@asynccontextmanager
async def open_mcp_servers(folder: Path, stderr: TextIO | None = None) -> AsyncIterator[McpServers]:
    """Ready at once: the servers are reached in the background."""
    servers = read_servers(folder / "mcp.json")
    if not servers:
        yield McpServers()
        return
    from tabmate_llm_worker.tools.mcp_connection import Connection, Timing  # the SDK is slow to import

    connections = [Connection(name, config, Timing(), stderr) for name, config in servers.items()]
    keeping = [asyncio.create_task(connection.keep()) for connection in connections]
    try:
        yield McpServers(connections)
    finally:
        for connection in connections:
            connection.close()
        await asyncio.gather(*keeping)


def _as_tool(name: str, connection: "Connection", tool: "types.Tool") -> Tool:
    async def call(arguments: dict[str, Any], _: Context) -> Outcome:
        try:
            return Success(await connection.call(tool.name, arguments))
        except Unavailable:
            raise
        except TabmateError as error:  # in the server's own words
            return tool_failure(error.message)

    return Tool(
        name=name,
        description=tool.description or tool.title or "",
        parameters=tool.input_schema,
        function=call,
        confirm=connection.config.needs_approval(tool),
        read_only=is_read_only(tool),
        preview=lambda arguments: _with_defaults(arguments, tool.input_schema, tool.input_schema),
        roles=connection.config.roles,
    )


def _with_defaults(value: Any, schema: Any, root: dict[str, Any]) -> Any:
    """The value, and for each property that is left out, at any depth, the default that the server declares."""
    schema = _resolved(schema, root)
    if isinstance(value, list):
        return [_with_defaults(item, schema.get("items"), root) for item in value]
    properties = schema.get("properties")
    if not (isinstance(value, dict) and isinstance(properties, dict)):
        return value
    filled = dict(value)
    for name, declared in properties.items():
        if name in filled:
            filled[name] = _with_defaults(filled[name], declared, root)
        elif isinstance(declared, dict) and "default" in declared:
            filled.setdefault(name, declared["default"])
    return filled


def _resolved(schema: Any, root: dict[str, Any]) -> dict[str, Any]:
    """What a schema stands for, past a choice between one type and null, and past a `$ref` within `root`."""
    if isinstance(schema, dict) and isinstance(schema.get("anyOf"), list):
        choices = [choice for choice in schema["anyOf"] if choice != {"type": "null"}]
        schema = choices[0] if len(choices) == 1 else None
    if isinstance(schema, dict) and str(schema.get("$ref")).startswith("#/"):
        path, schema = schema["$ref"].split("/")[1:], root
        for name in path:
            schema = schema.get(name) if isinstance(schema, dict) else None
    return schema if isinstance(schema, dict) else {}


def _valid(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return plain if 0 < len(plain) <= _LONGEST_NAME else _with_checksum(plain, name)


def _with_checksum(name: str, original: str) -> str:
    return f"{name[: _LONGEST_NAME - 9]}_{zlib.crc32(original.encode(errors='replace')):08x}"
