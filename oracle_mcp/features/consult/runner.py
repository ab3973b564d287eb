"""Runs a worker's lanes, all at once and each on its own."""

import gc
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import anyio
from anyio.to_thread import run_sync

from oracle_mcp.adapters.models import routes
from oracle_mcp.adapters.models.protocol import Backend, Place, Reply
from oracle_mcp.core.errors import OracleError, StorageError
from oracle_mcp.core.failures import as_oracle_error
from oracle_mcp.features.consult import jobs, lanes
from oracle_mcp.features.consult.jobs import Claim, Job
from oracle_mcp.store.database import Database

if TYPE_CHECKING:
    from filelock import BaseFileLock

_SAVE_SECONDS = 0.08
_RENEW_SECONDS = lanes.LEASE.total_seconds() / 4
# How long a paid answer is held while the database is locked, full or away.
_PATIENCE_SECONDS = 600
_warming = threading.Lock()
_warm: set[str] = set()

Value = TypeVar("Value")


def serve(
    db: Database, worker: str, lock: "BaseFileLock", idle_seconds: float, stop: threading.Event
) -> None:
    """Run lanes until there have been none for `idle_seconds`. The caller has taken the lock."""
    while True:
        jobs.take_over(db, worker)
        anyio.run(_Runner(db, worker, Path(lock.lock_file), stop).run, idle_seconds)
        if stop.is_set():
            return
        lock.release()
        # A caller that found the lock still held has left its lane to this worker.
        if not jobs.held_by(db, worker):
            return
        try:
            lock.acquire(timeout=1, poll_interval=0.01)
        except TimeoutError:
            return


class _Draft:
    """A reply as it arrives."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.note: str | None = None

    def text(self, more: str) -> None:
        self.pieces.append(more)
        self.note = None

    def activity(self, note: str) -> None:
        self.note = note

    @property
    def written(self) -> str:
        text = "".join(self.pieces)
        # Half of a surrogate pair waits for its other half.
        return text[:-1] if text and "\ud800" <= text[-1] <= "\udbff" else text


class _Runner:
    def __init__(self, db: Database, worker: str, lock_file: Path, stop: threading.Event) -> None:
        self._db, self._worker, self._lock_file, self._stop = db, worker, lock_file, stop
        self._running: dict[Claim, anyio.CancelScope] = {}
        self._places: dict[Claim, Place | None] = {}

    async def run(self, idle_seconds: float) -> None:
        busy_at = renewed_at = time.monotonic()
        changes = self._db.changes()
        async with anyio.create_task_group() as tasks:
            while not self._stop.is_set():
                try:
                    with changes as watcher:
                        while not self._stop.is_set():
                            for claim in await run_sync(self._look, list(self._running)):
                                self._running[claim] = anyio.CancelScope()
                                tasks.start_soon(self._lane, claim)
                            moment = time.monotonic()
                            if self._running:
                                busy_at = moment
                            elif moment - busy_at >= idle_seconds:
                                return
                            if self._running and moment - renewed_at > _RENEW_SECONDS:
                                renewed_at = moment
                                await run_sync(jobs.renew, self._db, self._worker)
                            await run_sync(watcher.wait, 0.5 if idle_seconds else 0.05)
                except StorageError as error:
                    sys.stderr.write(f"{error.message}\n")
                    if not self._running:
                        self._stop.set()
                    await anyio.sleep(1)
                    changes = self._db.changes()
            stopped = list(self._running)
            tasks.cancel_scope.cancel()
        if stopped and self._lock_file.exists():
            await run_sync(jobs.give_up, self._db, stopped)

    def _look(self, running: list[Claim]) -> list[Claim]:
        """Stop the lanes that are no longer wanted, and claim the new ones."""
        if not self._lock_file.exists() or self._db.was_replaced():
            self._stop.set()
            return []
        held = jobs.held_by(self._db, self._worker)
        for claim in running:
            if claim not in held:
                anyio.from_thread.run_sync(self._cancel, claim)
        return jobs.claim(self._db, self._worker) if "queued" in held.values() else []

    def _cancel(self, claim: Claim) -> None:
        if place := self._places.get(claim):
            place.withdrawn.set()
        if scope := self._running.get(claim):
            scope.cancel()

    async def _lane(self, claim: Claim) -> None:
        draft = _Draft()
        try:
            with self._running[claim]:
                try:
                    if job := await self._patiently(partial(jobs.load, self._db, claim)):
                        self._places[claim] = job.request.place
                        reply = await self._ask(claim, job, draft)
                        draft.pieces = [reply.text]
                        await self._patiently(partial(jobs.complete, self._db, claim, job, reply))
                except Exception as error:  # noqa: BLE001 - one lane's fault must not end the others
                    failure = partial(
                        jobs.fail, self._db, claim, draft.written, as_oracle_error(_first(error))
                    )
                    await self._patiently(failure)
        finally:
            del self._running[claim]
            self._places.pop(claim, None)

    async def _ask(self, claim: Claim, job: Job, draft: _Draft) -> Reply:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._keep_saving, claim, draft)
            backend = await run_sync(warmed, job.route.backend, abandon_on_cancel=True)
            reply = None
            with anyio.move_on_after(job.timeout_seconds):
                reply = await backend.complete(job.route, job.request, draft)
            tasks.cancel_scope.cancel()
        if reply is None:
            raise OracleError(
                f"{job.route.id} had not finished after {job.timeout_seconds:g} s.",
                "Ask something smaller, or raise the limit: oracle config set timeoutSeconds N",
                code=lanes.TIMED_OUT,
            )
        return reply

    async def _keep_saving(self, claim: Claim, draft: _Draft) -> None:
        saved: tuple[int, str | None] = (0, None)
        while True:
            await anyio.sleep(_SAVE_SECONDS)
            state = (len(draft.pieces), draft.note)
            if state != saved:
                try:
                    await run_sync(jobs.save_progress, self._db, claim, draft.written, draft.note)
                except StorageError:
                    continue  # The whole answer is saved at the end.
                saved = state

    async def _patiently(self, transaction: Callable[[], Value]) -> Value:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return await run_sync(transaction)
            except StorageError:
                if time.monotonic() > deadline:
                    raise
                await anyio.sleep(1)


def warmed(name: str) -> Backend:
    if name not in _warm:
        # Two threads that import one large package at once can each see it half made.
        with _warming:
            routes.load(name).warm_up()
            gc.freeze()
            _warm.add(name)
    return routes.load(name)


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
