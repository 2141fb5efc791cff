"""For each id, the one current manifest: which stream has the id, and where its checkpoints are.

Each names the manifest that it follows. The current one is the first of those that follow the
latest, so of two rival changes every reader picks the same, and a late one changes nothing.
"""

from dataclasses import dataclass
from typing import NamedTuple

from minortrack_app.journal.base import GoneError, StreamRecord
from minortrack_app.journal.jetstream.store import NatsMessage, Store
from minortrack_client import wire
from minortrack_client.wire import ServiceError

_BYTES_AS_TEXT = "latin-1"


class Checkpoint(NamedTuple):
    sequence: int
    parts: list[int]


@dataclass(frozen=True)
class Manifest:
    record: StreamRecord
    summary: bytes
    checkpoints: list[Checkpoint]
    """Newest first."""

    @property
    def newest(self) -> int:
        return self.checkpoints[0].sequence if self.checkpoints else 0

    @property
    def trimmed(self) -> int:
        return self.checkpoints[1].sequence if self.checkpoints[1:] else 0


class Version(NamedTuple):
    sequence: int
    manifest: Manifest | None
    """None if the id is free."""


class Manifests:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def read(self, stream_id: str) -> Version:
        tried = None
        while (message := await self._current(stream_id)) and message.label["incarnation"]:
            if data := await self._store.data(message):
                return Version(message.sequence, _load(stream_id, message, data))
            if message == tried:  # Otherwise a newer manifest has had these parts trimmed.
                raise ServiceError("quarantined", f"NATS has lost part of stream {stream_id}")
            tried = message
        return Version(message.sequence if message else 0, None)

    async def read_own(self, record: StreamRecord) -> tuple[int, Manifest]:
        sequence, manifest = await self.read(record.id)
        if manifest is None or manifest.record.incarnation != record.incarnation:
            raise GoneError
        return sequence, manifest

    async def owner(self, stream_id: str) -> tuple[int, str | None]:
        """The current manifest's sequence number and incarnation."""
        message = await self._current(stream_id)
        return (message.sequence, message.label["incarnation"]) if message else (0, None)

    async def trimmed(self, record: StreamRecord) -> int:
        """The last entry that may be gone. Raises GoneError."""
        message = await self._current(record.id)
        if message is None or message.label["incarnation"] != record.incarnation:
            raise GoneError
        return int(message.label["trimmed"])

    async def propose(self, stream_id: str, follows: int, manifest: Manifest | None) -> None:
        """Only reading again tells whether it won. None frees the id, and is kept for good."""
        label, inline = {"follows": follows, "incarnation": None}, b""
        if manifest is not None:
            own = {"incarnation": manifest.record.incarnation, "trimmed": manifest.trimmed}
            label, inline = await self._store.fit(stream_id, label | own, _dump(manifest))
        await self._store.publish("manifest", stream_id, label, inline)

    async def _current(self, stream_id: str) -> NatsMessage | None:
        messages = [message async for message in self._store.walk("manifest", stream_id)]
        return max(messages, key=lambda message: message.label["follows"], default=None)


def _dump(manifest: Manifest) -> bytes:
    return wire.dumps(
        {
            "created": manifest.record.created,
            "config": manifest.record.config.decode(_BYTES_AS_TEXT),
            "summary": manifest.summary.decode(_BYTES_AS_TEXT),
            "checkpoints": [checkpoint._asdict() for checkpoint in manifest.checkpoints],
        }
    )


def _load(stream_id: str, message: NatsMessage, data: bytes) -> Manifest:
    body = wire.loads(data)
    config = body["config"].encode(_BYTES_AS_TEXT)
    return Manifest(
        StreamRecord(stream_id, message.label["incarnation"], body["created"], config),
        body["summary"].encode(_BYTES_AS_TEXT),
        [Checkpoint(**checkpoint) for checkpoint in body["checkpoints"]],
    )
