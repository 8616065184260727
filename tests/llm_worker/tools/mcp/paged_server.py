"""An MCP server whose first page of tools ends in an empty cursor. Its argument says what it makes of that cursor."""

import json
import sys

FIRST = {"result": {"tools": [{"name": "first", "inputSchema": {"type": "object"}}], "nextCursor": ""}}
NEXT = {
    "goes on": {"result": {"tools": [{"name": "second", "inputSchema": {"type": "object"}}]}},
    "begins again": FIRST,
    "refuses": {"error": {"code": -32602, "message": "Invalid cursor"}},
}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "p", "version": "1"}}

if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        reply = {"error": {"code": -32601, "message": "Method not found"}}
        if request["method"] == "initialize":
            reply = {"result": HELLO}
        elif request["method"] == "tools/list":
            reply = NEXT[sys.argv[1]] if "cursor" in request.get("params", {}) else FIRST
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
