"""Indexes for a project's latest mail and its refusals, and what a browser lane gives besides its text."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("consultation_lanes", sa.Column("browser", sa.JSON(), nullable=True))
    op.create_index("ix_mail_messages_space_seq", "mail_messages", ["space", "seq"])
    refusal = sa.text("type IN ('denied', 'agent.denied')")
    op.create_index(
        "ix_governance_events_space_time",
        "governance_events",
        ["space", "time"],
        sqlite_where=refusal,
        postgresql_where=refusal,
    )
