"""Git commands that print stored files without going by their paths, so that no attribute closes them."""

import os
import re
from pathlib import Path

from oracle_mcp.adapters.git_runner import GitFailed, own_filters_off, run_git
from oracle_mcp.features.agent.workspace.fence import Fence
from oracle_mcp.features.agent.workspace.history import is_closed
from oracle_mcp.features.governance.risk import Judgement
from oracle_mcp.features.governance.risk.effects import git_action
from oracle_mcp.features.governance.risk.options import has_option, operands
from oracle_mcp.features.governance.risk.parsing import UNKNOWN

_GIT_SECONDS = 20
_PRINTING = ("show", "diff", "diff-tree", "grep", "log", "stash", "reflog", "blame", "annotate", "cat-file")
_HASH = re.compile(r"[0-9a-fA-F]{7,64}")
_EVER_ADDED = ("--all", "--reflog", "--root", "--no-renames", "--diff-filter=A", "--no-show-signature")


def why_it_may_expose(judgement: Judgement, fence: Fence) -> str | None:
    """Why a command could print a closed file from Git's objects, if it could."""
    top = fence.project.git_root
    if top is None:
        return None
    try:
        raw = any(_reads_raw(call, fence, top) for call in judgement.calls)
        path = _stored_and_closed(fence, top) if raw else None
    except GitFailed as cause:
        return f"it may print a closed file from Git's objects, which could not be checked: {cause}"
    return path and f"it can print what Git has stored of {path}, which is closed"


def _reads_raw(call: list[str], fence: Fence, top: Path) -> bool:
    action = git_action(call)
    if action == "format-patch":
        return True  # Its patches hold binary files whole.
    if action not in _PRINTING:
        return False
    # The letters of what `-S` or `-G` searches for are no options.
    rest = [word for word in call[call.index(action) + 1 :] if not re.fullmatch(r"-[SG].+", word)]
    if action == "cat-file" and rest[:1] in (["-t"], ["-s"], ["-e"]):
        return False
    if not _heeds_attributes(top):
        return True
    lines = ("-L",) if action == "log" else ()
    if has_option(rest, ("-a", "--text", "--binary", "--batch", "--batch-command", "--stdin", *lines)):
        return True
    if action in ("blame", "annotate"):
        # These take no notice of attributes, and the file need not be on disk.
        return any(UNKNOWN in word or fence.closed(os.path.normpath(word)) for word in rest)
    names = operands(rest[: rest.index("--")] if "--" in rest else rest)
    return any(UNKNOWN in name for name in names) or _names_raw_object(names, fence, top)


def _heeds_attributes(top: Path) -> bool:
    """Ours reach Git as settings in the environment, which one before 2.31 passes over."""
    try:
        own_filters_off(top)
    except GitFailed:
        return False
    return True


def _names_raw_object(names: list[str], fence: Fence, top: Path) -> bool:
    """Whether one is a tree or a blob, other than a blob that is named by an open path."""
    sides = [side for name in names for side in re.split(r"\.{2,3}(?!/)|\n", name) if side]
    asked = "".join(f"{side}\n" if ":" in side else f"{side}^{{}}\n" for side in sides)
    command = ["cat-file", "--batch-check=%(objecttype)"]
    kinds = run_git(fence.root, command, _GIT_SECONDS, stdin=os.fsencode(asked)).splitlines() if sides else []
    for side, kind in zip(sides, kinds, strict=False):
        if kind == b"blob" and ":" in side:
            path = side.rpartition(":")[2]
            start = fence.root if path.startswith(("./", "../")) else top
            if is_closed(fence, os.path.relpath(start / path, top)):
                return True
        elif kind in (b"blob", b"tree") or (kind != b"commit" and _HASH.fullmatch(side)):
            return True
    return False


def _stored_and_closed(fence: Fence, top: Path) -> str | None:
    """The index is asked first, as reading a long history takes seconds."""
    for listing in (["ls-files", "-z"], ["log", "-z", "--name-only", "--format=", *_EVER_ADDED]):
        paths = os.fsdecode(run_git(top, listing, _GIT_SECONDS)).split("\0")
        if found := next((path for path in paths if path and is_closed(fence, path)), None):
            return found
    return None
