"""Walking the workspace: which files a folder or glob may sweep in, and why not the others."""

import os
import stat
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from oracle_mcp.core.paths import is_within
from oracle_mcp.core.project import Project
from oracle_mcp.core.secrets import is_secret_file
from oracle_mcp.core.settings.schema import Settings
from oracle_mcp.features.context.ignores import Ignores, Rules

IGNORED = "ignored by Git's rules"
EXCLUDED = "excluded by the `exclude` setting"
SECRET = "a file that holds secrets"
OUTSIDE = "a link that leads outside the workspace"
SPECIAL = "a pipe, socket or device"
UNREADABLE = "cannot be read"
VERSION_CONTROL = "version control data"
SUBMODULE = "a submodule or another repository; name it to send its files"

_VERSION_CONTROL_NAMES = frozenset({".git", ".hg", ".svn", ".jj"})
_TOOL_FOLDERS = {
    ".oracle": "Oracle's own state",
    "node_modules": "installed packages",
    "__pycache__": "a cache",
    ".mypy_cache": "a cache",
    ".pytest_cache": "a cache",
    ".ruff_cache": "a cache",
}


class Entry(NamedTuple):
    path: str
    reason: str | None = None
    """Why it is left out. A folder is an entry only when it is left out."""
    is_dir: bool = False
    target: str | None = None
    """For a link, the file in the workspace that it leads to."""


@lru_cache(maxsize=10_000)
def never_sent(path: str) -> str | None:
    """Why a path is not sent even when it is named."""
    if is_secret_file(path):
        return SECRET
    if not path.isprintable():
        if any("\ud800" <= char <= "\udfff" for char in path):
            return "its name is not valid UTF-8"
        if any(char < " " or char in "\x7f\x85\u2028\u2029" for char in path):
            return "its name holds a control character"
    return None if _VERSION_CONTROL_NAMES.isdisjoint(path.lower().split("/")) else VERSION_CONTROL


def displayable(path: str) -> str:
    """A path with escapes for whatever JSON or a terminal could not carry."""
    if path.isprintable():
        return path
    return "".join(
        char
        if char.isprintable()
        else f"\\x{ord(char) & 0xFF:02x}"
        if "\udc80" <= char <= "\udcff"
        else ascii(char)[1:-1]
        for char in path
    )


def unreadable(error: OSError) -> str:
    return f"{UNREADABLE}: {error.strerror or error}"


def mode_of(path: str) -> int:
    """The type and permissions of what a path leads to, or 0 if it leads nowhere."""
    try:
        return Path(path).stat().st_mode
    except OSError:
        return 0


