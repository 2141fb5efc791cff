"""Durable storage for streams. Nothing outside this package knows which kind is in use."""

from importlib.util import find_spec

from minortrack_app.journal.base import (
    ConflictError,
    GoneError,
    Journal,
    Listing,
    Stored,
    StreamRecord,
    TrimmedError,
)
from minortrack_app.journal.sqlite import SqliteJournal
from minortrack_app.settings import MB, Settings, StartupError

__all__ = [
    "ConflictError",
    "GoneError",
    "Journal",
    "Listing",
    "Stored",
    "StreamRecord",
    "TrimmedError",
    "open_journal",
]


async def open_journal(settings: Settings) -> Journal:
    """Raises StartupError if the journal cannot be used."""
    if settings.journal:
        return await _open_shared(settings.journal, settings)
    return await SqliteJournal.open(
        settings.data_dir / "journal.sqlite3",
        survive_power_loss=settings.durability == "power",
        max_bytes=settings.max_disk_mb and settings.max_disk_mb * MB,
    )


async def _open_shared(url: str, settings: Settings) -> Journal:
    if settings.max_disk_mb:
        raise StartupError("max_disk_mb is for SQLite; give NATS a `max_file_store` instead")
    if find_spec("nats") is None:
        raise StartupError("a journal in NATS needs the nats extra: pip install nats-py")
    from minortrack_app.journal.jetstream import JetStreamJournal

    return await JetStreamJournal.open(url, settings.journal_replicas)
