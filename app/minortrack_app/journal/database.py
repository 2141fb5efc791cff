"""One SQLite connection on one thread, which commits all waiting work together."""

import asyncio
import logging
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from minortrack_app.journal.flusher import Flusher
from minortrack_app.settings import MB, StartupError
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)

T = TypeVar("T")
Work = Callable[[sqlite3.Connection], Any]
Job = tuple[Work, asyncio.Future[Any]]

_PAGE_BYTES = 8192
_WAL_BYTES = 32 * MB


class Database:
    def __init__(
        self, path: Path, schema: str, version: int, survive_power_loss: bool, max_bytes: int | None
    ) -> None:
        self._path = path
        self._max_bytes = max_bytes
        self._measured = 0.0
        self._complained = -float("inf")
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, 0, isolation_level=None, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise StartupError(f"cannot use the data folder {path.parent}: {error}") from None
        try:
            self._prepare(schema, version, survive_power_loss)
        except (sqlite3.Error, StartupError) as error:
            self._db.close()
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise StartupError(f"another server is using {path.parent}") from None
            raise StartupError(f"cannot open {path}: {error}") from None
        self._loop = asyncio.get_running_loop()
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="journal", daemon=True)
        self._thread.start()
        self._flusher = Flusher(path.with_name(f"{path.name}-wal"))

    def run(self, work: Callable[[sqlite3.Connection], T], size: int = 0) -> asyncio.Future[T]:
        """The result of `work`, which writes about `size` bytes, once it is committed.

        The work may raise errors of its own only before it writes.
        """
        self._flusher.expect(size + 2 * _PAGE_BYTES)
        future = self._loop.create_future()
        self._jobs.put((work, future))
        return future

    async def close(self) -> None:
        self._jobs.put(None)
        await asyncio.to_thread(self._thread.join)
        await asyncio.to_thread(self._flusher.stop)
        self._db.close()

    def _prepare(self, schema: str, version: int, survive_power_loss: bool) -> None:
        # The exclusive lock keeps out a second server, and readers that would let the WAL grow.
        self._db.executescript(f"""
            PRAGMA locking_mode = EXCLUSIVE;
            PRAGMA page_size = {_PAGE_BYTES};
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = {"FULL" if survive_power_loss else "NORMAL"};
            PRAGMA fullfsync = ON;
            PRAGMA secure_delete = OFF;
            PRAGMA temp_store = MEMORY;
            PRAGMA journal_size_limit = {2 * _WAL_BYTES};
        """)
        found = self._pragma("user_version")
        if found == 0:
            self._db.executescript(f"BEGIN; {schema} PRAGMA user_version = {version}; COMMIT;")
        elif found > version:
            raise StartupError(f"it has format {found}, and this release reads up to {version}")

    def _serve(self) -> None:
        while True:
            waiting = [self._jobs.get()]
            waiting += [self._jobs.get() for _ in range(self._jobs.qsize())]
            jobs = [job for job in waiting if job is not None]
            outcomes = self._commit([work for work, _ in jobs])
            self._loop.call_soon_threadsafe(_deliver, jobs, outcomes)
            if len(jobs) < len(waiting):
                return

    def _commit(self, group: list[Work]) -> list[Any]:
        """Each work's result or exception. If the group fails, each has its own try."""
        try:
            if time.monotonic() > self._measured + 1:
                self._fit_to_disk()
            self._db.execute("BEGIN")
            with self._db:
                return [_attempt(work, self._db) for work in group]
        except (sqlite3.Error, OSError) as error:
            if len(group) > 1:
                return [self._commit([work])[0] for work in group]
            return [self._refusal(error)]

    def _fit_to_disk(self) -> None:
        """Stop growing before the disk is full, where even a DELETE would fail."""
        disk = shutil.disk_usage(self._path.parent)
        reserve = min(4 * _WAL_BYTES, disk.total // 8)
        room = self._path.stat().st_size + disk.free - reserve
        pages = max(1, min(room, self._max_bytes or room) // _PAGE_BYTES)
        self._pragma(f"max_page_count = {min(pages, 2**30)}")
        self._pragma(f"wal_autocheckpoint = {max(1, reserve // 4 // _PAGE_BYTES)}")
        self._measured = time.monotonic()

    def _refusal(self, error: Exception) -> ServiceError:
        if time.monotonic() > self._complained + 10:
            self._complained = time.monotonic()
            log.error("The journal in %s failed: %s", self._path.parent, error)
        self._measured = 0
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            return ServiceError("storage_full", "the server's disk is full; nothing was stored")
        return ServiceError("unavailable", f"the server's storage failed: {error}")

    def _pragma(self, text: str) -> Any:
        return self._db.execute(f"PRAGMA {text}").fetchone()[0]


def _attempt(work: Work, db: sqlite3.Connection) -> Any:
    try:
        return work(db)
    except sqlite3.Error:
        raise
    except Exception as error:
        return error


def _deliver(jobs: list[Job], outcomes: list[Any]) -> None:
    for (_, future), outcome in zip(jobs, outcomes, strict=True):
        if future.cancelled():
            continue
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
