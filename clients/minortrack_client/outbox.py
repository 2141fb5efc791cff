"""The exactly-once bookkeeping of one producer, with no input or output of its own.

Samples wait in a queue, are cut into numbered frames when the socket can take one, and are
kept until the frame's reply. One thread may add samples while another runs the socket.
"""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from minortrack_client.chunks import Chunk
from minortrack_client.documents import PER_SAMPLE, Document
from minortrack_client.samples import Part, StreamShape, row_type
from minortrack_client.wire import STATUS, ServiceError, decode_binary, decode_timed, parse_json
from minortrack_client.wire.arrays import Array

log = logging.getLogger("minortrack_client")

_RECEIPT_BYTES = 256
"""What a waiting call costs beside its samples."""


class DeliveryError(ServiceError):
    """A producer has stopped for good, and hands back what it could not deliver.

    Attributes
    ----------
    acknowledged : int
        How many of the producer's samples are stored.
    unacknowledged : ndarray of shape (n_samples, dim)
        The samples that `send` accepted after those. A list, if any of them was a dict.
    times : ndarray or None
        Their Unix seconds, if any was sent with `times`. It has NaN for the others.
    in_doubt : int
        How many at the start of `unacknowledged` went out unanswered, and may be stored.
    """

    acknowledged: int
    unacknowledged: Any
    times: Array | None
    in_doubt: int


class Receipt:
    """The outcome of one `send`, to come. Call `result()`, or await it in asyncio."""

    __slots__ = ("_error", "_future", "_outbox", "_waiting", "parts")

    def __init__(self, outbox: "Outbox", samples: int) -> None:
        self._outbox, self._waiting = outbox, samples
        self.parts: list[Part] = []
        self._error: ServiceError | None = None
        self._future: Future[None] | None = None

    def done(self) -> bool:
        """Whether the samples are stored, or have been given up."""
        return not self._waiting

    def result(self, timeout: float | None = None) -> Document:
        """Wait until the samples are stored.

        Parameters
        ----------
        timeout : float, optional
            Seconds after which to raise TimeoutError. Delivery goes on.

        Returns
        -------
        Document
            The samples' results, as `AsyncClient.push` gives them.
        """
        if not self.done():
            self.settled().result(timeout)
        if self._error:
            if self._outbox.refusal is self._error:
                self._outbox.refusal = None
            raise self._error
        return self._outbox.shape.results(self.parts, self._outbox.wants_results)

    def __await__(self) -> Generator[Any, None, Document]:
        if not self.done():
            yield from asyncio.wrap_future(self.settled()).__await__()
        return self.result()

    def settled(self) -> Future[None]:
        """A future for when the samples are stored or given up. Made only if someone waits."""
        with self._outbox.lock:
            if self._future is None:
                self._future = Future()
                self._future.set_running_or_notify_cancel()  # No one waiter may cancel it.
                if self.done():
                    self._future.set_result(None)
            return self._future

    def _settle(self, samples: int) -> None:
        self._waiting -= samples
        if self.done() and self._future:
            self._future.set_result(None)


@dataclass(slots=True)
class _Frame:
    chunk: Chunk
    shares: list[tuple[Receipt, int]]
    """Whose samples these are, in order, and how many each."""
    sends: int = 0


