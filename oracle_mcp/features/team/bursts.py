"""Group commit: many members' messages in one transaction, so that they share one wait for the disk."""

from collections.abc import Sequence

from oracle_mcp.core.caller import Membership
from oracle_mcp.core.errors import OracleError
from oracle_mcp.features.coordination.messages import posting
from oracle_mcp.features.coordination.messages.posting import Letter, Limits
from oracle_mcp.features.coordination.messages.records import Message
from oracle_mcp.features.team import presence, tokens
from oracle_mcp.store.database import Database


def send(
    db: Database, burst: Sequence[tuple[Membership, Letter]], limits: Limits
) -> list[Message | OracleError]:
    """Each letter's message, on disk by the time this returns, or why that one was refused."""
    senders = {membership.token_id: membership for membership, _ in burst}
    with db.write() as tx:
        refused = tokens.refusals(tx.connection(), senders)
        presence.note_all(tx, (membership for id, membership in senders.items() if id not in refused))
        letters = [letter for membership, letter in burst if membership.token_id not in refused]
        sent = iter(posting.send_all(tx, letters, limits))
    return [refused.get(membership.token_id) or next(sent) for membership, _ in burst]
