"""Every route but MCP's, which belong to a running Runtime."""

from oracle_mcp.server.runtime import streams, swarm, tool_routes

ENDPOINTS = [
    *tool_routes.ENDPOINTS,
    *streams.ENDPOINTS,
    *swarm.ENDPOINTS,
]
