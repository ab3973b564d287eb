"""Worker processes. A worker is alive exactly while it holds its file lock, so no process id is trusted."""

import hashlib
import json
import os
import sys
import threading
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import oracle_mcp
from oracle_mcp.core.files import private_dir
from oracle_mcp.core.project import home_dir

if TYPE_CHECKING:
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
    import subprocess

    log = file_of(name, "log")
    private_dir(private_dir(home_dir()) / "workers")
    mode = "wb" if log.exists() and log.stat().st_size > _LOG_LIMIT_BYTES else "ab"
    flags = [0]
    if sys.platform == "win32":
        detached = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        # A client's job object may forbid breaking away.
        flags = [detached | subprocess.CREATE_BREAKAWAY_FROM_JOB, detached]
    with log.open(mode) as output:
        for flag in flags:
            try:
                process = subprocess.Popen(
                    # -P and the folder keep a project's own modules off the import path.
                    [sys.executable, "-P", "-m", module, name],
                    cwd=log.parent,
                    env={**os.environ, **environment, "ORACLE_HOME_DIR": str(home_dir())},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                    creationflags=flag,
                )
            except PermissionError:
                if flag == flags[-1]:
                    raise
            else:
                threading.Thread(target=process.wait, daemon=True).start()
                return


@cache
def _installation() -> list[str]:
    package = Path(oracle_mcp.__file__)
    return [oracle_mcp.__version__, sys.prefix, str(package), str(package.stat().st_mtime_ns)]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
