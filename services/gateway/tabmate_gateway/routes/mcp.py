"""The MCP server's address. Sign-in, scopes and the limits on a body are those of any other route."""

import asyncio
import functools
from typing import TYPE_CHECKING

from fastapi import Request, Response

from tabmate_gateway.routing import ProblemsCaller, signed_in_router

if TYPE_CHECKING:
    from tabmate_gateway.coding_agents.server import Server

router = signed_in_router("Coding agents")


@router.post("/mcp", response_class=Response, responses={200: {"content": {"application/json": {}}}})
async def call_mcp(request: Request, _: ProblemsCaller) -> Response:
    """MCP over streamable HTTP, with no session, so that any gateway may answer."""
    server = await asyncio.to_thread(_server)
    return await server.answer(request)


@functools.cache
def _server() -> "Server":
    """The SDK would add half to the gateway's memory, so only a gateway that is asked for it imports it."""
    from tabmate_gateway.coding_agents.server import Server

    return Server()
