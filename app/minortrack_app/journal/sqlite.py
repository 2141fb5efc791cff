"""The default journal: one embedded SQLite file."""

from pathlib import Path
from sqlite3 import Connection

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
from minortrack_app.settings import MB

SCHEMA_VERSION = 1
SCHEMA = """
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
_RECORD = "id, incarnation, created, config"
_READ_BYTES = 4 * MB

_APPEND = """
INSERT INTO entries SELECT :incarnation, :expected + 1, :data FROM streams
WHERE incarnation = :incarnation AND :expected = coalesce(
    (SELECT max(sequence) FROM entries WHERE incarnation = :incarnation), trimmed
)
"""


class SqliteJournal(Journal):
    def __init__(
        self, path: Path, *, survive_power_loss: bool = False, max_bytes: int | None = None
    ) -> None:
        self._database = Database(path, SCHEMA, SCHEMA_VERSION, survive_power_loss, max_bytes)
        self._run = self._database.run
        self._heads: dict[str, tuple[str, int]] = {}
        """Each id's incarnation and head, so that a query never waits behind a write."""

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
            db.execute(f"INSERT INTO streams ({_RECORD}, summary) VALUES (?, ?, ?, ?, ?)", values)
            if checkpoint is not None:
                _add_checkpoint(db, record, Stored(0, checkpoint))
            return record

        try:
            return await self._run(create, len(checkpoint or b""))
        finally:
            self._heads.pop(record.id, None)

    async def find(self, stream_id: str) -> StreamRecord | None:
        return await self._run(lambda db: _find(db, stream_id))

    async def count(self) -> int:
        query = "SELECT count(*) FROM streams"
        return int(await self._run(lambda db: db.execute(query).fetchone()[0]))

    async def page(self, after: str, limit: int) -> list[Listing]:
        query = f"SELECT {_RECORD}, summary FROM streams WHERE id > ? ORDER BY id LIMIT ?"
        rows = await self._run(lambda db: db.execute(query, (after, limit)).fetchall())
        return [Listing(StreamRecord(*row[:-1]), row[-1]) for row in rows]

    async def to_restore(self) -> list[StreamRecord]:
        return [listing.record for listing in await self.page("", await self.count())]

    async def delete(self, stream_id: str) -> bool:
        try:
            return await self._run(lambda db: _delete(db, stream_id))
        finally:
            self._heads.pop(stream_id, None)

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
        def save(db: Connection) -> None:
            _trimmed(db, record)
            query = "SELECT coalesce(max(sequence), 0) FROM checkpoints WHERE incarnation = ?"
            previous = db.execute(query, (record.incarnation,)).fetchone()[0]
            if checkpoint.sequence <= previous:
                return
            old = (record.incarnation, previous)
            # Deleting comes first, so that a full database has room for the checkpoint.
            db.execute("DELETE FROM entries WHERE incarnation = ? AND sequence <= ?", old)
            db.execute("DELETE FROM checkpoints WHERE incarnation = ? AND sequence < ?", old)
            _add_checkpoint(db, record, checkpoint)
            db.execute(
                "UPDATE streams SET trimmed = ?, summary = ? WHERE incarnation = ?",
                (previous, summary, record.incarnation),
            )

        await self._run(save, len(checkpoint.data))

    async def checkpoints(self, record: StreamRecord) -> list[Stored]:
        def load(db: Connection) -> list[Stored]:
            _trimmed(db, record)
            query = "SELECT sequence, data FROM checkpoints WHERE incarnation = ? ORDER BY 1 DESC"
            return [Stored(*row) for row in db.execute(query, (record.incarnation,))]

        return await self._run(load)

    async def close(self) -> None:
        await self._database.close()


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


def _add_checkpoint(db: Connection, record: StreamRecord, checkpoint: Stored) -> None:
    db.execute("INSERT INTO checkpoints VALUES (?, ?, ?)", (record.incarnation, *checkpoint))


def _delete(db: Connection, stream_id: str) -> bool:
    record = _find(db, stream_id)
    if record is None:
        return False
    for table in ("entries", "checkpoints", "streams"):
        db.execute(f"DELETE FROM {table} WHERE incarnation = ?", (record.incarnation,))
    return True
