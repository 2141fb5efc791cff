"""Durable storage for streams. Nothing outside this package knows which kind is in use."""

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
from minortrack_app.settings import MB, Settings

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
    return SqliteJournal(
        settings.data_dir / "journal.sqlite3",
        survive_power_loss=settings.durability == "power",
        max_bytes=settings.max_disk_mb and settings.max_disk_mb * MB,
    )
