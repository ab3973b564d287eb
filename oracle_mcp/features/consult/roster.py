"""Who sits in a group: the roster, a preset, or the models that a call names."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from oracle_mcp.core.errors import BadInput
from oracle_mcp.core.settings.schema import MOST_LANES, Preset, Settings
from oracle_mcp.features.consult import shelf
from oracle_mcp.features.consult.chats import Chat, chats_named
from oracle_mcp.features.consult.records import UNFINISHED
from oracle_mcp.features.consult.seats import Seat, seat_as_before, seat_for
from oracle_mcp.store.tables.consultations import Consultation


@dataclass(frozen=True)
class Lineup:
    seats: list[Seat]
    chats: list[Chat]
    """One for each seat when a conversation goes on; otherwise none."""
    preset: Preset | None
    notes: list[str]


def preset_named(settings: Settings, name: str) -> tuple[str, Preset]:
    for known, preset in settings.presets.items():
        if shelf.plain_name(known) == shelf.plain_name(name):
            return known, preset
    raise shelf.not_found("preset", name, settings.presets, "`oracle preset save` makes one.")


def split_models(names: Sequence[str]) -> list[str]:
    """`a,b` is two models."""
    models = [name.strip() for listed in names for name in listed.split(",") if name.strip()]
    if len(models) > MOST_LANES:
        raise BadInput(
            f"{len(models)} models are named; a group is a primary and up to {MOST_LANES - 1} more.",
            f"Name at most {MOST_LANES}.",
        )
    return models


def line_up(
    session: Session,
    project_key: str,
    settings: Settings,
    *,
    client: str | None,
    models: Sequence[str],
    preset: str | None,
    chat_id: str | None,
    resume_in: str | None,
) -> Lineup:
    """`resume_in` is the agent session whose latest group goes on when the call names nothing."""
    named = split_models(models)
    if named and preset:
        raise BadInput("Both models and a preset are named.", "Give one of them.")
    if len(named) == 1 and named[0] in settings.presets:
        named, preset = [], named[0]
    chosen = preset_named(settings, preset)[1] if preset else None
    if chosen and not chosen.models:
        raise BadInput(
            f"The preset {preset} has no models.",
            "If the project's config gives it some, they need `oracle config trust`.",
        )
    named = chosen.models if chosen else named

    def seated(names: Sequence[str | None]) -> list[Seat]:
        return [seat_for(name, None, settings, client) for name in names]

    if chat_id:
        chats = chats_named(session, project_key, chat_id)
        seats = seated(named) or [seat_as_before(chat.latest, settings) for chat in chats]
        if named and not _same_models(seats, chats):
            raise BadInput(
                f"{chat_id} is a conversation with {', '.join(chat.latest.model_id for chat in chats)}.",
                "Leave the models out to continue it, or chat_id out to start another.",
            )
        return Lineup(seats, chats, chosen, [])
    seats = seated(named or settings.roster or [None])
    latest = _latest_group(session, project_key, resume_in) if resume_in and not named else None
    chats = chats_named(session, project_key, latest) if latest else []
    if _same_models(seats, chats) and not any(
        lane.status in UNFINISHED for chat in chats for lane in chat.earlier
    ):
        return Lineup(seats, chats, None, [f"This continues {latest}; new_chat starts afresh."])
    return Lineup(seats, [], chosen, [])


def _same_models(seats: Sequence[Seat], chats: Sequence[Chat]) -> bool:
    return [seat.model_id for seat in seats] == [chat.latest.model_id for chat in chats]


def _latest_group(session: Session, project_key: str, agent_session: str) -> str | None:
    query = select(Consultation.id).filter_by(
        project_key=project_key, agent_session=agent_session, kind="send"
    )
    return session.scalar(query.order_by(Consultation.created_at.desc()).limit(1))
