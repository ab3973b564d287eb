"""Conversations: which earlier turns a name stands for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from oracle_mcp.core.errors import BadInput, NotFound
from oracle_mcp.features.consult import turns
from oracle_mcp.features.consult.lanes import lanes_of
from oracle_mcp.features.consult.reading import NOT_FOUND
from oracle_mcp.features.consult.records import SYNTHESIS, Style
from oracle_mcp.store.tables.consultations import Consultation, Lane

_OWN_ID = re.compile(r"(ask|send|chat)-\d{8}-[0-9a-f]+")
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Chat:
    id: str
    earlier: Sequence[Lane]
    style: Style

    @property
    def latest(self) -> Lane:
        """The lane whose model goes on: the last one that answered, or else the last one asked."""
        return ([lane for lane in self.earlier if lane.status == "completed"] or self.earlier)[-1]


def chats_named(session: Session, project_key: str, name: str, *, may_be_new: bool = False) -> list[Chat]:
    """The conversations that a name continues: a consultation's id stands for all of its lanes."""
    if session.scalar(select(Consultation.id).filter_by(id=name, project_key=project_key)):
        ids = [lane.chat_id for lane in lanes_of(session, name) if lane.role != SYNTHESIS]
    else:
        ids = [name]
    chats = [_chat(session, project_key, chat_id) for chat_id in ids]
    if chats[0].earlier and chats[0].earlier[0].role == SYNTHESIS:
        raise BadInput(
            "A synthesis is not a conversation.", "Continue the group by its id, or one of its lanes."
        )
    # A mistyped id must not quietly start afresh. A name of the user's own may.
    if not chats[0].earlier and (not may_be_new or _OWN_ID.fullmatch(name)):
        raise NotFound(
            f"This project has no conversation {name}.", "`oracle session` lists them.", code=NOT_FOUND
        )
    return chats


def one_chat(session: Session, project_key: str, name: str) -> Chat:
    if len(name) > _LONGEST_NAME:
        raise BadInput(f"A conversation's name has at most {_LONGEST_NAME} characters.", "Shorten it.")
    chats = chats_named(session, project_key, name, may_be_new=True)
    if len(chats) > 1:
        raise BadInput(
            f"{name} has {len(chats)} lanes.",
            f"Name one lane's chat, such as {chats[0].id}, or continue all with `oracle send --chat-id`.",
        )
    return chats[0]


def _chat(session: Session, project_key: str, chat_id: str) -> Chat:
    earlier = turns.lanes_of_chat(session, project_key, chat_id)
    terms = (
        session.scalar(select(Consultation.terms).filter_by(id=earlier[-1].consultation_id))
        if earlier
        else None
    )
    return Chat(chat_id, earlier, Style.model_validate(terms["style"]) if terms else Style())
