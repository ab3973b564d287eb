"""Group commit: many members' messages in one transaction, so that they share one wait for the disk."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy.orm import Session

from oracle_mcp.core.caller import Membership
from oracle_mcp.core.errors import OracleError
from oracle_mcp.features.coordination import agents, feed
from oracle_mcp.features.coordination.messages import posting
from oracle_mcp.features.coordination.messages.posting import Letter
from oracle_mcp.features.coordination.messages.records import Message
from oracle_mcp.features.coordination.spaces import EVERYONE
from oracle_mcp.features.team import presence, tokens
from oracle_mcp.features.team.replay import Frame
from oracle_mcp.store.database import Database


class Sent(NamedTuple):
    outcomes: list[Message | OracleError]
    """Each letter's message, or why that one was refused."""
    frames: list[Frame]
    """All that the transaction added to the feed."""


def send(db: Database, burst: Sequence[tuple[Membership, Letter]], known: set[tuple[str, str]]) -> Sent:
    """It is on disk by the time this returns. `known` remembers the spaces and names of known recipients."""
    senders = {membership.token_id: membership for membership, _ in burst}
    with db.write() as tx:
        refused = tokens.refusals(tx.connection(), senders)
        presence.note_all(tx, (membership for id, membership in senders.items() if id not in refused))
        letters = [letter for membership, letter in burst if membership.token_id not in refused]
        stored = posting.send_all(tx, letters)
        for letter, message in zip(letters, stored, strict=True):
            if isinstance(message, Message):
                _warn_of_stranger(tx, letter.sender.space, message, known)
        frames = [Frame(row["id"], row["project"], row["frame"]) for row in feed.appended(tx)]
    accepted = iter(stored)
    return Sent([refused.get(membership.token_id) or next(accepted) for membership, _ in burst], frames)


def _warn_of_stranger(tx: Session, space: str, message: Message, known: set[tuple[str, str]]) -> None:
    if message.to == EVERYONE or (space, message.to) in known:
        return
    if warning := agents.stranger_warning(tx, space, message.to):
        message.warnings = [warning]
    else:
        known.add((space, message.to))
