"""Taking back a run's changes, and nobody else's."""

import os
import shutil
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

from pydantic import Field

from oracle_mcp.adapters.snapshots import Change, SnapshotStore, State, digest_of
from oracle_mcp.core.errors import NotFound
from oracle_mcp.core.paths import resolved
from oracle_mcp.core.records import Record
from oracle_mcp.features.agent.workspace.scanning import is_cache, state_of
from oracle_mcp.features.context.workspace import displayable

_CHANGED_SINCE = "someone else has changed it too, and the two changes cannot be told apart"
_NO_COPY = "Oracle has no copy of it: it is unreadable, over 100 MB, or was ignored"
_MOST_MERGED_LINES = 50_000


class Kept(Record):
    path: str
    reason: str


class Undone(Record):
    restored: list[str] = []
    removed: list[str] = []
    merged: list[str] = Field([], description="The run's change was taken out, and other edits were kept.")
    kept: list[Kept] = Field([], description="Not undone.")
    saved_in: str | None = Field(None, description="Holds copies of what undo replaced or removed.")


class _Keep(Exception):
    """A path stays as it is. The message says why."""


def stretches(changes: list[Change]) -> dict[str, list[Change]]:
    """Each path's changes, joined wherever nobody else touched it between two of them."""
    joined: dict[str, list[Change]] = {}
    for change in changes:
        parts = joined.setdefault(change.path, [])
        if parts and parts[-1].after == change.before:
            change = change._replace(before=parts.pop().before)
        if change.before != change.after:
            parts.append(change)
    return {path: joined[path] for path in sorted(joined) if joined[path]}


def undone_before(store: SnapshotStore, run: str, path: str) -> int:
    """A path's changes ahead of this place in the run's record have been taken back."""
    return int(store.note(run, f"undone before {path}") or 0)


