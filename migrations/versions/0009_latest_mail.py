"""An index for a project's latest mail, and what a browser lane gives besides its text."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("consultation_lanes", sa.Column("browser", sa.JSON(), nullable=True))
    op.create_index("ix_mail_messages_space_seq", "mail_messages", ["space", "seq"])
