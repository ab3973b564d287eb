"""Makes a team tool of a local one, so that each rule and each argument is written once."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from typing import Annotated, Any

from pydantic import Field, create_model

from oracle_mcp.core.records import Record
from oracle_mcp.toolkit.catalogue import TEAM_TOOLSET
from oracle_mcp.toolkit.context import Context
from oracle_mcp.toolkit.declare import Access, Actor, Effect, Input, Relay, Tool

_KEY = "request_key"


def for_team(
    local: Tool,
    command: str,
    *,
    examples: Sequence[str],
    purpose: str | None = None,
    without: Collection[str] = (),
    described: Mapping[str, str] | None = None,
    relay: Relay | None = None,
) -> Tool:
    """`local` as a member calls it: the token supplies each `Actor` field, and every write takes a key.

    `without` names further fields that mean nothing remotely. `purpose` and `described` reword the tool
    and its fields.
    """
    fields = local.arguments.model_fields
    actors = [name for name, field in fields.items() if Actor() in field.metadata]
    kept: dict[str, Any] = {
        name: Annotated[field.annotation, field]
        for name, field in fields.items()
        if name not in (*actors, *without)
    }
    for name, text in (described or {}).items():
        kept[name] = Annotated[kept[name], Field(description=text)]
    keyed_here = local.effect is not Effect.READ and _KEY not in fields
    if keyed_here:
        kept[_KEY] = (str | None, Field(None, description="Makes a retry safe."))

    @wraps(local.handler)
    def handler(ctx: Context, args: Input) -> Record:
        values = dict(args) | dict.fromkeys(actors, ctx.membership.agent)
        given = {*args.model_fields_set, *actors} & set(fields)
        return local.handler(
            ctx, local.arguments.model_construct(given, **{name: values[name] for name in given})
        )

    handler.__doc__ = purpose or local.handler.__doc__
    return replace(
        local,
        command=command,
        handler=handler,
        arguments=create_model(local.arguments.__name__, __base__=Input, **kept),
        toolset=TEAM_TOOLSET,
        access=Access.TEAM,
        open_world=True,
        examples=tuple(examples),
        aliases=(),
        relay=replace(relay or Relay(), keeps_answer=keyed_here),
    )
