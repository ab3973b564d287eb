"""An index for a project's latest mail."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_index("ix_mail_messages_space_seq", "mail_messages", ["space", "seq"])
