"""One JetStream stream, as labelled messages of any size in one order."""

import asyncio
import binascii
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Container, Sequence
from typing import Any, NamedTuple, TypeVar

from minortrack_app.journal.jetstream.address import Address
from minortrack_app.journal.jetstream.link import Link, NatsReply
from minortrack_app.settings import StartupError
from minortrack_client import wire

T = TypeVar("T")
U = TypeVar("U")
Label = dict[str, Any]

_FORMAT = "minortrack journal, format 1"
_FORMING_SECONDS = 60  # A new cluster takes a while to learn of its own nodes.
_INLINE_BYTES = 2**16
_PART_BYTES = 2**18
_PARTS_AT_ONCE = 4
_DELETES_AT_ONCE = 32

# With any other values, NATS would discard or refuse messages that the journal relies on.
_KEEPS_EVERYTHING = {
    "retention": "limits",
    "storage": "file",
    "max_age": 0,
    "max_bytes": -1,
    "max_msgs": -1,
    "max_msgs_per_subject": -1,
    "max_msg_size": -1,
}

_NO_MESSAGE = {10037, 10043, 10057}
_NO_STREAM = 10059
_NAME_TAKEN = 10058
_NO_CLUSTER = 10074
_NO_PEERS = 10005


class NatsMessage(NamedTuple):
    stream_id: str
    sequence: int
    label: Label
    """Under "parts" it lists the messages that hold its data, if that is large."""
    inline: bytes


class PublishAck(NamedTuple):
    sequence: int
    was_repeated: bool
    """Other copies of the message may have been stored, or be on their way."""


