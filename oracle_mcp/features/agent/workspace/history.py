"""Keeping a closed file that was committed out of what Git prints, as hiding it on disk cannot."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from oracle_mcp.adapters.git_runner import git_output, setting_variables
from oracle_mcp.core.paths import expanded
from oracle_mcp.features.agent.workspace.fence import Fence

_GIT_SECONDS = 20
_CLOSED, _OPEN = "-diff export-ignore", "!diff !export-ignore"
# A user's own settings would change the headings by which a patch is known.
_PLAIN_HEADINGS = {
    "core.quotePath": "false",
    "diff.noprefix": "false",
    "diff.srcPrefix": "a/",
    "diff.dstPrefix": "b/",
    "diff.relative": "false",
    "diff.suppressBlankEmpty": "false",
}
_PATCH = re.compile(
    r'^diff --git "?\w/(.*?)"? "?\w/(.*?)"?\n'
    r"(?:(?:[ +@\\-]|index |new |deleted |old |similarity |rename |copy |Binary ).*\n?)*",
    re.MULTILINE,
)


def git_variables(fence: Fence, file: Path) -> dict[str, str]:
    """Those with which Git takes closed files for binary, and so prints none of their lines."""
    top = fence.project.git_root or fence.root
    inside = "".join(f"{name}/" for name in fence.root.relative_to(top).parts)
    rules = [
        f"{json.dumps(pattern, ensure_ascii=False)} {_CLOSED if closed else _OPEN}"
        for glob, closed in fence.globs()
        for pattern in _patterns(glob, inside)
    ]
    file.write_bytes(_users_attributes(fence.root) + os.fsencode("\n".join(["", *rules, ""])))
    return setting_variables({"core.attributesFile": str(file), **_PLAIN_HEADINGS})


def is_closed(fence: Fence, path: str) -> bool:
    """`path` is as Git names it, from the top of the worktree."""
    top = fence.project.git_root or fence.root
    return bool(fence.closed(fence.relative(top / path) or path))


def without_closed_patches(output: str, fence: Fence) -> str:
    """A repository's own attributes outrank ours, so a patch can still come through."""

    def shown(patch: re.Match[str]) -> str:
        closed = any(is_closed(fence, path) for path in patch.groups())
        return f"[The changes to {patch[2]} are left out: it is closed.]\n" if closed else patch[0]

    return _PATCH.sub(shown, output)


def _patterns(glob: str, inside: str) -> list[str]:
    """Unlike an ignore rule, an attribute does not pass from a folder to its files."""
    glob = glob.rstrip("/")
    glob = f"/{inside}{glob.lstrip('/')}" if "/" in glob and not glob.startswith("**/") else f"**/{glob}"
    either_case = re.sub(r"\[.*?\]|([a-z])", lambda m: f"[{m[1]}{m[1].upper()}]" if m[1] else m[0], glob)
    return [either_case, f"{either_case}/**"]


def _users_attributes(root: Path) -> bytes:
    """Ours take the place of this file, so they start with it."""
    named = git_output(root, ["config", "--global", "core.attributesFile"], _GIT_SECONDS)
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/attributes")
    with suppress(OSError):
        return (expanded(os.fsdecode(named).strip()) if named else usual).read_bytes()
    return b""
