"""Applies the Alembic revisions, under the write lock and after a backup."""

import sqlite3
from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import inspect

from oracle_mcp.core.clock import now
from oracle_mcp.core.files import private_dir
from oracle_mcp.store import engines
from oracle_mcp.store.database import HEAD, Database, stored_revision


def alembic_config() -> Config:
    package = Path(__file__).parents[1]
    # The wheel holds the revisions inside the package; a checkout has them beside it.
    shipped = package / "_migrations"
    folder = shipped if shipped.is_dir() else package.parent / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def upgrade(db: Database, target: str = HEAD, *, back_up: bool = True) -> None:
    config = alembic_config()
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with db.locked() as connection:
        revision = stored_revision(connection)
        if revision == target:
            return  # Another process got here first.
        if revision is not None and revision not in known:
            raise engines.newer_schema(db.name, revision)
        # PostgreSQL has its own backups; there, as here, a failed upgrade is rolled back whole.
        if back_up and db.path and inspect(connection).get_table_names():
            _back_up(db.path, revision)
        config.attributes["connection"] = connection
        command.upgrade(config, target)
    if db.path:
        engines.mark_in_use(db.path)


def _back_up(path: Path, revision: str | None) -> None:
    copy = (
        private_dir(path.parent / "backups") / f"{path.stem}-{now():%Y%m%dT%H%M%S}-{revision or 'found'}.db"
    )
    draft = copy.with_suffix(".partial")
    try:
        draft.touch(mode=0o600)
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(draft)) as target:
            source.backup(target)
        draft.replace(copy)
    finally:
        draft.unlink(missing_ok=True)
