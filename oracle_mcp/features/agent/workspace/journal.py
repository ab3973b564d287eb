"""What one run has read and changed. Only what differs across one of its own actions counts as its work."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, Self

from filelock import FileLock, Timeout

from oracle_mcp.adapters.snapshots import Change, SnapshotStore, State, as_state, digest_of
from oracle_mcp.core.files import write_atomically
from oracle_mcp.core.records import Record
from oracle_mcp.core.secrets import is_secret_file
from oracle_mcp.features.agent.workspace.scanning import Scan, Scanner, differences, is_cache, state_of
from oracle_mcp.features.agent.workspace.texts import unified_diff
from oracle_mcp.features.agent.workspace.undoing import Kept, Undoing, Undone, stretches, undone_before
from oracle_mcp.features.agent.workspace.watching import Watch
from oracle_mcp.features.context.workspace import displayable

PULSE_SECONDS = 0.25
_EVERY_RUN = ""
_MEANWHILE = "a change to it while a test or check ran is taken for yours; --force takes that back"
_AFTER_A_KILL = "a change to it after the run was killed is taken for yours; --force takes that back"


class FileChange(Record):
    path: str
    status: Literal["added", "modified", "deleted"]


class Journal:
    def __init__(
        self, root: Path, run_id: str, closed: Callable[[str], object] = lambda _: None, wal: bool = False
    ) -> None:
        """`closed` tells the files whose text no diff may show."""
        self._closed = closed
        self._root = root
        self._run = run_id
        self._store = SnapshotStore(root, wal)
        self.folder = self._store.folder
        self.pulse = self.folder / f"{digest_of(run_id.encode())[:16]}.pulse"
        """Touched while a command runs. After a kill, its time tells the command's work from later edits."""
        self._acting = FileLock(self.pulse.with_suffix(".lock"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    def last_seen(self, path: str) -> str | None:
        digest: str | None = self._store.note(self._run, f"seen {path}")
        return digest

    def saw(self, path: str, digest: str) -> None:
        if self.last_seen(path) != digest:
            self._store.set_note(self._run, f"seen {path}", digest)

    def own_version(self, path: str) -> str | None:
        """The digest of a file that only the run's commands have changed since it was read."""
        digest: str | None = self._store.note(self._run, f"own {path}")
        return digest

    def mutations(self) -> int:
        return int(self._store.note(self._run, "mutations") or 0)

    def count_mutation(self) -> None:
        self._store.set_note(self._run, "mutations", self.mutations() + 1)

    def happened(self, key: str) -> bool | None:
        self.settle()
        outcomes = {"done": True, "started": None}
        return outcomes.get(self._store.note(self._run, f"call {key}"), False)

    def write(self, key: str, path: str, expected: str | None, data: bytes) -> bool:
        """Replace a file if it still has the expected digest. The old content is safe on disk first."""
        with self._acting:
            self._settle()
            return self._write(key, path, expected, data)

    def _write(self, key: str, path: str, expected: str | None, data: bytes) -> bool:
        file = self._root / path
        with self._store.writing(flushed=True):
            before = state_of(file, self._store)
            if (before and before.content) != expected:
                return False
            folders = [parent.as_posix() for parent in Path(path).parents[:-1]]
            missing = [folder for folder in folders if not os.path.lexists(self._root / folder)]
            intent = {"key": key, "path": path, "before": before, "folders": missing}
            self._store.set_note(self._run, "pending", {**intent, "after": self._store.keep(data)})
            self.count_mutation()
        try:
            if state_of(file) != before:
                return False
            if expected != digest_of(data):
                write_atomically(file, data)
        finally:
            self._settle()
        return True

    @contextmanager
    def watching(self, key: str, watch: Watch, *, mutates: bool, may_write: bool) -> Iterator[None]:
        """Record what changes while a command runs. `watch` is filled when the block ends."""
        with self._acting:
            self._settle()
            yield from self._watch(key, watch, mutates, may_write)

    def _watch(self, key: str, watch: Watch, mutates: bool, may_write: bool) -> Iterator[None]:
        with self._store.writing(flushed=may_write):
            self._store.set_note(self._run, f"call {key}", "started" if mutates else None)
            if mutates:
                self.count_mutation()
            if may_write:
                known = Scan.from_json(self._store.note(_EVERY_RUN, "scan"))
                before = Scanner(self._root, self._store, known, again=False).scan()
                self._store.set_note(self._run, "pending", {"scan": before.to_json(), "aims": watch.aims})
        try:
            yield
        finally:
            with self._store.writing():
                if may_write:
                    self._record_command(before, watch, certain=True)
                self._store.set_note(self._run, f"call {key}", "done" if mutates else None)

    def settle(self) -> None:
        """Finish the record of an action that a kill cut short. One that is under way is left to its run."""
        with suppress(Timeout), self._acting.acquire(blocking=False):
            self._settle()

    def _settle(self) -> None:
        if not (pending := self._store.note(self._run, "pending")):
            return
        with self._store.writing():
            if "scan" in pending:
                self._record_command(
                    Scan.from_json(pending["scan"]), Watch(pending.get("aims")), certain=False
                )
                return
            for folder in pending["folders"]:
                if made := state_of(self._root / folder):
                    self._store.add_change(self._run, Change(folder, None, made))
            path, before = pending["path"], as_state(pending["before"])
            now = state_of(self._root / path)
            if now and now.content == pending["after"]:
                self._store.add_change(self._run, Change(path, before, now))
                self._store.set_note(self._run, f"call {pending['key']}", "done")
                self.saw(path, now.content)
            elif now != before:
                self._store.set_note(self._run, f"call {pending['key']}", "started")
            self._store.set_note(self._run, "pending", None)

    def _record_command(self, before: Scan, watch: Watch, certain: bool) -> None:
        after = Scanner(self._root, self._store, before, again=True).scan()
        last_alive = None if certain else self._last_alive()
        foreign = self._store.note(self._run, "foreign") or []
        made = set(self._store.note(self._run, "made") or [])
        for change in differences(before, after):
            self._store.add_change(self._run, change)
            if self._closed(change.path):
                self._store.set_note(self._run, f"closed {change.path}", True)
            late = last_alive is not None and _changed_at(self._root, change.path) > last_alive
            if late or watch.disowns(change, before, made):
                foreign.append([*change, _AFTER_A_KILL if late else _MEANWHILE])
                watch.foreign.append(displayable(change.path))
                continue
            if change.before is None:
                made.add(change.path)
            known = self.last_seen(change.path), self.own_version(change.path)
            if certain and change.before and change.after and change.before.content in known:
                self._store.set_note(self._run, f"own {change.path}", change.after.content)
        self._store.set_note(self._run, "foreign", foreign)
        self._store.set_note(self._run, "made", sorted(made))
        self._store.set_note(_EVERY_RUN, "scan", after.to_json())
        self._store.set_note(self._run, "pending", None)

    def _last_alive(self) -> float:
        return self.pulse.stat().st_mtime + 2 * PULSE_SECONDS if self.pulse.exists() else 0

    def changes(self, *, undone_too: bool = False) -> list[FileChange]:
        changed, installed = _without_installed(self._stretches(undone_too=undone_too))
        found = [FileChange(path=f"{displayable(folder)}/", status="added") for folder in installed]
        for path, parts in changed.items():
            whole = Change(path, parts[0].before, parts[-1].after)
            if _is_shown(whole) and (whole.before or whole.after):
                old, new = _is_file(whole.before), _is_file(whole.after)
                status = "modified" if old and new else "added" if new else "deleted"
                found.append(FileChange.model_validate({"path": displayable(path), "status": status}))
        return found

    def diff(self, *, undone_too: bool = False) -> str:
        changed, installed = _without_installed(self._stretches(undone_too=undone_too))
        patches = [self._described(part) for parts in changed.values() for part in parts if _is_shown(part)]
        notes = [f"New folder of installed packages, not shown: {displayable(path)}/\n" for path in installed]
        return "".join(notes + patches)

    def undo(self, *, dry_run: bool = False, force: bool = False) -> Undone:
        """Take the run's changes back. `force` also does so where someone else's would be lost."""
        changed = self._stretches(foreign_too=force)
        undone = Undoing(self._root, self._store, self._run, dry_run, force).undo(changed)
        told = {item.path for item in undone.kept}
        for change, reason in {} if force else self._foreign().items():
            name = displayable(change.path)
            stands = state_of(self._root / change.path) != change.before
            if stands and name not in told and not is_cache(change.path):
                told.add(name)
                undone.kept.append(Kept(path=name, reason=reason))
        return undone

    def discard(self) -> None:
        self._store.discard(self._run)
        for file in (self.pulse, Path(self._acting.lock_file)):
            file.unlink(missing_ok=True)

    def _stretches(self, *, foreign_too: bool = False, undone_too: bool = False) -> dict[str, list[Change]]:
        self.settle()
        foreign = self._foreign()
        # What is taken for the user's may lie on top of a change that has been undone, and holds it still.
        whole = {change.path for change in foreign if foreign_too}
        return stretches(
            [
                change
                for place, change in enumerate(self._store.changes(self._run))
                if foreign_too or change not in foreign
                if undone_too
                or change.path in whole
                or place >= undone_before(self._store, self._run, change.path)
            ]
        )

    def _foreign(self) -> dict[Change, str]:
        """The changes that were seen across a command and are not taken for its own, each with why."""
        noted = self._store.note(self._run, "foreign") or []
        return {Change(path, as_state(before), as_state(after)): why for path, before, after, why in noted}

    def _described(self, change: Change) -> str:
        name = displayable(change.path)
        old, new = (state if _is_file(state) else None for state in (change.before, change.after))
        heading = f"diff --git a/{name} b/{name}\n"
        if old and new:
            heading += f"old mode {_mode(old)}\nnew mode {_mode(new)}\n" if _mode(old) != _mode(new) else ""
        elif state := old or new:
            heading += f"{'deleted' if old else 'new'} file mode {_mode(state)}\n"
        closed = is_secret_file(change.path) or self._store.note(self._run, f"closed {change.path}")
        if closed or any(state and state.kind in ("unsaved", "moved") for state in (old, new)):
            return f"{heading}Files a/{name} and b/{name} differ\n"
        before, after = self._bytes(old), self._bytes(new)
        return heading + (
            unified_diff(change.path, before, after) if (before or b"") != (after or b"") else ""
        )

    def _bytes(self, state: State | None) -> bytes | None:
        if state is None:
            return None
        return os.fsencode(state.content) if state.kind == "link" else self._store.content(state.content)


def _without_installed(changed: dict[str, list[Change]]) -> tuple[dict[str, list[Change]], list[str]]:
    """The run's work, and apart from it the new environments whose thousands of files would bury it."""
    installed: list[str] = []
    work = {}
    for path, parts in changed.items():
        if any(path.startswith(f"{folder}/") for folder in installed):
            continue
        holds_packages = path.rpartition("/")[2] == "node_modules" or f"{path}/pyvenv.cfg" in changed
        if holds_packages and parts[0].before is None and not _is_file(parts[-1].after):
            installed.append(path)
        else:
            work[path] = parts
    return work, installed


def _changed_at(root: Path, path: str) -> float:
    """When a path last changed. For one that is gone, the nearest folder that is left tells."""
    there = next(place for place in (root / path, *(root / path).parents) if os.path.lexists(place))
    return there.lstat().st_ctime


def _is_file(state: State | None) -> bool:
    return state is not None and state.kind != "folder"


def _is_shown(change: Change) -> bool:
    return (_is_file(change.before) or _is_file(change.after)) and not is_cache(change.path)


def _mode(state: State) -> str:
    return "120000" if state.kind == "link" else f"100{state.mode & 0o777:03o}"
