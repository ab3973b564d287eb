"""Tokens and the feed of events that members replay."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_MOMENT = sa.DateTime(timezone=True)
_TOKEN_TIMES = ("created", "expires", "revoked")


def _texts(names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names.split()]


def upgrade() -> None:
    op.create_table(
        "team_projects",
        *_texts("id name"),
        sa.Column("created_at", _MOMENT, nullable=False),
        sa.Column("pruned_through", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_team_projects"),
    )
    op.create_table(
        "team_tokens",
        *_texts("id project agent role hash"),
        *(sa.Column(f"{name}_at", _MOMENT, nullable=name != "created") for name in _TOKEN_TIMES),
        sa.PrimaryKeyConstraint("id", name="pk_team_tokens"),
    )
    op.create_index("ix_team_tokens_hash", "team_tokens", ["hash"], unique=True)
    op.create_table(
        "team_feed",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), autoincrement=False),
        *_texts("project"),
        sa.Column("created_at", _MOMENT, nullable=False),
        *_texts("frame"),
        sa.PrimaryKeyConstraint("id", name="pk_team_feed"),
    )
    op.create_index("ix_team_feed_project_id", "team_feed", ["project", "id"])
    op.create_table(
        "team_answers",
        *_texts("project agent key digest"),
        sa.Column("created_at", _MOMENT, nullable=False),
        *_texts("result"),
        sa.PrimaryKeyConstraint("project", "agent", "key", name="pk_team_answers"),
    )
