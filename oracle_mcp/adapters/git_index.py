"""A private copy of Git's index, in which some files are not looked at."""

import shutil
from pathlib import Path

from oracle_mcp.adapters.git_runner import GitFailed, git_environment, own_filters_off, run_git

_SECONDS = 20


def copy_index_skipping(folder: Path, index: Path, copy: Path, paths: list[str]) -> bool:
    """False when Git tracks nothing at those paths, which are relative to `folder`, or cannot do it."""
    try:
        tracked = run_git(folder, ["--literal-pathspecs", "ls-files", "-z", "--", *paths], _SECONDS)
        if not tracked:
            return False
        # Writing an index can run clean filters, which the repository would choose.
        settings = own_filters_off(folder) | {"core.splitIndex": "false"}
        env = git_environment(settings) | {"GIT_INDEX_FILE": str(copy)}
        shutil.copy2(index, copy)
        run_git(
            folder, ["update-index", "--skip-worktree", "-z", "--stdin"], _SECONDS, env=env, stdin=tracked
        )
    except (OSError, GitFailed):
        return False
    return True
