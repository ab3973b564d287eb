"""Tokens and the feed of events that members replay."""

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    pass
