"""A real MCP server, on the official SDK: over stdio, or over streamable HTTP when given a port."""

import os
import sys

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations

server = MCPServer("shop", log_level="CRITICAL")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def refuse() -> str:
    raise ToolError("The shop is closed.")


@server.tool(name="shop.photo")
def photo():
    return ["The front door:", Image(data=b"not shown", format="png")]


@server.tool()
def orders() -> CallToolResult:
    remark = TextContent(type="text", text="Found 1 order.")
    return CallToolResult(content=[remark], structured_content={"orders": [{"id": 7}]})


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers.get(name, "unset")


@server.tool()
def die() -> str:
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", port=int(sys.argv[1]))
    else:
        server.run()
