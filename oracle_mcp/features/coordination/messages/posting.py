"""Sending. A message, its deliveries and its event commit together."""

from sqlalchemy import bindparam, insert
from sqlalchemy.orm import Session

from oracle_mcp.core.clock import new_id, now
from oracle_mcp.core.errors import BadInput, TooLarge
from oracle_mcp.features.coordination import agents, feed
from oracle_mcp.features.coordination.messages import mailboxes
from oracle_mcp.features.coordination.messages.records import COLUMNS, Message, find, message_of
from oracle_mcp.features.coordination.spaces import EVERYONE, Member, agent_name, remote_project
from oracle_mcp.features.governance import events
from oracle_mcp.store.tables.messages import MessageRow

_LONGEST = {"body": 20_000, "subject": 200, "request key": 200}

INSERT = insert(MessageRow).returning(MessageRow.seq)
_BY_KEY = COLUMNS.where(
    MessageRow.space == bindparam("space"),
    MessageRow.sender == bindparam("sender"),
    MessageRow.request_key == bindparam("key"),
)


def post(
    tx: Session,
    sender: Member,
    to: str,
    body: str,
    *,
    subject: str | None = None,
    task_id: str | None = None,
    reply_to: str | None = None,
    request_key: str | None = None,
    id: str | None = None,
) -> Message:
    """Store and deliver a message in the caller's transaction. It checks no limit and registers nobody."""
    answered = find(tx, sender.space, reply_to) if reply_to else None
    id, moment = id or new_id("msg"), now()
    shared = {"id": id, "sender": sender.name, "subject": subject, "body": body, "created_at": moment}
    shared |= {"reply_to": reply_to, "task_id": task_id}
    row = {"space": sender.space, "recipient": to, "request_key": request_key, **shared}
    row["thread"] = (answered.thread or answered.id) if answered else None
    seq = tx.connection().execute(INSERT, row).scalar_one()
    mailboxes.deliver(tx, sender.space, seq, sender.name, to)
    event = events.record(tx, sender.space, "message.sent", sender.name, id, {"to": to})
    message = Message.model_validate({**shared, "to": to, "seq": seq})
    if project := remote_project(sender.space):
        feed.publish(
            tx, sender.space, event, "message.created", {"message": feed.message_json(project, message)}
        )
    return message


def send(
    tx: Session,
    sender: Member,
    to: str,
    body: str,
    *,
    subject: str | None = None,
    reply_to: str | None = None,
    request_key: str | None = None,
) -> Message:
    """An agent's own message. The same `request_key` again returns the first one."""
    for name, text in (("body", body), ("subject", subject), ("request key", request_key)):
        if text and len(text) > _LONGEST[name]:
            raise TooLarge(
                f"The {name} has {len(text):,} characters; the limit is {_LONGEST[name]:,}.",
                "Shorten it. Long text can go in a file that the message names.",
            )
    to = EVERYONE if to.strip() == EVERYONE else agent_name(to)
    subject, reply_to, request_key = subject or None, reply_to or None, request_key or None
    agents.touch(tx, sender)
    message = _sent_before(tx, sender, request_key) if request_key else None
    if message is None:
        message = post(tx, sender, to, body, subject=subject, reply_to=reply_to, request_key=request_key)
    elif (message.to, message.body, message.subject, message.reply_to) != (to, body, subject, reply_to):
        raise BadInput(
            f"That request key was used for another message, {message.id}. Nothing was sent.",
            "Give each new message a key of its own.",
        )
    if to != EVERYONE and (warning := agents.stranger_warning(tx, sender.space, to)):
        message.warnings = [warning]
    return message


def reply(
    tx: Session, space: str, sender: str | None, reply_to: str, body: str, *, request_key: str | None = None
) -> Message:
    """Answer a message, by default as its recipient. Its own sender follows it up instead."""
    answered = find(tx, space, reply_to)
    if sender is None and answered.recipient == EVERYONE:
        raise BadInput(
            f"{reply_to} is a broadcast, so it does not say who is replying.",
            "Name yourself with `from` (-f).",
        )
    name = sender or answered.recipient
    to = answered.recipient if name == answered.sender else answered.sender
    return send(tx, Member(space, name), to, body, reply_to=reply_to, request_key=request_key)


def _sent_before(tx: Session, sender: Member, key: str) -> Message | None:
    row = tx.connection().execute(_BY_KEY, {"space": sender.space, "sender": sender.name, "key": key}).first()
    return message_of(row) if row else None
