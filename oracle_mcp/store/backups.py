"""A backup is an SQLite database whatever it was taken from, so any later release can upgrade it."""

import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from oracle_mcp.core.clock import now
from oracle_mcp.core.errors import BadInput, NotFound, StorageError
from oracle_mcp.core.files import private_dir
from oracle_mcp.core.project import home_dir
from oracle_mcp.store import engines, transfer
from oracle_mcp.store.database import HEAD, Database, stored_revision

_SIDE_FILES = ("-wal", "-shm", "-journal", ".created")


def folder_of(db: Database) -> Path:
    return (db.path.parent if db.path else home_dir() / "runtime") / "backups"


def new_path(db: Database, label: str) -> Path:
    stem = db.path.stem if db.path else "postgresql"
    return private_dir(folder_of(db)) / f"{stem}-{now():%Y%m%dT%H%M%S}-{label}-{os.urandom(2).hex()}.db"


def write(db: Database, path: Path, report: Callable[[str], None]) -> dict[str, int]:
    """Save one consistent view, while others go on writing. Returns the rows in each table."""
    with _scratch(path.parent) as draft:
        if db.path:
            _clone(db.path, draft)
        with _opened(draft, str(path)) as copy:
            if not db.path:
                with db.view() as source, copy.locked() as target:
                    transfer.replace_rows(source, target, report)
            copy.check_integrity()
            with copy.view() as connection:
                counts = transfer.row_counts(connection)
        draft.replace(path)
    return counts


@contextmanager
def reading(path: Path) -> Iterator[Database]:
    """A checked and upgraded copy. The backup itself is never written to."""
    if not path.is_file():
        raise NotFound(f"There is no file {path}.", "Name a file that `oracle db backup` wrote.")
    with _scratch(private_dir(home_dir())) as draft:
        _clone(path, draft)
        with _opened(draft, str(path), fresh=False) as copy:
            copy.check_integrity()
            yield copy


def set_aside(path: Path) -> Path:
    """Move a damaged database out of the way, with its log."""
    kept = path.with_name(f"{path.name}.damaged-{now():%Y%m%dT%H%M%S}")
    for suffix in ("", *_SIDE_FILES):
        if (side := Path(f"{path}{suffix}")).exists():
            side.replace(f"{kept}{suffix}")
    return kept


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
        draft = Path(name) / "oracle.db"
        draft.touch(mode=0o600)
        yield draft


def _clone(path: Path, draft: Path) -> None:
    try:
        with (
            closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as source,
            closing(sqlite3.connect(draft)) as target,
        ):
            source.backup(target)
    except sqlite3.Error as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            raise StorageError(f"{path} is not a sound database: {error}.", "Use another backup.") from None
        raise engines.explained(error, str(path), sqlite=True) from None


@contextmanager
def _opened(draft: Path, name: str, *, fresh: bool = True) -> Iterator[Database]:
    """With no write-ahead log, so that it is one file."""
    from oracle_mcp.store.upgrade import upgrade

    db = Database(engines.create(engines.address_of_file(draft), wal=False))
    db.name = name
    try:
        with db.connect() as connection:
            revision = stored_revision(connection)
        if revision is None and not fresh:
            raise BadInput(f"{name} holds none of Oracle's tables.", "Name a file from `oracle db backup`.")
        if revision != HEAD:
            upgrade(db, back_up=False)
        yield db
    finally:
        db.engine.dispose()