class Undoing:
    def __init__(self, root: Path, store: SnapshotStore, run: str, dry_run: bool, force: bool) -> None:
        self._root = root
        self._store = store
        self._run = run
        self._dry_run = dry_run
        self._force = force
        self._copies = store.folder / "undone" / f"{digest_of(run.encode())[:8]}-{os.urandom(4).hex()}"
        self._locked: dict[str, State] = {}
        self._gone: set[str] = set()
        self._result = Undone()
        self._recorded = len(store.changes(run))

    def undo(self, changed: dict[str, list[Change]]) -> Undone:
        if not self._root.is_dir():
            raise NotFound(f"The run's workspace, {self._root}, is gone.", "Put it back there first.")
        changed = self._without_used_repositories(changed)
        # Contents go before the folder that holds them, and a folder comes back before its contents.
        leaving = [path for path in reversed(changed) if _makes_way(changed[path])]
        returning = [path for path in changed if not _makes_way(changed[path])]
        folder_modes = {} if self._dry_run else self._opened_up(changed)
        for path in leaving + returning:
            try:
                state = self._undo(path, changed[path])
                folder_modes |= {path: state.mode} if state and state.kind == "folder" else {}
            except (_Keep, OSError) as error:
                reason = getattr(error, "strerror", None) or str(error)
                self._result.kept.append(Kept(path=displayable(path), reason=reason))
        for path in [] if self._dry_run else sorted(folder_modes, reverse=True):
            if self._is_folder(path):
                (self._root / path).chmod(folder_modes[path])
        self._result.removed.reverse()
        return self._result

    def _without_used_repositories(self, changed: dict[str, list[Change]]) -> dict[str, list[Change]]:
        """A repository that the run made goes whole or not at all: later commits need its first files."""
        for folder in [path for path in changed if path.endswith("/.git") and self._is_folder(path)]:
            inside = (file.relative_to(self._root).as_posix() for file in (self._root / folder).rglob("*"))
            if any(
                path not in changed or changed[path][-1].after != state_of(self._root / path)
                for path in inside
            ):
                self._result.kept.append(Kept(path=displayable(folder), reason="it has been used since"))
                changed = {path: changed[path] for path in changed if not f"{path}/".startswith(f"{folder}/")}
        return changed

    def _opened_up(self, changed: dict[str, list[Change]]) -> dict[str, int]:
        """Let undo into the folders that the run locked, and return the modes that they had."""
        for path, parts in changed.items():
            left = parts[-1].after
            locked = left and left.kind == "folder" and left.mode & 0o700 != 0o700
            if left and locked and self._is_folder(path) and state_of(self._root / path) == left:
                (self._root / path).chmod(left.mode | 0o700)
                self._locked[path] = left
        return {path: state.mode for path, state in self._locked.items()}

    def _is_folder(self, path: str) -> bool:
        return resolved(self._root / path) == self._root / path and (self._root / path).is_dir()

    def _undo(self, path: str, parts: list[Change]) -> State | None:
        file = self._root / path
        behind = any(parent.as_posix() in self._gone for parent in Path(path).parents)
        if not behind and resolved(file.parent) != file.parent:
            if parts[0].before is None:
                return None
            raise _Keep("a folder that held it is now a link")
        now = None if behind else self._locked.get(path) or state_of(file)
        if (
            now
            and now != parts[0].before
            and any(part.after and part.after.kind == "moved" for part in parts)
        ):
            raise _Keep(_NO_COPY)
        wanted, data = self._wanted(path, parts, now)
        if wanted == now:
            return None
        if wanted and wanted.kind in ("unsaved", "moved"):
            raise _Keep(_NO_COPY)
        emptied = now and now.kind == "folder" and not (wanted and wanted.kind == "folder")
        if emptied and any(f"{path}/{child.name}" not in self._gone for child in file.iterdir()):
            if wanted is None and (is_cache(path) or self._holds_only_caches(path)):
                return None
            raise _Keep("it holds files that are ignored or are not the run's")
        if not self._dry_run:
            self._save_copy(path, now)
            _put(file, now, wanted, data)
            self._note_undone(path)
        if wanted is None or (now and now.kind != "folder" and wanted.kind == "folder"):
            self._gone.add(path)
        if not is_cache(path):
            result = self._result
            group = (
                result.merged if wanted != parts[0].before else result.restored if wanted else result.removed
            )
            group.append(displayable(path) + "/" * all(s.kind == "folder" for s in (now, wanted) if s))
        return wanted

    def _note_undone(self, path: str) -> None:
        self._store.set_note(self._run, f"undone before {path}", self._recorded)

    def _holds_only_caches(self, path: str) -> bool:
        """Python leaves an ignored `__pycache__` in a new package, which alone would keep its folder."""
        left = [child for child in (self._root / path).iterdir() if f"{path}/{child.name}" not in self._gone]
        if any(child.name != "__pycache__" or child.is_symlink() for child in left):
            return False
        compiled = [file for folder in left for file in folder.iterdir()]
        if any(file.suffix != ".pyc" for file in compiled):
            return False
        if not self._dry_run:
            for file in compiled:
                file.unlink()
            for folder in (*left, self._root / path):
                folder.rmdir()
            self._note_undone(path)
        self._gone.add(path)
        self._result.removed.append(f"{displayable(path)}/")
        return True

    def _wanted(self, path: str, parts: list[Change], now: State | None) -> tuple[State | None, bytes]:
        """The state without the run's changes, and its content."""
        original = parts[0].before
        if now == original:
            return now, b""
        if self._force:
            return original, self._content(original)
        if len(parts) == 1 and now == parts[0].after:
            return original, self._content(original)
        state, data = now, (self._root / path).read_bytes() if now and now.kind == "file" else b""
        for _, before, after in reversed(parts):
            if state == after:
                state, data = before, self._content(before)
            elif state and before and after and state.kind == before.kind == after.kind == "file":
                data = _merged(self._content(after), self._content(before), data)
                state = State(
                    "file", before.mode if state.mode == after.mode else state.mode, digest_of(data)
                )
            elif state != before and not is_cache(path):
                raise _Keep(_CHANGED_SINCE)
        return state, data

    def _content(self, state: State | None) -> bytes:
        return self._store.content(state.content) if state and state.kind == "file" else b""

    def _save_copy(self, path: str, now: State | None) -> None:
        """An edit that the user saved while a command ran looks like the command's, so nothing is dropped."""
        file = self._root / path
        if now and now.kind != "link" and file.is_file() and not is_cache(path):
            if not os.access(file, os.R_OK):
                file.chmod(now.mode | 0o400)
            (self._copies / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, self._copies / path)
            self._result.saved_in = str(self._copies)


def _makes_way(parts: list[Change]) -> bool:
    return parts[0].before is None


def _put(file: Path, now: State | None, wanted: State | None, data: bytes) -> None:
    was_folder, is_folder = (state is not None and state.kind == "folder" for state in (now, wanted))
    if was_folder and not is_folder:
        file.rmdir()
    elif now and not was_folder and (is_folder or wanted is None):
        file.unlink()
    if wanted is None:
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    if is_folder:
        file.mkdir(exist_ok=True)
        file.chmod(wanted.mode | 0o700)
        return
    draft = file.with_name(f".{os.urandom(6).hex()}.undo")
    try:
        if wanted.kind == "link":
            draft.symlink_to(wanted.content)
        else:
            draft.touch(0o600, exist_ok=False)
            draft.write_bytes(data)
            draft.chmod(wanted.mode)
        draft.replace(file)
    finally:
        with suppress(FileNotFoundError):
            draft.unlink()


def _merged(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """Both sides' changes to `base`, if no two of them touch."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if base == ours else ours
    lines = base.splitlines(keepends=True)
    if b"\0" in base + ours + theirs or len(lines) > _MOST_MERGED_LINES:
        raise _Keep(_CHANGED_SINCE)
    edits = set()
    for side in (ours.splitlines(keepends=True), theirs.splitlines(keepends=True)):
        for kind, start, end, first, last in SequenceMatcher(None, lines, side).get_opcodes():
            edits |= {(start, end, b"".join(side[first:last]))} if kind != "equal" else set()
    pieces, done = [], -1
    for start, end, text in sorted(edits):
        if start <= done:
            raise _Keep(_CHANGED_SINCE)
        pieces += [*lines[max(done, 0) : start], text]
        done = end
    return b"".join(pieces + lines[done:])
