"""Confining a command with what the system offers: bubblewrap on Linux, Seatbelt on macOS."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

SandboxName = Literal["bubblewrap", "seatbelt", "none"]
_SEATBELT = "/usr/bin/sandbox-exec"
_PROBE_SECONDS = 20
# Other programs keep their sockets and half-finished work here.
PRIVATE_FOLDERS = tuple(map(Path, ("/tmp", "/var/tmp", "/run")))


@dataclass
class Confinement:
    """Every path is absolute and resolved. All that is not named can be read and not written."""

    cwd: Path
    writable: list[Path] = field(default_factory=list)
    visible: list[Path] = field(default_factory=list)
    """Readable although a private or hidden folder holds it."""
    frozen: list[Path] = field(default_factory=list)
    """Not writable although a writable folder holds it."""
    pinned: list[Path] = field(default_factory=list)
    """Writable folders that cannot be renamed, which would take what they hold from under its rule."""
    hidden: list[Path] = field(default_factory=list)
    replaced: dict[Path, Path] = field(default_factory=dict)
    """Files that are shown as another file. Seatbelt cannot do that."""
    network: bool = False


@dataclass(frozen=True)
class Sandbox:
    name: SandboxName
    program: str = ""
    problem: str = ""
    """Why there is none."""

    def wrap(self, command: list[str], rules: Confinement, blank: Path) -> list[str]:
        """The line that runs `command` confined. `blank` is an empty file, shown in place of hidden ones."""
        if self.name == "seatbelt":
            return [self.program, "-p", seatbelt_profile(rules), *command]
        return [self.program, *_bubblewrap_options(rules, blank), "--", *command]


def find_sandbox(workspace: Path) -> Sandbox:
    """The sandbox that really starts here. A program inside `workspace` is never taken for it."""
    if sys.platform == "darwin":
        return _probed("seatbelt", _SEATBELT)
    if sys.platform != "linux":
        return Sandbox("none", problem="Oracle has no sandbox for this operating system")
    for folder in map(Path, os.get_exec_path()):
        program = folder / "bwrap"
        ours = folder.is_relative_to(workspace) and workspace != Path(workspace.anchor)
        if folder.is_absolute() and not ours and os.access(program, os.X_OK):
            return _probed("bubblewrap", str(program))
    return Sandbox("none", problem="bubblewrap (`bwrap`) is not installed")


@cache
def _probed(name: SandboxName, program: str) -> Sandbox:
    """Containers and some distributions ship the program and refuse it the namespaces that it needs."""
    sandbox = Sandbox(name, program)
    line = sandbox.wrap(["/bin/sh", "-c", "echo confined"], Confinement(Path("/")), Path(os.devnull))
    try:
        ran = subprocess.run(
            line, env={}, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROBE_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Sandbox("none", problem=f"{name} does not start ({type(error).__name__})")
    if ran.returncode or ran.stdout.strip() != b"confined":
        said = " ".join(ran.stderr.decode(errors="replace").split())[:200]
        return Sandbox("none", problem=f"{name} does not work here ({said or 'it gave no reason'})")
    return sandbox


def _layers(rules: Confinement) -> list[tuple[Path, str]]:
    """Outer paths first, so that the rule nearest to a file decides; at one path, the strictest last."""
    kinds = ("visible", "writable", "pinned", "frozen", "hidden")
    layers = dict.fromkeys((path, kind) for kind in kinds for path in getattr(rules, kind))
    return sorted(layers, key=lambda layer: len(layer[0].parts))


def _bubblewrap_options(rules: Confinement, blank: Path) -> list[str]:
    options = ["--die-with-parent", "--new-session", "--unshare-all", "--cap-drop", "ALL"]
    options += ["--share-net"] if rules.network else []
    options += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    # Root needs no capability to write the kernel's settings.
    options += ["--ro-bind-try", "/proc/sys", "/proc/sys"]
    for folder in PRIVATE_FOLDERS:
        options += ["--tmpfs", str(folder)] if folder.is_dir() and not folder.is_symlink() else []
    sealed = []
    for path, kind in _layers(rules):
        if kind != "hidden":
            bind = {"visible": "--ro-bind-try", "frozen": "--ro-bind"}.get(kind, "--bind")
            options += [bind, str(path), str(path)]
        elif os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where a folder is closed to us)
            options += ["--tmpfs", str(path)]
            sealed += ["--remount-ro", str(path)]
        elif os.path.lexists(path):
            options += ["--ro-bind", str(blank), str(path)]
    for path, stand_in in rules.replaced.items():
        options += ["--ro-bind", str(stand_in), str(path)]
    return [*options, *sealed, "--chdir", str(rules.cwd)]


def seatbelt_profile(rules: Confinement) -> str:
    """The last rule that matches decides, but one that names an operation outranks any with a `*`."""
    lines = [
        "(version 1)",
        "(deny default)",
        "(allow process-exec process-fork file-read* sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)",
        "(allow signal process-info* (target same-sandbox))",
        '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))',
        '(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))',
        # A test may open a terminal of its own, which alone carries this extension.
        '(allow file-write-data file-ioctl (literal "/dev/ptmx")'
        ' (require-all (regex #"^/dev/ttys") (extension "com.apple.sandbox.pty")))',
    ]
    if rules.network:
        lines += [
            '(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))',
            "(allow network-bind network-inbound (local ip))",
            "(allow system-socket)",
            '(allow mach-lookup (global-name "com.apple.trustd.agent")'
            ' (global-name "com.apple.SystemConfiguration.configd"))',
        ]
    forms = {
        "visible": "(allow file-read-data (subpath {}))",
        "writable": "(allow file-read-data file-write* (subpath {}))",
        "pinned": "(deny file-write-unlink (literal {}))",
        "frozen": "(deny file-write* (subpath {}))",
        "hidden": "(deny file-read-data file-write* (subpath {}))",
    }
    lines += [forms[kind].format(json.dumps(str(path), ensure_ascii=False)) for path, kind in _layers(rules)]
    return "\n".join(lines)


def listening_sockets() -> list[Path]:
    """The local sockets that have a path. A read-only mount does not keep a command from connecting."""
    try:
        rows = os.fsdecode(Path("/proc/net/unix").read_bytes()).split("\n")[1:]
    except OSError:
        return []
    names = {fields[7] for row in rows if len(fields := row.split(None, 7)) == 8}
    return [Path(os.path.realpath(name)) for name in sorted(names) if name.startswith("/")]
