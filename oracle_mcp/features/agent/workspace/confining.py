"""What the sandbox shows a command, and the variables that the command gets."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from oracle_mcp.adapters.git_index import copy_index_skipping
from oracle_mcp.adapters.sandbox import PRIVATE_FOLDERS, Confinement, listening_sockets
from oracle_mcp.core.errors import TooLarge
from oracle_mcp.core.paths import expanded, resolved
from oracle_mcp.core.secrets import secret_variable
from oracle_mcp.features.agent.workspace.fence import STATE_FOLDERS, Fence
from oracle_mcp.features.agent.workspace.scanning import holds_packages
from oracle_mcp.features.agent.workspace.steering import git_folders
from oracle_mcp.features.governance.commands import PROVIDER_KEY
from oracle_mcp.features.governance.policy import SandboxRules

MOST_MOUNTS = 1000
_CHANNELS = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "DOCKER_HOST", "GPG_AGENT_INFO", "XDG_RUNTIME_DIR")
_WITHHELD = (*_CHANNELS, "DISPLAY", "WAYLAND_DISPLAY", "TMUX", "BASH_ENV", "ORACLE_DATABASE_URL")
_TEMPORARY = ("TMPDIR", "TMP", "TEMP")
# These tools stop when they cannot write their cache.
_CACHES = ("GOCACHE", "UV_CACHE_DIR", "npm_config_cache", "CCACHE_DIR", "ZIG_GLOBAL_CACHE_DIR")
_SYSTEM_LINKS = ("/etc/resolv.conf", "/run/current-system")


def environment(rules: SandboxRules, scratch: str | None) -> dict[str, str]:
    """`scratch` is the command's own temporary folder, when it is confined."""
    env = {
        name: value
        for name, value in os.environ.items()
        if not PROVIDER_KEY.fullmatch(name)
        and (name in rules.environment or not (secret_variable(name) or name in _WITHHELD))
    }
    # Python takes a cached module for current if its source has the same size and second, as after an undo.
    env |= {"PYTHONDONTWRITEBYTECODE": "1", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    if os.name == "nt":
        # Otherwise `git status`, which only reads, would run a `git.bat` in the workspace.
        env["NoDefaultCurrentDirectoryInExePath"] = "1"
    if scratch:
        env |= dict.fromkeys(_TEMPORARY, scratch)
        env |= {name: f"{scratch}/.cache/{name}" for name in _CACHES if name not in rules.environment}
    return env


@contextmanager
def confinement(fence: Fence, rules: SandboxRules, *, writing: bool) -> Iterator[Confinement]:
    root = fence.root
    hidden, frozen = _survey(fence)
    plan = Confinement(root, network=rules.network != "none")
    extra = [resolved(root / expanded(name)) for name in rules.writable]
    plan.writable = [root, *(folder for folder in extra if folder.is_dir())] if writing else []
    plan.visible = [root, *_toolchains(fence)]
    secret = [path for path in (*fence.private, *listening_sockets()) if os.path.lexists(path)]
    secret = [path for path in secret if _is_shown(path, plan)]
    # Coding clients keep their worktrees inside their own folders, which are hidden all around it.
    around = [path for path in secret if path in root.parents]
    within = _outermost([path for path in secret if path not in around] + hidden)
    plan.hidden = _outermost(around) + within
    plan.visible = [path for path in plan.visible if not _under(path, within)]
    with ExitStack() as placeholders:
        if writing:
            guarded = [
                path for path in (*fence.steering.places(), *frozen) if _under(path.parent, plan.writable)
            ]
            plan.frozen = [path for path in _outermost(guarded) if not _under(path, within)]
            folders = set(map(resolved, fence.steering.folders))
            plan.frozen = [
                placeholders.enter_context(_standing(path, is_folder=path in folders)) for path in plan.frozen
            ]
            for link, target in fence.steering.links().items():
                if _under(link.parent, plan.writable):
                    placeholders.callback(_relink, link, target)
            # A file that is closed by its name alone stays closed wherever its folder moves.
            placed = [path for path in plan.hidden if _is_closed_by_place(fence, path)]
            parents = {parent for path in (*plan.frozen, *placed) for parent in path.parents}
            plan.pinned = [folder for folder in sorted(parents) if root in folder.parents]
        if len(plan.hidden) + len(plan.frozen) + len(plan.pinned) > MOST_MOUNTS:
            raise TooLarge(
                f"The command did not run: the sandbox would have to guard over {MOST_MOUNTS:,} paths.",
                "In the policy, forbid whole folders, or list harmless files in allowedGlobs.",
            )
        yield plan


def blinkered_index(fence: Fence, plan: Confinement, scratch: Path) -> dict[Path, Path]:
    """Git's index and a copy that passes over hidden files, which `git diff` would print as just emptied."""
    top, hidden = fence.project.git_root, [path for path in map(fence.relative, plan.hidden) if path]
    if top is None or not hidden:
        return {}
    index, copy = resolved(git_folders(top)[:2][-1] / "index"), scratch / "index"
    return {index: copy} if copy_index_skipping(fence.root, index, copy, hidden) else {}


def _survey(fence: Fence) -> tuple[list[Path], list[Path]]:
    """The workspace's closed paths, ignored ones too, and the state folders of the repositories in it."""
    hidden: list[Path] = []
    frozen: list[Path] = []
    pending = [""]
    while pending:
        folder = pending.pop()
        if not os.access(fence.root / folder, os.R_OK | os.X_OK):
            # A command could open it up, and nobody knows what it holds.
            hidden.append(fence.root / folder)
        with suppress(OSError), os.scandir(fence.root / folder) as children:
            for child in children:
                path = folder + child.name
                if fence.closed(path):
                    hidden.append(resolved(child.path))
                elif child.name in STATE_FOLDERS:
                    frozen.append(resolved(child.path))
                    pending += [f"{path}/"] if child.name == ".oracle" and not child.is_symlink() else []
                # Installed packages ship certificates that they need, and none of the user's secrets.
                elif child.is_dir(follow_symlinks=False) and not holds_packages(child.path):
                    pending.append(f"{path}/")
    return [path for path in hidden if os.path.lexists(path) and not _under(fence.root, [path])], frozen


def _toolchains(fence: Fence) -> list[Path]:
    """What the user's variables, virtual environment and worktree need from the private folders."""
    named = [
        Path(part)
        for name, value in os.environ.items()
        if name not in (*_TEMPORARY, *_WITHHELD, "PWD", "OLDPWD")
        and (name.endswith(("PATH", "HOME", "ROOT", "PREFIX", "_ENV", "_DIR")))
        for part in value.split(os.pathsep)
        if part.startswith("/")
    ]
    environments = [fence.root / name for name in (".venv", "venv")]
    environments += [path.parent for path in named if path.name == "bin"]
    named += [*environments, *(resolved(folder / "bin/python").parent.parent for folder in environments)]
    top = fence.project.git_root
    named += [top, *git_folders(top)] if top else []
    places = {place for path in (*named, *map(Path, _SYSTEM_LINKS)) for place in (path, resolved(path))}
    runtime = [Path(os.environ.get("XDG_RUNTIME_DIR") or "/run/user")]
    return _outermost(
        [
            place
            for place in places
            if _under(place.parent, PRIVATE_FOLDERS)
            and os.path.lexists(place)
            and not _under(place, [fence.root])
            and not _under(runtime[0], [place])
        ]
    )


def _is_shown(path: Path, plan: Confinement) -> bool:
    private = sys.platform == "linux" and _under(path, (*PRIVATE_FOLDERS, Path("/dev")))
    return path != plan.cwd and (not private or _under(path, plan.visible + plan.writable))


def _is_closed_by_place(fence: Fence, path: Path) -> bool:
    return not fence.closed(path.name)


def _under(path: Path, folders: list[Path] | tuple[Path, ...]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _outermost(paths: list[Path]) -> list[Path]:
    unique = set(paths)
    return sorted(path for path in unique if unique.isdisjoint(path.parents))


def _relink(link: Path, target: Path) -> None:
    """No mount can cover a link, so one that a command replaced is put back."""
    if link.is_symlink() and link.readlink() == target:
        return
    if os.path.lexists(link):
        link.rename(link.with_name(f"{link.name}.refused-{os.urandom(3).hex()}"))
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(target)


@contextmanager
def _standing(path: Path, *, is_folder: bool) -> Iterator[Path]:
    """Only what exists can be mounted read-only, so something empty stands in for what does not."""
    if sys.platform != "linux":
        yield path
        return
    import fcntl

    made = [place for place in (path, *path.parents) if not os.path.lexists(place)]
    if made and not os.access(made[-1].parent, os.W_OK):
        # Nothing can stand in a read-only folder, so that is guarded whole: a command could change its mode.
        yield made[-1].parent
        return
    if made:
        path.parent.mkdir(parents=True, exist_ok=True)
        (path.mkdir if is_folder else path.touch)(exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        # Removing it would lift the mount of another run's command.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        yield path
    finally:
        with suppress(OSError):
            for place in made:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                (place.unlink if place.is_file() and not place.stat().st_size else place.rmdir)()
        os.close(descriptor)
