"""The `Journal` interface, on manifests and entries."""

import asyncio
import logging
import time
from functools import partial
from typing import Self

from minortrack_app.journal.base import GoneError, Journal, Listing, Stored, StreamRecord
from minortrack_app.journal.jetstream.address import Address
from minortrack_app.journal.jetstream.entries import Entries
from minortrack_app.journal.jetstream.manifests import Checkpoint, Manifest, Manifests
from minortrack_app.journal.jetstream.store import NatsMessage, Store, in_groups
from minortrack_app.settings import StartupError
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)

_LISTINGS_AT_ONCE = 32
_AUDITS = 25
_ABANDONED_SECONDS = 3


class JetStreamJournal(Journal):
    """Messages are of four kinds: manifest, entry, part and summary.

    An id has a summary from before its stream is made until all its data is removed, so the
    summaries are also the list of ids.
    """

    is_shared = True
    seconds_per_read = 2e-3

    def __init__(self, store: Store) -> None:
        self._store = store
        self._manifests = Manifests(store)
        self._entries = Entries(store, self._manifests)
        self._sweeps: dict[str, asyncio.Task[None]] = {}
        self.listings = {}
        self._listed_through = 0
        self._refreshing = asyncio.Lock()
        self._unaudited: list[str] = []
        self._lags: dict[str, tuple[int, float]] = {}
        """For each stream whose summary lags: its last entry, and when that was first seen."""

    @classmethod
    async def open(cls, url: str, replicas: int) -> Self:
        address = Address.parse(url)
        store = Store(address)
        try:
            await store.open(replicas)
        except (ServiceError, StartupError) as error:
            await store.close()
            raise StartupError(f"cannot use {address}: {error}") from None
        log.info("The journal is %s at %s, with %d replicas", address.name, address, replicas)
        return cls(store)

    async def create(
        self,
        record: StreamRecord,
        summary: bytes,
        checkpoint: bytes | None = None,
        *,
        replace: bool = False,
    ) -> StreamRecord:
        await self._store.fence()
        sequence, current = await self._manifests.read(record.id)
        if current is not None and not replace:
            return current.record
        replaced = current and current.record
        while True:
            start = await self._publish_summary(record, Stored(0, summary))
            parts = await self._store.put_parts(record.id, checkpoint or b"")
            first = Manifest(record, summary, [Checkpoint(0, parts)] if parts else [])
            await self._manifests.propose(record.id, sequence, first)
            sequence, current = await self._manifests.read(record.id)
            if current is None or current.record != replaced:  # Otherwise a checkpoint won.
                break
        if current is None or (replace and current.record != record):
            # To propose it again could bring back an incarnation that has already ended.
            raise ServiceError("unavailable", f"another server was changing stream {record.id}")
        if replaced:
            await self._sweep(record.id, sequence, start - 1)
        self._list_manifest(current)
        return current.record

    async def find(self, stream_id: str) -> StreamRecord | None:
        await self._store.fence()
        manifest = (await self._manifests.read(stream_id)).manifest
        return manifest.record if manifest else None

    async def count(self) -> int:
        return len(await self._store.ids("summary"))

    async def refresh_listings(self) -> None:
        async with self._refreshing:
            await self._store.fence()
            seen, last = self._listed_through, await self._store.last_sequence()
            if seen:
                ids = [each.stream_id async for each in self._store.walk("manifest", "*", seen)]
            else:
                ids = await self._store.ids("summary")
            await in_groups(self._read_listing, list(set(ids)), _LISTINGS_AT_ONCE)
            async for summary in self._store.walk("summary", "*", seen or last):
                self._list_summary(summary)
            self._listed_through = last

    async def abandoned(self) -> list[str]:
        """A live server saves a summary within moments, so a lag that persists is a dead one's."""
        self._unaudited = self._unaudited or list(self.listings)
        ids, self._unaudited = self._unaudited[:_AUDITS], self._unaudited[_AUDITS:]
        heads = await in_groups(partial(self._store.last, "entry"), ids, _AUDITS)
        now, found = time.monotonic(), []
        for stream_id, head in zip(ids, heads, strict=True):
            listing, lag = self.listings.get(stream_id), self._lags.pop(stream_id, None)
            if head and listing and head.sequence > listing.sequence:
                if lag is None or lag[0] != head.sequence:
                    lag = (head.sequence, now)
                self._lags[stream_id] = lag
                if now > lag[1] + _ABANDONED_SECONDS:
                    found.append(stream_id)
        return found

    async def delete(self, stream_id: str) -> bool:
        await self._store.fence()
        sequence, doomed = await self._manifests.owner(stream_id)
        owner = doomed
        while doomed is not None and owner == doomed:  # A checkpoint may win the race.
            await self._manifests.propose(stream_id, sequence, None)
            sequence, owner = await self._manifests.owner(stream_id)
        if sequence and owner is None:
            await self._remove(stream_id, sequence)
        return doomed is not None

    async def append(self, record: StreamRecord, expected: int, entry: bytes) -> int:
        return await self._entries.append(record, expected, entry)

    async def head(self, record: StreamRecord) -> int:
        await self._store.fence()
        return await self._entries.head(record)

    async def read(self, record: StreamRecord, after: int) -> list[Stored]:
        await self._store.fence()
        return await self._entries.read(record, after)

    async def save_checkpoint(
        self, record: StreamRecord, checkpoint: Stored, summary: bytes
    ) -> None:
        sequence, manifest = await self._manifests.read_own(record)
        if checkpoint.sequence <= manifest.newest:
            return
        new = Checkpoint(
            checkpoint.sequence, await self._store.put_parts(record.id, checkpoint.data)
        )
        try:
            while checkpoint.sequence > manifest.newest:
                changed = Manifest(record, summary, [new, *manifest.checkpoints[:1]])
                await self._manifests.propose(record.id, sequence, changed)
                sequence, manifest = await self._manifests.read_own(record)
        except GoneError:
            await self._store.delete(new.parts)
            raise
        self._list_manifest(manifest)
        while earlier := self._sweeps.get(record.id):  # A stream must not outrun its sweeps.
            await asyncio.wait([earlier])
        sweep = asyncio.create_task(self._sweep(record.id, sequence, manifest.trimmed))
        sweep.add_done_callback(lambda _: self._sweeps.pop(record.id))
        self._sweeps[record.id] = sweep

    async def save_summary(self, record: StreamRecord, summary: Stored) -> None:
        await self._manifests.trimmed(record)
        sequence = await self._publish_summary(record, summary)
        self._list(record.id, record.incarnation, summary)
        await self._store.trim("summary", record.id, sequence - 1)

    async def checkpoints(self, record: StreamRecord) -> list[Stored]:
        await self._store.fence()
        tried = None
        while (listed := (await self._manifests.read_own(record))[1].checkpoints) != tried:
            found = [Stored(at, await self._store.get_parts(parts)) for at, parts in listed]
            if all(checkpoint.data for checkpoint in found):
                break
            tried = listed  # If the list is the same again, the part is lost and not just trimmed.
        return found

    async def close(self) -> None:
        if self._sweeps:
            await asyncio.wait(self._sweeps.values())
        await self._store.close()

    async def _publish_summary(self, record: StreamRecord, summary: Stored) -> int:
        label = {"incarnation": record.incarnation, "sequence": summary.sequence}
        return (await self._store.publish("summary", record.id, label, summary.data)).sequence

    async def _read_listing(self, stream_id: str) -> None:
        try:
            sequence, manifest = await self._manifests.read(stream_id)
        except ServiceError as error:
            if error.retryable:
                raise
            log.error("Stream %s cannot be listed: %s", stream_id, error)
            return
        if manifest is None:
            await self._remove(stream_id, sequence)  # A server may have died while it did so.
            return
        self._list_manifest(manifest)
        if summary := await self._store.last("summary", stream_id):
            self._list_summary(summary)

    def _list_manifest(self, manifest: Manifest) -> None:
        record = manifest.record
        listed = self.listings.get(record.id)
        if listed is None or listed.record != record or listed.sequence < manifest.newest:
            self.listings[record.id] = Listing(record, manifest.summary, manifest.newest)

    def _list_summary(self, message: NatsMessage) -> None:
        summary = Stored(message.label["sequence"], message.inline)
        self._list(message.stream_id, message.label["incarnation"], summary)

    async def _remove(self, stream_id: str, deletion: int) -> None:
        self.listings.pop(stream_id, None)
        await self._sweep(stream_id, deletion, deletion, ("entry", "part", "summary"))

    async def _sweep(
        self,
        stream_id: str,
        manifest: int,
        through: int,
        kinds: tuple[str, ...] = ("entry", "part"),
    ) -> None:
        """Remove the manifests before this one, and other messages up to a sequence number.

        A checkpoint's parts come after its last entry, so one number serves for both.
        """
        try:
            await self._store.trim("manifest", stream_id, max(0, manifest - 1))
            for kind in kinds:
                await self._store.trim(kind, stream_id, through)
        except ServiceError as error:
            log.debug("Stream %s keeps old data until its next sweep: %s", stream_id, error)
