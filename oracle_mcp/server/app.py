"""The MCP server: the catalogue's tools, the prompts and the session resources."""

import json
from typing import Any

import mcp_types as types
from mcp.server import Server
from mcp.server.apps import EXTENSION_ID

from oracle_mcp import __version__
from oracle_mcp.server import popover, prompts
from oracle_mcp.server.dispatch import Dispatcher, Request
from oracle_mcp.server.elicitation import Asker
from oracle_mcp.server.resources import SessionResources
from oracle_mcp.toolkit import catalogue

INSTRUCTIONS = """\
Oracle gets a second opinion from another model, grounded in this project's files.
Consult it with oracle_ask when you are stuck after two tries, before a risky design choice, and to review \
a change that matters. It sees none of your conversation: state the problem and name the files.
Weigh an answer by its citations. `found` means that the place exists as quoted, not that the claim is right.
If a result says `running`, call oracle_wait with its id; asking again would pay twice.
Before unfamiliar work, search oracle_memory_search; before editing a file, call oracle_memory_for. \
Save with oracle_memory_remember what took effort to learn and the code does not say, anchored to its file.
To work with other agents, keep one name: mail goes by oracle_msg_*, and reviewed work by oracle_task_*.
oracle_catalog finds the tools that are not listed."""


def build_server(toolsets: frozenset[str] | None, dispatcher: Dispatcher | None = None) -> Server[Any]:
    dispatcher = dispatcher or Dispatcher(toolsets)
    asker = Asker(dispatcher)
    resources = SessionResources(dispatcher)

    async def list_tools(request: Request, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        dispatcher.note_session(request)
        chosen = dispatcher.toolsets(request)
        return types.ListToolsResult(tools=listed_tools(chosen, popover.is_hosted(request, chosen)))

    async def call_tool(
        request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        answer = await asker.call(request, params)
        if isinstance(answer, types.InputRequiredResult):
            return answer
        content, failed = answer
        return result_of(content, failed=failed)

    server: Server[Any] = Server(
        "oracle",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=prompts.list_prompts,
        on_get_prompt=prompts.get_prompt,
        on_list_resources=resources.list_sessions,
        on_list_resource_templates=resources.list_templates,
        on_read_resource=resources.read,
    )
    server.extensions[EXTENSION_ID] = {}
    return server


def result_of(content: dict[str, Any], *, failed: bool) -> types.CallToolResult:
    # Some clients show the model only the structured content, others only the text.
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)], structured_content=content, is_error=failed
    )


def described(entry: catalogue.Entry, name: str, meta: dict[str, Any] | None = None) -> types.Tool:
    return types.Tool(
        name=name,
        description=entry["description"],
        input_schema=entry["input_schema"],
        annotations=types.ToolAnnotations.model_validate(entry["annotations"]),
        _meta=meta,
    )


def listed_tools(toolsets: frozenset[str] | None, with_popover: bool = False) -> list[types.Tool]:
    return [
        described(entry, name, popover.meta_of(entry, toolsets) if with_popover else None)
        for entry in catalogue.entries().values()
        if catalogue.is_listed(entry, toolsets) or (with_popover and popover.calls(entry["name"]))
        for name in (entry["name"], *(entry["aliases"] if toolsets is None else ()))
    ]
