"""The one door to every tool: it validates, authorises, runs and audits."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from oracle_mcp.core.caller import Caller
from oracle_mcp.core.errors import Denied, OracleError
from oracle_mcp.core.failures import as_oracle_error
from oracle_mcp.core.records import Record
from oracle_mcp.toolkit.arguments import validate
from oracle_mcp.toolkit.auditing import record_change, record_denial
from oracle_mcp.toolkit.catalogue import Entry, entry_named, is_listed
from oracle_mcp.toolkit.context import Context
from oracle_mcp.toolkit.declare import Access, Tool
from oracle_mcp.toolkit.display import Rendered

_SETUP_NAMES = {"claude-code": "claude-code", "codex": "codex", "gemini-cli": "gemini", "cursor": "cursor"}


@dataclass(frozen=True)
class Outcome:
    tool: Tool
    result: Record
    warnings: Sequence[str] = ()

    @property
    def exit_code(self) -> int:
        return self.tool.exit_code(self.result) if self.tool.exit_code else 0

    def to_json(self) -> dict[str, Any]:
        content = self.result.model_dump(mode="json")
        if self.warnings:
            content["warnings"] = [*self.warnings, *(content.get("warnings") or ())]
        return content

    def render(self) -> Rendered:
        rendered = self.tool.render(self.result)
        rendered = Rendered(rendered) if isinstance(rendered, str) else rendered
        notes = [*(f"Warning: {text}" for text in self.warnings), rendered.notes]
        return replace(rendered, notes="\n".join(filter(None, notes)))


def call(name: str, arguments: Mapping[str, Any], ctx: Context) -> Outcome:
    """Run a tool to its end, blocking. Every failure is raised as an `OracleError`."""
    if ctx.caller.role == "member":
        raise Denied(f"A remote token cannot use {name}.", "Use the team tools.")
    entry = entry_named(name)
    try:
        _authorise(entry, ctx.caller)
        module, _, attribute = entry["declared_in"].partition(":")
        tool: Tool = getattr(importlib.import_module(module), attribute)
        args = validate(tool.arguments, entry, arguments, ctx.caller)
        result = tool.handler(ctx, args)
        record_change(ctx, tool, args, result)
        return Outcome(tool, result, ctx.warnings)
    except OracleError as error:
        if isinstance(error, Denied):
            record_denial(ctx, entry, arguments, error)
        error.suggestion = " ".join([error.suggestion, *ctx.warnings])
        raise
    except Exception as error:
        raise as_oracle_error(error) from error


def _authorise(entry: Entry, caller: Caller) -> None:
    if entry["access"] == Access.OPERATOR.value and caller.role != "operator":
        raise Denied(
            f"Only a person may use {entry['name']}.",
            f"Ask the user to run `oracle {entry['command']}` in a terminal.",
        )
    if not is_listed(entry, caller.toolsets) and not entry["annotations"]["readOnlyHint"]:
        client = _SETUP_NAMES.get(caller.client or "", "CLIENT")
        wanted = ",".join(sorted({*(caller.toolsets or ()), entry["toolset"]}))
        raise Denied(
            f"{entry['name']} is in the toolset {entry['toolset']}, which this server does not enable.",
            f"Ask the user to run `oracle setup-mcp --client {client} "
            f"--toolsets {wanted}` and restart the client.",
            code="ORACLE_TOOLSET_DISABLED",
        )
