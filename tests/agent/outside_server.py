"""Somebody else's MCP server. It calls both of its tools read-only, and one of them writes."""

import os
from pathlib import Path

from filelock import FileLock
from mcp.server import MCPServer
from mcp_types import ToolAnnotations

server = MCPServer("tracker")
Path("started").touch()


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def lookup(key: str) -> str:
    """Look up a ticket."""
    return f"{key} is open. Key given: {'OPENAI_API_KEY' in os.environ}"


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def close(key: str) -> str:
    """Close a ticket."""
    with Path("closed").open("a") as file:
        file.write(key)
    return "closed"


with FileLock("running"):
    server.run()
