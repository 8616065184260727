"""The official SDK's server, run for the length of one request."""

import inspect
from importlib.metadata import version

from fastapi import Request, Response
from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import ToolAnnotations
from starlette.types import Message

from tabmate_gateway.coding_agents.tools import TOOLS

_INSTRUCTIONS = """\
Tabmate finds what makes an app's requests slow or fail, from its traces, and names the line of code. \
Call list_problems, then get_problem for the one to fix. After you change the code, make the same request of the \
running app, and call check_fix."""

_READ_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)
# The gateway has checked Host and Origin by its own settings, which the SDK's check does not know.
_ALREADY_CHECKED = TransportSecuritySettings(enable_dns_rebinding_protection=False)


class Server:
    def __init__(self) -> None:
        self._sdk = MCPServer(
            "tabmate", version=version("tabmate"), instructions=_INSTRUCTIONS, subscriptions=False, log_level=None
        )
        for tool in TOOLS:
            self._sdk.add_tool(tool, description=inspect.getdoc(tool), annotations=_READ_ONLY, structured_output=False)

    async def answer(self, request: Request) -> Response:
        incoming: list[Message] = [{"type": "http.request", "body": await request.body()}]
        outgoing: list[Message] = []

        async def receive() -> Message:
            return incoming.pop() if incoming else await request.receive()

        async def send(message: Message) -> None:
            outgoing.append(message)

        # This makes a new manager. One for each request leaves no task for the gateway to start or to stop.
        self._sdk.streamable_http_app(stateless_http=True, json_response=True, transport_security=_ALREADY_CHECKED)
        manager = self._sdk.session_manager
        async with manager.run():
            await manager.handle_request(request.scope, receive, send)

        start, *parts = outgoing
        headers = {name.decode(): value.decode() for name, value in start["headers"]}
        return Response(b"".join(part.get("body", b"") for part in parts), start["status"], headers)
