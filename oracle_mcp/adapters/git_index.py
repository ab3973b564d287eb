"""A private copy of Git's index, in which some files are not looked at."""

import os
import shutil
import subprocess
from pathlib import Path

from oracle_mcp.adapters.git import git_environment, git_output, git_program, own_filters_off

_SECONDS = 20


def copy_index_skipping(folder: Path, index: Path, copy: Path, paths: list[str]) -> bool:
    """False when Git tracks nothing at those paths, which are relative to `folder`, or cannot do it."""
    program = git_program()
    listing = ["--literal-pathspecs", "ls-files", "-z", "--", *paths]
    if not program or not (tracked := git_output(program, folder, listing, _SECONDS)):
        return False
    # Writing an index can run clean filters, which the repository would choose.
    config = git_output(program, folder, ["config", "-lz", "--name-only", "--show-scope"], _SECONDS)
    settings = own_filters_off(os.fsdecode(config or b"").split("\0")) | {"core.splitIndex": "false"}
    try:
        shutil.copy2(index, copy)
        subprocess.run(
            [program, "update-index", "--skip-worktree", "-z", "--stdin"],
            cwd=folder,
            env=git_environment(settings) | {"GIT_INDEX_FILE": str(copy)},
            input=tracked,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return True
