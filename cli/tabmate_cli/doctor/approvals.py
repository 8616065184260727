"""Which tools can change something without the user being asked."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tabmate_cli.doctor.findings import Finding, note, ok
from tabmate_llm_worker.tools.mcp_config import ServerConfig, is_read_only
from tabmate_llm_worker.tools.tool import Tool

if TYPE_CHECKING:
    from mcp import types

_CONNECT_SECONDS = 20


def describe_team_tools(tools: Sequence[Tool]) -> Finding:
    """Nothing tells whether a Python function writes, so this can only list them."""
    unasked = [tool.name for tool in tools if not (tool.confirm or tool.read_only)]
    if not unasked:
        return ok("Every tool of tools.py only reads, or asks the user first.")
    return ok(
        f"These run without asking the user: {', '.join(unasked)}. "
        "Mark any that writes @tool(confirm=True), and any that only reads @tool(read_only=True)."
    )


async def check_server(name: str, config: ServerConfig) -> list[Finding]:
    """The server is asked for its list of tools, and none of them is called."""
    tools = await _list_tools(name, config)
    if not tools:
        return [note(f"mcp.json, server {name}: it does not answer, or offers no tool, so its tools were not checked.")]
    return [ok(f"mcp.json, server {name}: it offers {len(tools)} tools."), *_unconfirmed(name, config, tools)]


def _unconfirmed(name: str, config: ServerConfig, tools: Sequence["types.Tool"]) -> Iterator[Finding]:
    writers = [tool.name for tool in tools if not (is_read_only(tool) or config.needs_approval(tool))]
    if writers:
        yield note(
            f"mcp.json, server {name}: these tools are not marked read-only, and its entry lets them run without "
            f"asking the user: {', '.join(writers)}."
        )
    offered = {tool.name for tool in tools}
    for field, names in {"confirm": config.confirm, "trust": config.trust}.items():
        unknown = [listed for listed in names if listed not in offered] if isinstance(names, list) else []
        if unknown:
            yield note(f'mcp.json, server {name}: "{field}" names {", ".join(unknown)}, which it does not offer.')


async def _list_tools(name: str, config: ServerConfig) -> list["types.Tool"]:
    from tabmate_llm_worker.tools.mcp_connection import Connection, Timing  # the SDK is slow to import

    with open(os.devnull, "w") as discarded:  # noqa: ASYNC230, PTH123 - what a server prints may hold its secrets
        connection = Connection(name, config, Timing(connect=_CONNECT_SECONDS), stderr=discarded)
        keeping = asyncio.create_task(connection.keep())
        try:
            await connection.tried.wait()
            return connection.tools
        finally:
            connection.close()
            await keeping
