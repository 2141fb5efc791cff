"""What the service needs from storage."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class StreamRecord:
    """What never changes about a stream. One made anew has another `incarnation`."""

    id: str
    incarnation: str
    created: float
    config: bytes


class Stored(NamedTuple):
    """An entry with its sequence number, or a checkpoint with that of the last entry in it."""

    sequence: int
    data: bytes


class Listing(NamedTuple):
    record: StreamRecord
    summary: bytes
    sequence: int
    """The last entry that the summary counts."""


class ConflictError(Exception):
    """The stream has entries that the writer has not seen. Catch up, and try again."""


class TrimmedError(Exception):
    """The entries asked for are gone. Start again from a checkpoint."""


class GoneError(Exception):
    """This incarnation of the stream was deleted or replaced."""


class Journal(ABC):
    """For each stream: a record, an append-only log of entries, and the last two checkpoints.

    Entries, checkpoints and summaries are opaque bytes of any size. A stream's sequence numbers
    are positive and rise, not necessarily by one; 0 stands before the first. Several servers may
    share a journal, so no caller assumes that it has seen everything.

    A call that takes a record raises GoneError once that incarnation is gone. Any call may
    raise a retryable ServiceError (`storage_full`, `unavailable`); a write may then have
    happened or not, but never in part.
    """

    is_shared = False
    """Whether other servers use it too."""
    seconds_per_read = 0.0
    """What it takes to fetch an entry, if that should bring checkpoints sooner."""
    listings: dict[str, Listing]
    """Every stream by id. Other servers' changes appear once `refresh_listings` has run."""

    @property
    def is_dependable(self) -> bool:
        """Whether an append is all but sure to succeed, and soon, so that work may start on it."""
        return False

    @abstractmethod
    async def create(
        self,
        record: StreamRecord,
        summary: bytes,
        checkpoint: bytes | None = None,
        *,
        replace: bool = False,
    ) -> StreamRecord:
        """Add a stream, with a checkpoint at sequence 0 if given, and return its record.

        If the id is taken, change nothing and return the record that has it, unless `replace`.
        """

    @abstractmethod
    async def find(self, stream_id: str) -> StreamRecord | None: ...

    @abstractmethod
    async def count(self) -> int:
        """How many streams there are."""

    @abstractmethod
    async def refresh_listings(self) -> None:
        """Bring `listings` up to date, in a time that grows only with what has changed."""

    @abstractmethod
    async def abandoned(self) -> list[str]:
        """Streams whose summaries lack their last entries, because a server was killed.

        A journal that is not shared names them all, and is asked only at the start. A shared one
        is asked regularly, and may look at a few streams each time.
        """

    @abstractmethod
    async def delete(self, stream_id: str) -> bool:
        """Remove a stream with all its data. False if there was none."""

    @abstractmethod
    async def append(self, record: StreamRecord, expected: int, entry: bytes) -> int:
        """Durably add an entry, and return its sequence number.

        Raises ConflictError, and adds nothing, unless the last entry's number is `expected`.
        """

    @abstractmethod
    async def head(self, record: StreamRecord) -> int:
        """The last entry's sequence number, or 0. It counts every append that has returned.

        Every query asks this first, so it should be quick. Too high a number only costs a read.
        """

    @abstractmethod
    async def read(self, record: StreamRecord, after: int) -> list[Stored]:
        """The next few entries past sequence `after`; none only if there are no more.

        Sees every append that has returned. Raises TrimmedError rather than skip an entry.
        """

    @abstractmethod
    async def save_checkpoint(
        self, record: StreamRecord, checkpoint: Stored, summary: bytes
    ) -> None:
        """Keep this checkpoint and the one before, and trim the entries that the older covers.

        So if the newer is damaged, nothing is lost. One no newer than the newest is ignored.
        """

    @abstractmethod
    async def save_summary(self, record: StreamRecord, summary: Stored) -> None:
        """Bring the stream's listing up to date without a checkpoint."""

    @abstractmethod
    async def checkpoints(self, record: StreamRecord) -> list[Stored]:
        """At most two, newest first."""

    @abstractmethod
    async def close(self) -> None: ...

    def _list(self, stream_id: str, incarnation: str, summary: Stored) -> None:
        """Put a summary into `listings`, unless they have a newer one or another incarnation."""
        record, _, sequence = self.listings.get(stream_id, (None, b"", 0))
        if record and record.incarnation == incarnation and summary.sequence >= sequence:
            self.listings[stream_id] = Listing(record, summary.data, summary.sequence)
