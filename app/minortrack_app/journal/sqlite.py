"""The default journal: one embedded SQLite file."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Self

from minortrack_app.journal.base import (
    ConflictError,
    GoneError,
    Journal,
    Listing,
    Stored,
    StreamRecord,
    TrimmedError,
)
from minortrack_app.journal.database import Database
from minortrack_app.settings import MB, StartupError
from minortrack_client.wire import ServiceError

_FORMAT_1 = """
CREATE TABLE streams (
    id TEXT PRIMARY KEY, incarnation TEXT NOT NULL UNIQUE, created REAL NOT NULL,
    config BLOB NOT NULL, summary BLOB NOT NULL, trimmed INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE entries (
    incarnation TEXT NOT NULL, sequence INTEGER NOT NULL, data BLOB NOT NULL,
    UNIQUE (incarnation, sequence)
);
CREATE TABLE checkpoints (
    incarnation TEXT NOT NULL, sequence INTEGER NOT NULL, data BLOB NOT NULL,
    UNIQUE (incarnation, sequence)
);
"""
_FORMAT_2 = """
ALTER TABLE streams ADD COLUMN summarized INTEGER NOT NULL DEFAULT -1;
CREATE TABLE parts (
    incarnation TEXT NOT NULL, sequence INTEGER NOT NULL, number INTEGER NOT NULL,
    data BLOB NOT NULL, UNIQUE (incarnation, sequence, number)
);
"""
_RECORD = "id, incarnation, created, config"
_READ_BYTES = 4 * MB
_PART_BYTES = 4 * MB

_HEAD = """coalesce(
    (SELECT max(sequence) FROM entries WHERE incarnation = streams.incarnation), trimmed
)"""
# A conflict makes the sequence null, which skips the row. INSERT … SELECT would first copy the
# entry into a temporary table.
_APPEND = f"""
INSERT OR IGNORE INTO entries VALUES (:incarnation, (
    SELECT :expected + 1 FROM streams WHERE incarnation = :incarnation AND :expected = {_HEAD}
), :data)
"""
_DROP_UNUSED_PARTS = """
DELETE FROM parts WHERE (?1 IS NULL OR incarnation = ?1) AND NOT EXISTS (
    SELECT 1 FROM checkpoints WHERE incarnation = parts.incarnation AND sequence = parts.sequence
)
"""


class SqliteJournal(Journal):
    """A large checkpoint is stored in parts, each in a transaction of its own.

    Other streams' entries pass in between, and SQLite's log stays small. The checkpoint's own
    row, which holds its first part, is written last and makes it count.
    """

    def __init__(self, database: Database) -> None:
        self.listings = {}
        self._database = database
        self._run = database.run
        self._heads: dict[str, tuple[str, int]] = {}
        """Each id's incarnation and head, so that a query never waits behind a write."""

    @classmethod
    async def open(cls, path: Path, survive_power_loss: bool, max_bytes: int | None) -> Self:
        def list_all(db: Connection) -> dict[str, Listing]:
            db.execute(_DROP_UNUSED_PARTS, (None,))
            rows = db.execute(f"SELECT {_RECORD}, summary, summarized FROM streams")
            return {row[0]: Listing(StreamRecord(*row[:-2]), *row[-2:]) for row in rows}

        journal = cls(Database(path, [_FORMAT_1, _FORMAT_2], survive_power_loss, max_bytes))
        try:
            journal.listings = await journal._run(list_all)
        except ServiceError as error:
            await journal.close()
            raise StartupError(f"cannot open {path}: {error}") from None
        return journal

    @property
    def is_dependable(self) -> bool:
        return not self._database.has_failed_lately

    async def create(
        self,
        record: StreamRecord,
        summary: bytes,
        checkpoint: bytes | None = None,
        *,
        replace: bool = False,
    ) -> StreamRecord:
        def create(db: Connection) -> StreamRecord:
            if replace:
                _delete(db, record.id)
            elif existing := _find(db, record.id):
                return existing
            values = (record.id, record.incarnation, record.created, record.config, summary)
            columns = f"{_RECORD}, summary, summarized"
            db.execute(f"INSERT INTO streams ({columns}) VALUES (?, ?, ?, ?, ?, 0)", values)
            if checkpoint is not None:
                _add_checkpoint(db, record, first_part)
            return record

        async with self._parts(record, Stored(0, checkpoint or b"")) as first_part:
            owner = await self._run(create, len(first_part.data))
            if owner == record:
                self._heads.pop(record.id, None)
                self.listings[record.id] = Listing(record, summary, 0)
        return owner

    async def find(self, stream_id: str) -> StreamRecord | None:
        return self.listings[stream_id].record if stream_id in self.listings else None

    async def count(self) -> int:
        return len(self.listings)

    async def refresh_listings(self) -> None:
        """No other server can have changed them."""

    async def abandoned(self) -> list[str]:
        query = f"SELECT id FROM streams WHERE summarized < {_HEAD}"
        return await self._run(lambda db: [row[0] for row in db.execute(query)])

    async def delete(self, stream_id: str) -> bool:
        existed = await self._run(lambda db: _delete(db, stream_id))
        self._heads.pop(stream_id, None)
        self.listings.pop(stream_id, None)
        return existed

    async def append(self, record: StreamRecord, expected: int, entry: bytes) -> int:
        def append(db: Connection) -> int:
            values = {"incarnation": record.incarnation, "expected": expected, "data": entry}
            if not db.execute(_APPEND, values).rowcount:
                _trimmed(db, record)
                raise ConflictError
            return expected + 1

        try:
            head = await self._run(append, len(entry))
        except BaseException:
            self._heads.pop(record.id, None)
            raise
        self._heads[record.id] = (record.incarnation, head)
        return head

    async def head(self, record: StreamRecord) -> int:
        def find(db: Connection) -> int:
            query = "SELECT max(sequence) FROM entries WHERE incarnation = ?"
            return db.execute(query, (record.incarnation,)).fetchone()[0] or _trimmed(db, record)

        incarnation, head = self._heads.get(record.id, (None, 0))
        if incarnation != record.incarnation:
            head = await self._run(find)
            self._heads[record.id] = (record.incarnation, head)
        return head

    async def read(self, record: StreamRecord, after: int) -> list[Stored]:
        def read(db: Connection) -> list[Stored]:
            if after < _trimmed(db, record):
                raise TrimmedError
            entries, size = [], 0
            for sequence, data in db.execute(
                "SELECT sequence, data FROM entries WHERE incarnation = ? AND sequence > ?"
                " ORDER BY sequence LIMIT 1024",
                (record.incarnation, after),
            ):
                entries.append(Stored(sequence, data))
                size += len(data)
                if size >= _READ_BYTES:
                    break
            return entries

        return await self._run(read)

    async def save_checkpoint(
        self, record: StreamRecord, checkpoint: Stored, summary: bytes
    ) -> None:
        def save(db: Connection) -> bool:
            previous = _newest(db, record)
            if checkpoint.sequence <= previous:
                return False
            old = (record.incarnation, previous)
            # Deleting comes first, so that a full database has room for the checkpoint.
            db.execute("DELETE FROM entries WHERE incarnation = ? AND sequence <= ?", old)
            db.execute("DELETE FROM checkpoints WHERE incarnation = ? AND sequence < ?", old)
            db.execute("DELETE FROM parts WHERE incarnation = ? AND sequence < ?", old)
            db.execute("UPDATE streams SET trimmed = ?2 WHERE incarnation = ?1", old)
            _add_checkpoint(db, record, first_part)
            _set_summary(db, record, Stored(checkpoint.sequence, summary))
            return True

        async with self._parts(record, checkpoint) as first_part:
            if await self._run(save, len(first_part.data)):
                self._list(record.id, record.incarnation, Stored(checkpoint.sequence, summary))

    async def save_summary(self, record: StreamRecord, summary: Stored) -> None:
        # This comes first, so that the list stays true even if the disk is full.
        self._list(record.id, record.incarnation, summary)
        await self._run(lambda db: _set_summary(db, record, summary))

    async def checkpoints(self, record: StreamRecord) -> list[Stored]:
        def first_parts(db: Connection) -> list[Stored]:
            _trimmed(db, record)
            query = "SELECT sequence, data FROM checkpoints WHERE incarnation = ? ORDER BY 1 DESC"
            return [Stored(*row) for row in db.execute(query, (record.incarnation,))]

        return [await self._whole(record, first) for first in await self._run(first_parts)]

    async def close(self) -> None:
        await self._database.close()

    @contextlib.asynccontextmanager
    async def _parts(self, record: StreamRecord, checkpoint: Stored) -> AsyncIterator[Stored]:
        """Store all but a checkpoint's first part. They are removed again unless it is added."""
        sequence, data = checkpoint
        if len(data) <= _PART_BYTES:
            yield checkpoint
            return
        await self._database.check_room(len(data))
        try:
            for start in range(_PART_BYTES, len(data), _PART_BYTES):
                part = memoryview(data)[start : start + _PART_BYTES]
                row = (record.incarnation, sequence, start // _PART_BYTES, part)
                await self._execute("REPLACE INTO parts VALUES (?, ?, ?, ?)", row, len(part))
            yield Stored(sequence, data[:_PART_BYTES])
        finally:
            await self._execute(_DROP_UNUSED_PARTS, (record.incarnation,))

    async def _whole(self, record: StreamRecord, first_part: Stored) -> Stored:
        query = "SELECT data FROM parts WHERE incarnation = ? AND sequence = ? AND number = ?"
        sequence, parts = first_part.sequence, [first_part.data]
        while len(parts[-1]) == _PART_BYTES:
            rows = await self._execute(query, (record.incarnation, sequence, len(parts)))
            parts.append(rows[0][0] if rows else b"")
        return (
            Stored(sequence, await asyncio.to_thread(b"".join, parts)) if parts[1:] else first_part
        )

    async def _execute(self, statement: str, values: tuple[Any, ...], size: int = 0) -> list[Any]:
        return await self._run(lambda db: db.execute(statement, values).fetchall(), size)


def _find(db: Connection, stream_id: str) -> StreamRecord | None:
    row = db.execute(f"SELECT {_RECORD} FROM streams WHERE id = ?", (stream_id,)).fetchone()
    return StreamRecord(*row) if row else None


def _trimmed(db: Connection, record: StreamRecord) -> int:
    """The last sequence number that was trimmed. Raises GoneError."""
    query = "SELECT trimmed FROM streams WHERE incarnation = ?"
    row = db.execute(query, (record.incarnation,)).fetchone()
    if row is None:
        raise GoneError
    return int(row[0])


def _newest(db: Connection, record: StreamRecord) -> int:
    """The newest checkpoint's sequence number. Raises GoneError."""
    _trimmed(db, record)
    query = "SELECT coalesce(max(sequence), 0) FROM checkpoints WHERE incarnation = ?"
    return int(db.execute(query, (record.incarnation,)).fetchone()[0])


def _set_summary(db: Connection, record: StreamRecord, summary: Stored) -> None:
    statement = "UPDATE streams SET summarized = ?, summary = ? WHERE incarnation = ?"
    db.execute(statement, (*summary, record.incarnation))


def _add_checkpoint(db: Connection, record: StreamRecord, checkpoint: Stored) -> None:
    db.execute("INSERT INTO checkpoints VALUES (?, ?, ?)", (record.incarnation, *checkpoint))


def _delete(db: Connection, stream_id: str) -> bool:
    record = _find(db, stream_id)
    if record is None:
        return False
    for table in ("entries", "checkpoints", "parts", "streams"):
        db.execute(f"DELETE FROM {table} WHERE incarnation = ?", (record.incarnation,))
    return True
