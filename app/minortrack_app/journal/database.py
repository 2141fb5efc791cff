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
from typing import Any, NamedTuple, TypeVar

from minortrack_app.journal.flusher import Flusher
from minortrack_app.settings import MB, StartupError
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)

T = TypeVar("T")
Work = Callable[[sqlite3.Connection], Any]

_PAGE_BYTES = 8192
_WAL_BYTES = 32 * MB
_CACHE_BYTES = 12 * MB  # It holds a busy stream's entries, which trimming them has to read.
_GROUP_BYTES = 8 * MB
_WARY_SECONDS = 60


class _Job(NamedTuple):
    work: Work
    size: int
    future: asyncio.Future[Any]


class Database:
    """`schemas` are scripts, each of which leads from one version to the next."""

    def __init__(
        self, path: Path, schemas: list[str], survive_power_loss: bool, max_bytes: int | None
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
            self._prepare(schemas, survive_power_loss)
        except (sqlite3.Error, StartupError) as error:
            self._db.close()
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise StartupError(f"another server is using {path.parent}") from None
            raise StartupError(f"cannot open {path}: {error}") from None
        self._loop = asyncio.get_running_loop()
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="journal", daemon=True)
        self._thread.start()
        log_path = path.with_name(f"{path.name}-wal")
        self._flusher = None if survive_power_loss else Flusher(log_path)

    @property
    def has_failed_lately(self) -> bool:
        return time.monotonic() < self._complained + _WARY_SECONDS

    def run(self, work: Callable[[sqlite3.Connection], T], size: int = 0) -> asyncio.Future[T]:
        """The result of `work`, which writes about `size` bytes, once it is committed.

        The work may raise errors of its own only before it writes.
        """
        if self._flusher:
            self._flusher.expect(size + 2 * _PAGE_BYTES)
        future = self._loop.create_future()
        self._jobs.put(_Job(work, size, future))
        return future

    async def check_room(self, size: int) -> None:
        """Refuse a write of several transactions before it has filled the disk."""

        def room(db: sqlite3.Connection) -> int:
            self._fit_to_disk(0)
            unused = self._pragma("max_page_count") - self._pragma("page_count")
            return int(unused + self._pragma("freelist_count")) * _PAGE_BYTES

        if size > await self.run(room):
            raise _full()

    async def close(self) -> None:
        self._jobs.put(None)
        await asyncio.to_thread(self._thread.join)
        if self._flusher:
            await asyncio.to_thread(self._flusher.stop)
        self._db.close()

    def _prepare(self, schemas: list[str], survive_power_loss: bool) -> None:
        # The exclusive lock keeps out a second server, and readers that would let the WAL grow.
        self._db.executescript(f"""
            PRAGMA locking_mode = EXCLUSIVE;
            PRAGMA page_size = {_PAGE_BYTES};
            PRAGMA cache_size = {_CACHE_BYTES // _PAGE_BYTES};
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = {"FULL" if survive_power_loss else "NORMAL"};
            PRAGMA fullfsync = ON;
            PRAGMA secure_delete = OFF;
            PRAGMA temp_store = MEMORY;
            PRAGMA journal_size_limit = {2 * _WAL_BYTES};
        """)
        found = self._pragma("user_version")
        if found > len(schemas):
            raise StartupError(f"it has format {found}; this release reads up to {len(schemas)}")
        for version, script in enumerate(schemas[found:], found + 1):
            self._db.executescript(f"BEGIN; {script} PRAGMA user_version = {version}; COMMIT;")

    def _serve(self) -> None:
        while True:
            waiting = [self._jobs.get()]
            waiting += [self._jobs.get() for _ in range(self._jobs.qsize())]
            jobs = [job for job in waiting if job is not None]
            outcomes = self._commit(jobs)
            self._loop.call_soon_threadsafe(_deliver, jobs, outcomes)
            if len(jobs) < len(waiting):
                return

    def _commit(self, group: list[_Job]) -> list[Any]:
        """Each job's result or exception. If a group is large or fails, its jobs go one by one."""
        size = sum(job.size for job in group)
        if len(group) == 1 or size <= _GROUP_BYTES:
            try:
                if size > _GROUP_BYTES or time.monotonic() > self._measured + 1:
                    self._fit_to_disk(size)
                self._db.execute("BEGIN")
                with self._db:
                    return [_attempt(job.work, self._db) for job in group]
            except (sqlite3.Error, OSError) as error:
                if len(group) == 1:
                    return [self._refusal(error)]
        return [self._commit([job])[0] for job in group]

    def _fit_to_disk(self, size: int) -> None:
        """Stop growing before the disk is full, where even a DELETE would fail.

        The log holds the next transaction, of `size` bytes, as well as the database does.
        """
        disk = shutil.disk_usage(self._path.parent)
        reserve = min(4 * _WAL_BYTES, disk.total // 8)
        room = self._path.stat().st_size + disk.free - reserve - size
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
            return _full()
        return ServiceError("unavailable", f"the server's storage failed: {error}")

    def _pragma(self, text: str) -> Any:
        return self._db.execute(f"PRAGMA {text}").fetchone()[0]


def _full() -> ServiceError:
    return ServiceError("storage_full", "the server's disk is full; nothing was stored")


def _attempt(work: Work, db: sqlite3.Connection) -> Any:
    try:
        return work(db)
    except sqlite3.Error:
        raise
    except Exception as error:
        return error


def _deliver(jobs: list[_Job], outcomes: list[Any]) -> None:
    for (_, _, future), outcome in zip(jobs, outcomes, strict=True):
        if future.cancelled():
            continue
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
