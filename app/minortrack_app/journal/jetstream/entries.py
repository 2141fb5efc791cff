"""A stream's entries, as a chain: each names the entry that it follows.

NATS checks an expected last sequence before it replicates a message, so two rivals can both pass:
often in 2.9, and around elections in later versions. Of the messages that follow one entry, only
the first is therefore an entry. Readers skip the others, and a writer reads back who came first.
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
from minortrack_app.journal.jetstream.store import Label, Message, Store
from minortrack_app.settings import MB
from minortrack_client.wire import ServiceError

_READ_ENTRIES = 256
_READ_BYTES = 4 * MB


class Entries:
    def __init__(self, store: Store, manifests: Manifests) -> None:
        self._store = store
        self._manifests = manifests

    async def append(self, record: StreamRecord, expected: int, entry: bytes) -> int:
        if not expected and await self._manifests.trimmed(record):
            raise ConflictError
        label: Label = {"incarnation": record.incarnation, "follows": expected}
        label, inline = await self._store.fit(record.id, label, entry)
        try:
            return await self._link(record, label | {"attempt": secrets.token_hex(8)}, inline)
        except GoneError:
            await self._store.delete(label.get("parts", []))  # no later trim would
            raise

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
        if after < await self._manifests.trimmed(record):  # last, since a trim is announced first
            raise TrimmedError
        return entries

    async def _link(self, record: StreamRecord, label: Label, inline: bytes) -> int:
        expected = tail = label["follows"]
        may_be_stored = False
        while True:
            reply = await self._store.publish_after(tail, "entry", record.id, label, inline)
            if expected and not reply.error and reply.body["seq"] == expected + 1:
                return int(expected + 1)  # nothing at all came between
            may_be_stored = may_be_stored or reply.was_repeated or not reply.error
            first = await self._successor(record, expected)
            if await self._is_trimmed(record, expected):
                if may_be_stored:
                    raise ServiceError("unavailable", "the outcome of a write is no longer known")
                raise ConflictError
            if first is not None:
                if first.label["attempt"] != label["attempt"]:
                    raise ConflictError
                return first.sequence
            await self._store.fence()  # it was refused because the subject ends with a loser
            last = await self._store.last("entry", record.id)
            if (tail := last.sequence if last else 0) < expected:
                await self._manifests.trimmed(record)
                problem = f"NATS has lost the last entries of stream {record.id}"
                raise ServiceError("unavailable", f"{problem}; restart the servers")

    async def _successor(self, record: StreamRecord, sequence: int) -> Message | None:
        after = sequence
        while message := await self._store.next("entry", record.id, after):
            label, after = message.label, message.sequence
            if label["incarnation"] == record.incarnation and label["follows"] >= sequence:
                break
        return message

    async def _is_trimmed(self, record: StreamRecord, sequence: int) -> bool:
        """Whether the entry after this one may be gone. Raises GoneError."""
        if sequence and await self._store.next("manifest", record.id, sequence) is None:
            return False  # nothing has changed since that entry was written
        return sequence < await self._manifests.trimmed(record)
