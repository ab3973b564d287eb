"""Records every refusal, and the changes of features that write no events of their own."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakSet

from oracle_mcp.core.errors import Denied, OracleError
from oracle_mcp.core.failures import as_oracle_error
from oracle_mcp.core.phrases import preview
from oracle_mcp.core.records import Record
from oracle_mcp.toolkit.catalogue import Entry
from oracle_mcp.toolkit.context import Context
from oracle_mcp.toolkit.declare import Effect, Input, Tool

# These record each change in the transaction that makes it.
_SELF_RECORDING = {"messages", "tasks", "coordination", "team", "governance", "scheduler", "companion"}
_ACTOR_ARGUMENTS = ("by", "agent", "from", "created_by", "requested_by")
_NAMING_ARGUMENTS = ("id", "key", "name")
# A tool that calls another passes its refusal on.
_recorded: WeakSet[Denied] = WeakSet()


def record_denial(ctx: Context, entry: Entry, arguments: Mapping[str, Any], denial: Denied) -> None:
    """Called once the refused call's own transaction has been rolled back."""
    if denial in _recorded:
        return
    _recorded.add(denial)
    facts = {"code": denial.code, "reason": denial.message, "id": _first(arguments, ("id",))}
    if failure := _record(ctx, "denied", entry["command"], arguments, facts):
        cause = "." if ctx.caller.membership else f": {failure}"
        ctx.warnings.append(f"This refusal is missing from the audit chain{cause}")


def record_change(ctx: Context, tool: Tool, args: Input, result: Record) -> None:
    """Note which tool changed what, without any content."""
    if tool.effect is Effect.READ or tool.toolset in _SELF_RECORDING:
        return
    given, returned = dict(args), dict(result)
    only_ranked = tool.command == "context build" and given.get("response_type") in (None, "clarify")
    if only_ranked or given.get("dry_run") or given.get("print") or returned.get("changed") is False:
        return
    target = _first(returned, ("id",)) or _first(given, _NAMING_ARGUMENTS) or ""
    if failure := _record(ctx, tool.command.replace(" ", "."), target, given, {}):
        # The change is made, so an error here would invite a retry that repeats it.
        ctx.warnings.append(f"This was done, but is missing from the audit chain: {failure}")


def _record(
    ctx: Context, type: str, target: str, arguments: Mapping[str, Any], facts: Mapping[str, Any]
) -> str | None:
    from oracle_mcp.features.coordination.spaces import remote_space
    from oracle_mcp.features.governance import events

    caller = ctx.caller
    actor = _first(arguments, _ACTOR_ARGUMENTS) or caller.label
    payload = {key: value for key, value in facts.items() if value} | {
        "role": caller.role,
        "via": caller.interface,
    }
    try:
        if member := caller.membership:
            space, actor = remote_space(member.project), member.agent
        else:
            space = events.space_of(ctx.project)
        with ctx.db.write() as tx:
            events.record(tx, space, type, actor, target, payload)
    except (OracleError, OSError) as error:
        return as_oracle_error(error).in_full
    return None


def _first(values: Mapping[str, Any], names: tuple[str, ...]) -> str | None:
    from oracle_mcp.core.secrets import redact

    given = next((value for name in names if isinstance(value := values.get(name), str) and value), None)
    return given and preview(redact(given[:20_000]).text, 200)
