"""Worker processes. A worker is alive exactly while it holds its file lock, so no process id is trusted."""

import hashlib
import json
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import oracle_mcp
from oracle_mcp.core.files import private_dir
from oracle_mcp.core.project import home_dir

if TYPE_CHECKING:
    import subprocess

    from filelock import BaseFileLock

_LOG_LIMIT_BYTES = 1_000_000


def machine() -> str:
    """The same for every process that can see the same locks."""
    host = os.environ.get("COMPUTERNAME", "") if sys.platform == "win32" else os.uname().nodename
    return _digest([host, str(home_dir().resolve())])


def name_for(environment: Mapping[str, str]) -> str:
    """A changed key or a new installation gets a new worker."""
    return _digest([machine(), _installation(), sorted(environment.items())])


def file_of(name: str, suffix: str) -> Path:
    return home_dir() / "workers" / f"{name}.{suffix}"


def lock_of(name: str) -> "BaseFileLock":
    from filelock import FileLock

    private_dir(private_dir(home_dir()) / "workers")
    return FileLock(file_of(name, "lock"), thread_local=False)


def is_alive(name: str) -> bool:
    if not file_of(name, "lock").exists():
        return False
    try:
        with lock_of(name).acquire(blocking=False):
            return False
    except TimeoutError:
        return True


def spawn(name: str, environment: Mapping[str, str], module: str = "oracle_mcp.server.worker") -> None:
    """Start a worker that outlives this process and whatever ends its process tree."""
    log = file_of(name, "log")
    private_dir(private_dir(home_dir()) / "workers")
    mode = "wb" if log.exists() and log.stat().st_size > _LOG_LIMIT_BYTES else "ab"
    with log.open(mode) as output:
        process = detach([module, name], log.parent, {**os.environ, **environment}, output, output)
    threading.Thread(target=process.wait, daemon=True).start()


def detach(
    arguments: Sequence[str],
    cwd: Path | None,
    environment: Mapping[str, str],
    stdout: IO[Any] | int,
    stderr: IO[Any],
) -> "subprocess.Popen[bytes]":
    """Run one of Oracle's modules, in a session of its own."""
    import subprocess

    start: Callable[..., subprocess.Popen[Any]] = partial(
        subprocess.Popen,
        # -P keeps a project's own modules off the import path.
        [sys.executable, "-P", "-m", *arguments],
        cwd=cwd,
        env={**environment, "ORACLE_HOME_DIR": str(home_dir())},
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
    )
    if sys.platform == "win32":
        detached = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        try:
            return start(creationflags=detached | subprocess.CREATE_BREAKAWAY_FROM_JOB)
        except PermissionError:
            # A client's job object may forbid breaking away.
            return start(creationflags=detached)
    return start(start_new_session=True)


def installation() -> str:
    """Changes when Oracle is installed anew, even with the same version."""
    return _digest(_installation())


@cache
def _installation() -> list[str]:
    package = Path(oracle_mcp.__file__)
    return [oracle_mcp.__version__, sys.prefix, str(package), str(package.stat().st_mtime_ns)]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
