"""The Runtime: one long-lived process that serves the tools, MCP and events, and runs the services."""
