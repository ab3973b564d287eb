"""Where Oracle keeps its state, and which project a call is about."""

import os
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path

from oracle_mcp.core.errors import BadInput


def home_dir() -> Path:
    return _home_for(*map(os.environ.get, ("ORACLE_HOME_DIR", "HOME", "USERPROFILE"))).absolute()


@lru_cache(maxsize=1)
def _home_for(named: str | None, *_user_home: str | None) -> Path:
    """Each call of a tool asks several times, and pathlib is slow."""
    return Path(named).expanduser() if named else Path.home() / ".oracle"


def team_profile_path() -> Path:
    return home_dir() / "remote.json"


@dataclass(frozen=True)
class Project:
    root: Path
    """The workspace: the current worktree, or a plain folder. Links are resolved."""
    key: str
    """The same for every worktree and subfolder of one repository."""
    cwd: Path
    """What relative paths start from: the current folder when it is in the workspace, else the root."""
    git_root: Path | None
    """The top of the worktree that holds `root`, if any."""

    @property
    def state_dir(self) -> Path:
        return self.root / ".oracle"


def find_project(start: Path | None = None, *, overridable: bool = True) -> Project:
    """The project of `start`, by default the current folder. `ORACLE_WORKSPACE_ROOT` overrides it."""
    named = os.environ.get("ORACLE_WORKSPACE_ROOT") if overridable else None
    try:
        here = (start or Path.cwd()).resolve()
    except FileNotFoundError:
        if not named:
            raise BadInput(
                "The current folder no longer exists.", "Change to the project's folder."
            ) from None
        here = Path(named)
    base = Path(named).expanduser().resolve() if named else here
    if not base.is_dir():
        raise BadInput(
            f"The workspace {base} is not a folder.",
            "Set ORACLE_WORKSPACE_ROOT to the project's folder, or unset it.",
        )
    git_root, key = repository_of(base)
    root = base if named or git_root is None else git_root
    return Project(root=root, key=key, cwd=here if here.is_relative_to(root) else root, git_root=git_root)


def repository_of(folder: Path) -> tuple[Path | None, str]:
    # Reading `.git` directly spares every command a Git process, and works where Git is absent.
    for candidate in chain([folder], folder.parents):
        shared = _shared_git_dir(candidate)
        if shared is not None:
            # Naming the main worktree keeps a plain folder's records after `git init`.
            return candidate, key_of(shared.parent if shared.name == ".git" else shared)
    return None, key_of(folder)


def _shared_git_dir(worktree: Path) -> Path | None:
    git_dir = worktree / ".git"
    try:
        if git_dir.is_file():
            git_dir = worktree / os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir:").strip()
        if not (git_dir / "HEAD").is_file():
            return None
        pointer = git_dir / "commondir"
        shared = git_dir / os.fsdecode(pointer.read_bytes()).strip() if pointer.is_file() else git_dir
        return shared.resolve()
    except (OSError, ValueError):
        return None


def key_of(path: Path) -> str:
    return os.fsencode(os.path.normcase(path)).decode(errors="backslashreplace")