class Store:
    """A message is filed under a kind and a stream's id. Only the leader is read from."""

    def __init__(self, address: Address) -> None:
        self._name = address.name
        self._link = Link(address)
        self._may_purge = False

    async def open(self, replicas: int) -> None:
        wanted = {"description": _FORMAT, "num_replicas": replicas}
        deadline = time.monotonic() + _FORMING_SECONDS
        while (info := await self._call("INFO", {}, {_NO_STREAM})).error:
            config = wanted | {"name": self._name, "subjects": [f"{self._name}.*.*"]}
            made = await self._call("CREATE", config, {_NAME_TAKEN, _NO_CLUSTER, _NO_PEERS})
            if made.error == _NO_CLUSTER:
                raise StartupError("this NATS server is no cluster, so journal_replicas must be 1")
            if made.error and time.monotonic() > deadline:
                raise StartupError(f"NATS finds no {replicas} nodes for the journal_replicas")
            await asyncio.sleep(0.5 if made.error else 0)
        config = info.body["config"]
        if config.get("description") != _FORMAT:
            raise StartupError(f"the NATS stream {self._name} is not a {_FORMAT}")
        if (stored := config["num_replicas"]) != replicas:
            raise StartupError(f"journal_replicas is {replicas}, but the journal has {stored}")
        for name, needed in _KEEPS_EVERYTHING.items():
            if config[name] != needed:
                problem = f"the NATS stream {self._name} has {name} {config[name]}"
                raise StartupError(f"{problem}, which would lose data; set it to {needed}")
        # When a replica of NATS 2.9 restarts, it replays the purge of a subject as that of all.
        version = self._link.client.connected_server_version
        self._may_purge = replicas == 1 or (version.major, version.minor) >= (2, 10)
        filler = await self.publish("fence", "-", {})  # `fence` needs message 1 to be gone.
        await self.delete([filler.sequence])

    async def close(self) -> None:
        await self._link.close()

    async def fence(self) -> None:
        """Make the next reads see every write that has been acknowledged.

        A leader that is new, or cut off, may answer reads from old data. Deleting a message that
        is already gone passes through the quorum, and leaves nothing behind.
        """
        await self.delete([1])

    async def publish(
        self, kind: str, stream_id: str, label: Label, inline: bytes = b""
    ) -> PublishAck:
        payload = b"%b\n%b" % (wire.dumps(label), inline)
        reply = await self._link.request(self._subject(kind, stream_id), payload)
        return PublishAck(reply.body["seq"], reply.was_repeated)

    async def fit(self, stream_id: str, label: Label, data: bytes) -> tuple[Label, bytes]:
        """What to publish. Large data is stored first, so that the message is still atomic."""
        if len(data) <= min(_INLINE_BYTES, self._part_bytes):
            return label, data
        return label | {"parts": await self.put_parts(stream_id, data)}, b""

    async def data(self, message: NatsMessage) -> bytes:
        return message.inline or await self.get_parts(message.label.get("parts", []))

    async def put_parts(self, stream_id: str, data: bytes) -> list[int]:
        size = self._part_bytes
        receipts = await in_groups(
            lambda start: self.publish("part", stream_id, {}, data[start : start + size]),
            range(0, len(data), size),
            _PARTS_AT_ONCE,
        )
        return [receipt.sequence for receipt in receipts]

    async def get_parts(self, parts: list[int]) -> bytes:
        """Empty if one is missing."""
        found = await in_groups(lambda part: self._get({"seq": part}), parts, _PARTS_AT_ONCE)
        return b"" if None in found else b"".join(part.inline for part in found if part)

    async def last(self, kind: str, stream_id: str) -> NatsMessage | None:
        return await self._get({"last_by_subj": self._subject(kind, stream_id)})

    async def next(self, kind: str, stream_id: str, after: int) -> NatsMessage | None:
        return await self._get({"next_by_subj": self._subject(kind, stream_id), "seq": after + 1})

    async def walk(self, kind: str, stream_id: str, after: int = 0) -> AsyncIterator[NatsMessage]:
        """The messages of one stream, or of all if the id is "*"."""
        while message := await self.next(kind, stream_id, after):
            yield message
            after = message.sequence

    async def last_sequence(self) -> int:
        return int((await self._call("INFO", {})).body["state"]["last_seq"])

    async def ids(self, kind: str) -> list[str]:
        """Those with a message of this kind."""
        ids: list[str] = []
        while True:
            query = {"subjects_filter": self._subject(kind, "*"), "offset": len(ids)}
            info = (await self._call("INFO", query)).body
            subjects = info["state"].get("subjects", {})
            ids += map(_id_in, subjects)
            if not subjects or len(ids) >= info["total"]:
                return ids

    async def trim(self, kind: str, stream_id: str, through: int) -> None:
        if not through:
            return
        if self._may_purge:
            await self._call(
                "PURGE", {"filter": self._subject(kind, stream_id), "seq": through + 1}
            )
            return
        old = []
        async for message in self.walk(kind, stream_id):
            if message.sequence > through:
                break
            old.append(message.sequence)
        await self.delete(old)

    async def delete(self, sequences: list[int]) -> None:
        """In NATS 2.9, `last` finds nothing once a subject's last message alone is deleted."""
        await in_groups(
            lambda seq: self._call("MSG.DELETE", {"seq": seq, "no_erase": True}, _NO_MESSAGE),
            sequences,
            _DELETES_AT_ONCE,
        )

    @property
    def _part_bytes(self) -> int:
        return min(_PART_BYTES, self._link.client.max_payload // 2)  # Replies are base64.

    def _subject(self, kind: str, stream_id: str) -> str:
        return f"{self._name}.{kind}.{stream_id.replace('.', '~')}"

    async def _get(self, query: dict[str, Any]) -> NatsMessage | None:
        reply = await self._call("MSG.GET", query, _NO_MESSAGE)
        if reply.error:
            return None
        found = reply.body["message"]
        label, _, inline = binascii.a2b_base64(found["data"]).partition(b"\n")
        return NatsMessage(_id_in(found["subject"]), found["seq"], wire.loads(label), inline)

    async def _call(
        self, verb: str, query: dict[str, Any], expect: Container[int] = ()
    ) -> NatsReply:
        subject = f"$JS.API.STREAM.{verb}.{self._name}"
        return await self._link.request(subject, wire.dumps(query), expect)


def _id_in(subject: str) -> str:
    return subject.rpartition(".")[2].replace("~", ".")


async def in_groups(call: Callable[[T], Awaitable[U]], items: Sequence[T], size: int) -> list[U]:
    results: list[U] = []
    for start in range(0, len(items), size):
        results += await asyncio.gather(*map(call, items[start : start + size]))
    return results
