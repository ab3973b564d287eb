"""The coding agent's runs."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def _columns(kind: Any, names: str) -> list[sa.Column[Any]]:
    """Columns of one type. A name that ends in `?` may be null."""
    return [sa.Column(name.rstrip("?"), kind, nullable=name.endswith("?")) for name in names.split()]


def upgrade() -> None:
    op.create_table(
        "coding_runs",
        *_columns(sa.Text, "id project_key workspace task status approval_id? holder? machine"),
        *_columns(sa.JSON, "charter error? warnings receipt"),
        *_columns(sa.Integer, "step_count step_limit"),
        *_columns(sa.Boolean, "cancel_wanted"),
        *_columns(sa.DateTime(timezone=True), "lease_until? created_at updated_at undone_at?"),
        sa.PrimaryKeyConstraint("id", name="pk_coding_runs"),
    )
    op.create_index("ix_coding_runs_project_key_created_at", "coding_runs", ["project_key", "created_at"])
    op.create_table(
        "coding_entries",
        *_columns(sa.Text, "run_id"),
        *_columns(sa.Integer, "position"),
        *_columns(sa.JSON, "body"),
        sa.PrimaryKeyConstraint("run_id", "position", name="pk_coding_entries"),
        sa.ForeignKeyConstraint(
            ["run_id"], ["coding_runs.id"], name="fk_coding_entries_run_id", ondelete="CASCADE"
        ),
    )
