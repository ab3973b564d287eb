"""Schedules, their runs, and the companion."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_TYPES: dict[str, Any] = {
    "text": sa.Text(),
    "time": sa.DateTime(timezone=True),
    "integer": sa.Integer(),
    "real": sa.Double(),
    "boolean": sa.Boolean(),
    "json": sa.JSON(),
}


def _table(table: str, key: str, parent: tuple[str, str] | None = None, **columns: str) -> None:
    """`columns` lists names by type; one that ends in `?` may be null. `parent` is a column and its table."""
    links = [parent] if parent else []
    op.create_table(
        table,
        sa.Column(key, sa.Text, nullable=False),
        *(
            sa.Column(name.rstrip("?"), _TYPES[kind], nullable=name.endswith("?"))
            for kind, names in columns.items()
            for name in names.split()
        ),
        sa.PrimaryKeyConstraint(key, name=f"pk_{table}"),
        *(sa.ForeignKeyConstraint([own], [f"{other}.id"], name=f"fk_{table}_{own}") for own, other in links),
    )


def _index(table: str, *columns: str, unique: bool = True) -> None:
    op.create_index("_".join(["ix", table, *columns]), table, list(columns), unique=unique)


def upgrade() -> None:
    _table(
        "schedules",
        "id",
        text="space name description status cron timezone command cwd? path? machine? approval_id? notice?",
        real="timeout_seconds",
        boolean="catch_up written_by_model",
        time="next_run_at? created_at updated_at",
    )
    _table(
        "schedule_runs",
        "id",
        ("schedule_id", "schedules"),
        integer="number times exit_code?",
        time="scheduled_for? deadline? started_at finished_at?",
        boolean="output_cut",
        text="schedule_id trigger status machine? lock? note? output",
    )
    _index("schedule_runs", "schedule_id", "scheduled_for")
    _index("schedule_runs", "schedule_id", "number")
    _index("schedule_runs", "status", unique=False)
    _table("schedule_timers", "id", text="machine lock", time="deadline")

    _table(
        "situated_presence",
        "id",
        text="state source",
        real="confidence",
        time="observed_at expires_at created_at",
    )
    _table(
        "situated_intents",
        "id",
        integer="number",
        text="presence_id? trigger candidate action gate? message? reason",
        json="score",
        time="created_at",
    )
    _index("situated_intents", "number")
    _table(
        "situated_deliveries",
        "id",
        ("intent_id", "situated_intents"),
        text="intent_id channel status reason?",
        time="created_at finished_at?",
    )
    _index("situated_deliveries", "intent_id", "channel")
    _table("situated_switches", "name", time="until?")
