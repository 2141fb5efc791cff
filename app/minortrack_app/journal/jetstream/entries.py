"""A stream's entries, as a chain: each names the entry that it follows.

Of the messages that follow one entry, only the first in JetStream's order is an entry. Readers skip
the others, and a writer reads back who came first.

JetStream's own expected-sequence header is no substitute. A cluster of NATS 2.9 lets two rivals
pass it, and in 2.10 each replica checks it again, so that one which restarts can fall out of step.
"""

import secrets

from minortrack_app.journal.base import (
    ConflictError,
    GoneError,
    Stored,
    StreamRecord,
    TrimmedError,
)
from minortrack_app.journal.jetstream.manifests import Manifests
from minortrack_app.journal.jetstream.store import Label, NatsMessage, PublishAck, Store
from minortrack_app.settings import MB
from minortrack_client.wire import ServiceError

_READ_ENTRIES = 256
_READ_BYTES = 4 * MB


class Entries:
    def __init__(self, store: Store, manifests: Manifests) -> None:
        self._store = store
        self._manifests = manifests

    async def append(self, record: StreamRecord, expected: int, entry: bytes) -> int:
        label: Label = {"incarnation": record.incarnation, "follows": expected}
        label, inline = await self._store.fit(record.id, label, entry)
        label["attempt"] = secrets.token_hex(8)
        receipt = await self._store.publish("entry", record.id, label, inline)
        if expected and receipt.sequence == expected + 1:
            return receipt.sequence  # No other message came between.
        try:
            return await self._read_back(record, label, receipt)
        except GoneError:
            if (await self._manifests.owner(record.id))[1] is None:  # No sweep will follow.
                for kind in ("entry", "part"):
                    await self._store.trim(kind, record.id, receipt.sequence)
            raise

    async def head(self, record: StreamRecord) -> int:
        """If the last message lost to a rival, this is too high."""
        last = await self._store.last("entry", record.id)
        if last and last.label["incarnation"] != record.incarnation:
            last = last if await self._successor(record, 0) else None
        await self._manifests.trimmed(record)
        return last.sequence if last else 0

    async def read(self, record: StreamRecord, after: int) -> list[Stored]:
        entries: list[Stored] = []
        last, size = after, 0
        while len(entries) < _READ_ENTRIES and size < _READ_BYTES:
            if (message := await self._successor(record, last)) is None:
                break
            # Unless it was trimmed, what NATS has lost reads as a damaged entry.
            if message.label["follows"] > last:
                entries.append(Stored(message.label["follows"], b""))
            entries.append(Stored(message.sequence, await self._store.data(message)))
            last, size = message.sequence, size + len(entries[-1].data)
        if after < await self._manifests.trimmed(record):  # Trims are announced before they run.
            raise TrimmedError
        return entries

    async def _read_back(self, record: StreamRecord, label: Label, receipt: PublishAck) -> int:
        expected = label["follows"]
        first = await self._successor(record, expected)
        trimmed = 0
        if not expected or await self._store.next("manifest", record.id, expected):
            trimmed = await self._manifests.trimmed(record)
        if first is not None and trimmed <= expected:
            if first.label["attempt"] != label["attempt"]:
                raise ConflictError
            return first.sequence
        if expected < trimmed < receipt.sequence and not receipt.was_repeated:
            raise ConflictError  # The entry numbered `trimmed` came between.
        raise ServiceError("unavailable", "the journal cannot tell whether a write was stored")

    async def _successor(self, record: StreamRecord, sequence: int) -> NatsMessage | None:
        after = sequence
        while message := await self._store.next("entry", record.id, after):
            label, after = message.label, message.sequence
            if label["incarnation"] == record.incarnation and label["follows"] >= sequence:
                break
        return message