class Outbox:
    """A producer's samples, from `add` until their reply. `capacity` is in bytes."""

    def __init__(
        self, shape: StreamShape, first: int, wants_results: bool, capacity: int, counts_vary: bool
    ) -> None:
        self.shape, self.wants_results = shape, wants_results
        self.lock = threading.RLock()
        self.first = first
        """The number of the oldest frame without a reply."""
        self.acknowledged = 0
        self.error: DeliveryError | None = None
        self.refusal: ServiceError | None = None
        """The first refusal of a frame of objects that no receipt's `result` has raised."""
        # Then only the reply can say how many samples a frame made, so calls do not share frames.
        self._counts_vary = counts_vary
        self._free = capacity
        self._queue: deque[tuple[Receipt, Chunk]] = deque()
        self._unsent: deque[_Frame] = deque()
        self._unanswered: deque[_Frame] = deque()
        self._receipts: deque[Receipt] = deque()

    def add(self, chunks: Sequence[Chunk]) -> Receipt:
        """Queue the samples of one call."""
        receipt = Receipt(self, 0)
        with self.lock:
            if self.error:
                raise self.error
            for chunk in chunks:
                self._queue.append((receipt, chunk))
                self._free -= len(chunk.data)
                receipt._waiting += chunk.n_rows
            if chunks:
                self._receipts.append(receipt)
                self._free -= _RECEIPT_BYTES
        return receipt

    def room(self) -> Future[None] | None:
        """What to wait for before adding more, if the buffer is full."""
        with self.lock:
            return self._receipts[0].settled() if self._free <= 0 and self._receipts else None

    def backlog(self) -> Future[None] | None:
        """What to wait for until all that was added is stored."""
        with self.lock:
            return self._receipts[-1].settled() if self._receipts else None

    def rewind(self) -> None:
        """Start a new connection: whatever had no reply is to be sent again."""
        self._unsent = self._unanswered + self._unsent
        self._unanswered = deque()

    def upcoming(self) -> Chunk | None:
        """The start of the next frame to send, or None if all have been sent."""
        with self.lock:
            if self._unsent:
                return self._unsent[0].chunk
            return self._queue[0][1] if self._queue else None

    def in_flight(self) -> Future[None] | None:
        """What to wait for until the calls that have gone out are answered."""
        return self._unanswered[-1].shares[-1][0].settled() if self._unanswered else None

    def next_frame(self) -> bytes | str:
        """Take the `upcoming` frame."""
        with self.lock:
            frame = self._unsent.popleft() if self._unsent else self._cut_frame()
            frame.sends += 1
            self._unanswered.append(frame)
            data = frame.chunk.data
            return data if isinstance(data, str) else cast(bytes, data.obj)

    def _cut_frame(self) -> _Frame:
        receipt, first = self._queue[0]
        if isinstance(first.data, str):
            self._queue.popleft()
            return _Frame(first, [(receipt, first.n_rows)])
        room, shares = self.shape.frame_samples, []
        pieces: list[Any] = []
        while room and self._queue and first.joins(self._queue[0][1]):
            receipt, chunk = self._queue.popleft()
            if chunk.n_rows > room:
                chunk, rest = chunk.split(room)
                self._queue.appendleft((receipt, rest))
            room -= chunk.n_rows
            pieces.append(chunk.data)
            shares.append((receipt, chunk.n_rows))
            if self._counts_vary:
                break
        size = self.shape.frame_samples - room
        return _Frame(Chunk(memoryview(b"".join(pieces)), size, first.is_timed), shares)

    def receive(self, reply: dict[str, Any]) -> None:
        """Take the reply to the oldest frame. An error that ends the producer is raised."""
        refusal = ServiceError.from_json(reply["error"]) if "error" in reply else None
        if refusal and not self._concerns_only_its_objects(refusal):
            raise refusal
        if not self._unanswered or reply["frame"] != self.first:
            raise ServiceError(
                "bad_response", f"a reply to frame {reply['frame']} came out of turn"
            )
        if reply.get("duplicate") and self._unanswered[0].sends == 1:
            raise ServiceError("displaced", "another client is using this producer's name")
        for name in PER_SAMPLE.keys() & reply.keys():
            reply[name] = np.array(reply[name], PER_SAMPLE[name])
        with self.lock:
            frame = self._unanswered.popleft()
            size, start = frame.chunk.n_rows, 0
            self.first += 1
            self._free += len(frame.chunk.data)
            if refusal:
                log.warning("A frame of %d objects was refused: %s", size, refusal)
                self.refusal = self.refusal or refusal
            else:
                self.acknowledged += size
            for receipt, count in frame.shares:
                if refusal:
                    receipt._error = receipt._error or refusal
                elif self._counts_vary:
                    receipt.parts.append(Part(reply, reply["count"], 0, reply["count"]))
                else:
                    receipt.parts.append(Part(reply, size, start, start + count))
                start += count
                if receipt._waiting == count:
                    self._receipts.popleft()
                    self._free += _RECEIPT_BYTES
                receipt._settle(count)

    def _concerns_only_its_objects(self, error: ServiceError) -> bool:
        """Only the server can tell whether a stream still takes a new name, or a long gap."""
        is_text = bool(self._unanswered) and isinstance(self._unanswered[0].chunk.data, str)
        return is_text and STATUS.get(error.code) in (413, 422)

    def fail(self, cause: ServiceError) -> None:
        """Give up: from now on every call raises a DeliveryError with the samples left."""
        with self.lock:
            if self.error:
                return
            self.rewind()
            sent = [frame.chunk for frame in self._unsent]
            self.error = error = DeliveryError(cause.code, cause.message, cause.retryable)
            error.acknowledged, error.in_doubt = self.acknowledged, sum(c.n_rows for c in sent)
            left = [*sent, *(chunk for _, chunk in self._queue)]
            error.unacknowledged, error.times = _decoded(left, self.shape)
            self._unsent.clear()
            self._queue.clear()
            while self._receipts:
                receipt = self._receipts.popleft()
                receipt._error = error
                receipt._settle(receipt._waiting)


def _decoded(chunks: list[Chunk], shape: StreamShape) -> tuple[Any, Array | None]:
    """The samples that chunks were made from, and their times."""
    parts: list[Any] = [np.empty((0, shape.dim), row_type(shape.dtype))]
    times = [np.full(chunk.n_rows, np.nan) for chunk in chunks]
    for i, (data, _, is_timed) in enumerate(chunks):
        if isinstance(data, str):
            parts.append(parse_json(data.encode()))
        elif is_timed:
            rows, times[i] = decode_timed(bytes(data), shape.dim, shape.dtype)
            parts.append(rows.astype(parts[0].dtype))
        else:
            parts.append(decode_binary(bytes(data), shape.dim, shape.dtype).astype(parts[0].dtype))
    has_objects = any(isinstance(part, list) for part in parts)
    samples = [row for part in parts for row in part] if has_objects else np.concatenate(parts)
    return samples, np.concatenate(times) if any(c.is_timed for c in chunks) else None
