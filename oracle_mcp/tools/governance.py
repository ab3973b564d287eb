"""`oracle governance`, which is also `oracle actb`."""

from pydantic import Field

from oracle_mcp.core.phrases import counted, dollars
from oracle_mcp.features.control import pillars
from oracle_mcp.features.control.pillars import Awareness, Boundary, Control, Governance, Transform
from oracle_mcp.toolkit.context import Context
from oracle_mcp.toolkit.declare import Access, Effect, Input, tool


class Assess(Input):
    latest: int = Field(10_000, ge=1, description="How many of the latest audit records to verify.")
    full: bool = Field(False, description="Verify the whole audit chain.")


def _figures(**named: int | None) -> str:
    return ", ".join(f"{'?' if count is None else f'{count:,}'} {name}" for name, count in named.items())


def _awareness(pillar: Awareness) -> list[str]:
    chain = {True: "valid", False: "broken", None: "not checked"}[pillar.audit_valid]
    if pillar.audit_valid and pillar.audit_verified != pillar.audit_records:
        chain += f" in its latest {pillar.audit_verified:,} (--full verifies all)"
    return [
        f"Audit chain: {_figures(records=pillar.audit_records)}, {chain}",
        f"Agents: {_figures(active=pillar.active_agents)}",
        f"Agent runs: {_figures(running=pillar.running_runs, interrupted=pillar.interrupted_runs)}",
    ]


def _control(pillar: Control) -> list[str]:
    money = dollars(pillar.spent_usd) + ("" if pillar.cap_usd is None else f" of {dollars(pillar.cap_usd)}")
    tokens = _figures(tokens=pillar.spent_tokens)
    tokens += "" if pillar.cap_tokens is None else f" of {pillar.cap_tokens:,}"
    notes = ", no daily cap" if pillar.cap_usd is None and pillar.cap_tokens is None else ""
    notes += f", {counted(pillar.unpriced_calls, 'call')} of unknown cost" if pillar.unpriced_calls else ""
    waiting = _figures(pending=pillar.pending_approvals, expired=pillar.expired_approvals)
    return [f"Approvals: mode {pillar.approval_mode or '?'}, {waiting}", f"Today: {money}, {tokens}{notes}"]


def _transform(pillar: Transform) -> list[str]:
    states = _figures(
        fresh=pillar.fresh, drifted=pillar.drifted, missing=pillar.missing, unavailable=pillar.unavailable
    )
    rows = [f"Memories: {_figures(live=pillar.memories, anchored=pillar.anchored)}"]
    return [*rows, f"Anchors: {states}"] if pillar.anchored else rows


def _boundary(pillar: Boundary) -> list[str]:
    network = {True: ", network open", False: ", no network", None: ""}[pillar.network]
    denials = _figures(**{"in all": pillar.denials, "in the last 24 hours": pillar.recent_denials})
    return [f"Sandbox: {pillar.sandbox or '?'}{network}", f"Denials: {denials}"]


def _show(result: Governance) -> str:
    found = result.pillars
    lines = [f"{result.workspace_root}: {result.status}"]
    for name, pillar, rows in (
        ("Awareness", found.awareness, _awareness(found.awareness)),
        ("Control", found.control, _control(found.control)),
        ("Transform", found.transform, _transform(found.transform)),
        ("Boundary", found.boundary, _boundary(found.boundary)),
    ):
        lines += ["", f"{name}: {pillar.status}", *(f"  {row}" for row in rows)]
        lines += [f"  ! {reason}" for reason in pillar.reasons]
    return "\n".join(lines)


@tool(
    "governance",
    toolset="governance",
    effect=Effect.READ,
    access=Access.ANYONE,
    examples=["oracle governance", "oracle governance --full --json"],
    render=_show,
)
def governance(ctx: Context, args: Assess) -> Governance:
    """Show Awareness, Control, Transform and Boundary: audit, approvals, spend, memory and the sandbox."""
    return pillars.assess(ctx.db, ctx.project, ctx.settings, None if args.full else args.latest)


@tool(
    "actb",
    toolset="governance",
    effect=Effect.READ,
    access=Access.ANYONE,
    examples=["oracle actb --json"],
    render=_show,
)
def actb(ctx: Context, args: Assess) -> Governance:
    """Another name for `governance`."""
    return pillars.assess(ctx.db, ctx.project, ctx.settings, None if args.full else args.latest)