class Workspace:
    """Paths are relative to the root, with `/`; the root itself is the empty string."""

    def __init__(self, project: Project, settings: Settings) -> None:
        self.project = project
        self._prefix = str(project.root).rstrip(os.sep) + os.sep
        self._excluded = Rules(settings.exclude)
        self._ignores: dict[str, Ignores] = {}
        self._repositories: dict[str, str] = {"": ""}
        self._folder_reasons: dict[str, str | None] = {}

    def absolute(self, path: str) -> str:
        return self._prefix + path

    def relative(self, resolved: str) -> str | None:
        """None for a path outside the workspace."""
        if not is_within(resolved, self._prefix):
            return None
        return resolved[len(self._prefix) :].replace(os.sep, "/")

    def left_out(self, path: str, is_dir: bool) -> Entry | None:
        """The outermost thing, from the root down to `path`, that the rules keep out of a sweep."""
        names = path.split("/") if path else []
        for depth in range(1, len(names) + is_dir):
            folder = "/".join(names[:depth])
            if reason := self._folder_reason(folder):
                return Entry(folder, reason, is_dir=True)
        reason = None if is_dir else self._rule_against(path, is_dir=False)
        return Entry(path, reason) if reason else None

    def excluded(self, path: str) -> bool:
        """Whether the `exclude` setting covers a file or a folder that holds it."""
        names = path.split("/")
        return any(
            self._excluded.verdict("/".join(names[:depth]), depth < len(names))
            for depth in range(1, len(names) + 1)
        )

    def unread_rules(self) -> list[str]:
        """The ignore files met so far whose rules could not be applied."""
        return sorted({displayable(str(file)) for each in self._ignores.values() for file in each.unread()})

    def walk(self, start: str, enter: Callable[[str], bool] = lambda _: True) -> Iterator[Entry]:
        """Every file under `start` and every folder that is left out, in the folders that `enter` wants."""
        if blocked := self.left_out(start, is_dir=True):
            yield blocked
            return
        pending = [start]
        while pending:
            folder = pending.pop()
            try:
                with os.scandir(self.absolute(folder)) as scan:
                    children = list(scan)
            except OSError as error:
                yield Entry(folder, unreadable(error), is_dir=True)
                continue
            for child in children:
                path = f"{folder}/{child.name}" if folder else child.name
                if child.name == ".git":
                    continue
                if child.is_file(follow_symlinks=False):
                    yield Entry(path, never_sent(path) or self._rule_against(path, is_dir=False))
                elif child.is_symlink() or _is_junction(child):
                    yield self._link(path)
                elif not child.is_dir(follow_symlinks=False):
                    yield Entry(path, SPECIAL)
                elif enter(path):
                    if reason := self._folder_reason(path) or self._submodule(path):
                        yield Entry(path, reason, is_dir=True)
                    else:
                        pending.append(path)

    def _link(self, path: str) -> Entry:
        resolved = os.path.realpath(self.absolute(path))
        target = self.relative(resolved)
        mode = mode_of(resolved)
        is_dir = stat.S_ISDIR(mode)
        if reason := never_sent(path) or self._rule_against(path, is_dir=False):
            return Entry(path, reason, is_dir)
        if target is None:
            return Entry(path, OUTSIDE, is_dir)
        if is_dir:
            return Entry(path, f"a link to the folder {displayable(target) or '.'}", is_dir)
        if not stat.S_ISREG(mode):
            return Entry(path, SPECIAL if mode else "a broken link")
        blocked = self.left_out(target, is_dir=False)
        if reason := never_sent(target) or (blocked and blocked.reason):
            return Entry(path, f"a link to {displayable(target)}: {reason}")
        return Entry(path, target=target)

    def _submodule(self, folder: str) -> str | None:
        # A plain folder that holds several repositories is a workspace made of them.
        return SUBMODULE if self.project.git_root and self._repository_of(folder) == folder else None

    def _folder_reason(self, folder: str) -> str | None:
        if folder not in self._folder_reasons:
            name = folder.rpartition("/")[2]
            self._folder_reasons[folder] = (
                (VERSION_CONTROL if name.lower() in _VERSION_CONTROL_NAMES else None)
                or self._rule_against(folder, is_dir=True)
                or _TOOL_FOLDERS.get(name)
                or (
                    "a virtual environment"
                    if os.path.lexists(self.absolute(folder + "/pyvenv.cfg"))
                    else None
                )
            )
        return self._folder_reasons[folder]

    def _rule_against(self, path: str, is_dir: bool) -> str | None:
        top = self._repository_of(path.rpartition("/")[0])
        if top not in self._ignores:
            folder = Path(self.absolute(top))
            self._ignores[top] = Ignores(folder, folder if top else self.project.git_root)
        if self._ignores[top].ignored(path[len(top) + bool(top) :], is_dir):
            return IGNORED
        return EXCLUDED if self._excluded and self._excluded.verdict(path, is_dir) else None

    def _repository_of(self, folder: str) -> str:
        """The nearest folder, from `folder` up to the root, whose own ignore rules apply."""
        if folder not in self._repositories:
            own = os.path.lexists(self.absolute(folder + "/.git"))
            self._repositories[folder] = folder if own else self._repository_of(folder.rpartition("/")[0])
        return self._repositories[folder]


def _is_junction(child: os.DirEntry[str]) -> bool:
    """Windows has links to folders that do not count as symbolic links."""
    mount_point_tag = 0xA0000003
    return (
        os.name == "nt" and getattr(child.stat(follow_symlinks=False), "st_reparse_tag", 0) == mount_point_tag
    )
