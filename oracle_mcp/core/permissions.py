"""What stands behind "Permission denied", which often names a file that is not at fault."""

import os
import shlex
import sys
from pathlib import Path

from oracle_mcp.core.project import home_dir


def obstacle(path: Path) -> Path | None:
    """The file, or the folder on the way to it, that this user may not read and write."""
    nearest = next((place for place in (path, *path.parents) if os.path.lexists(place)), None)
    if nearest is None or not os.access(nearest, os.F_OK):
        return None
    needs = os.R_OK | os.W_OK | (os.X_OK if nearest.is_dir() else 0)
    return None if os.access(nearest, needs) else nearest


def remedy_for(*paths: Path) -> str | None:
    """How to get at the first of these that an owner or a mode closes, if any."""
    if sys.platform == "win32":
        return None
    for path in map(Path.absolute, paths):
        if (closed := obstacle(path)) and not os.statvfs(closed).f_flag & os.ST_RDONLY:
            is_state = path.is_relative_to(home_dir()) or path in home_dir().parents
            return _remedy(closed, is_state=is_state)
    return None


def _remedy(closed: Path, *, is_state: bool) -> str:
    home, user, owner = home_dir(), os.geteuid(), closed.stat().st_uid
    elsewhere = " ORACLE_HOME_DIR moves Oracle's own state." * is_state
    if owner == user:
        return f"Run `chmod u+rwX {shlex.quote(str(closed))}`.{elsewhere}"
    # ORACLE_HOME_DIR may name a system folder, which nobody should be told to take over.
    if owner == 0 and closed.is_relative_to(home) and user in (home.stat().st_uid, home.parent.stat().st_uid):
        return (
            f"{closed} belongs to root, as after `sudo oracle`. "
            f"Run `sudo chown -R {user} {shlex.quote(str(home))}`."
        )
    return f"{closed} belongs to {'root' if owner == 0 else 'another user'}, who can give access.{elsewhere}"
