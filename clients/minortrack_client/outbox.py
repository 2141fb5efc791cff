"""The exactly-once bookkeeping of one producer, with no input or output of its own.

Samples wait in a queue, are cut into numbered frames when the socket can take one, and are
kept until the frame's reply. One thread may add samples while another runs the socket.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from minortrack_client.documents import PER_SAMPLE, Document
from minortrack_client.samples import Part, StreamShape
from minortrack_client.wire import DTYPES, ServiceError
from minortrack_client.wire.arrays import Array

_RECEIPT_BYTES = 256
"""What a waiting call costs beside its samples."""


class DeliveryError(ServiceError):
    """A producer has stopped for good, and hands back what it could not deliver.

    Attributes
    ----------
    acknowledged : int
        How many of the producer's samples are stored.
    unacknowledged : ndarray of shape (n_samples, dim)
        The samples that `send` accepted after those.
    in_doubt : int
        How many at the start of `unacknowledged` went out unanswered, and may be stored.
    """

    acknowledged: int
    unacknowledged: Array
    in_doubt: int


class Receipt:
    """The outcome of one `send`, to come. Call `result()`, or await it in asyncio."""

    __slots__ = ("_error", "_future", "_outbox", "_waiting", "parts")

    def __init__(self, outbox: "Outbox", samples: int) -> None:
        self._outbox, self._waiting = outbox, samples
        self.parts: list[Part] = []
        self._error: DeliveryError | None = None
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
    data: bytes
    shares: list[tuple[Receipt, int]]
    """Whose samples these are, in order, and how many each."""
    sends: int = 0


class Outbox:
    """A producer's samples, from `add` until their reply. `capacity` is in bytes."""

    def __init__(self, shape: StreamShape, first: int, wants_results: bool, capacity: int) -> None:
        self.shape, self.wants_results = shape, wants_results
        self.lock = threading.RLock()
        self.first = first
        """The number of the oldest frame without a reply."""
        self.acknowledged = 0
        self.error: DeliveryError | None = None
        self._row_bytes = shape.dim * DTYPES[shape.dtype].itemsize
        self._free = capacity
        self._queue: deque[tuple[Receipt, memoryview]] = deque()
        self._unsent: deque[_Frame] = deque()
        self._unanswered: deque[_Frame] = deque()
        self._receipts: deque[Receipt] = deque()

    def add(self, rows: Array) -> Receipt:
        """Queue a copy of checked rows."""
        receipt, data = Receipt(self, len(rows)), memoryview(rows.tobytes())
        with self.lock:
            if self.error:
                raise self.error
            if len(rows):
                self._queue.append((receipt, data))
                self._receipts.append(receipt)
                self._free -= len(data) + _RECEIPT_BYTES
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

    def next_frame(self) -> bytes | None:
        """The next frame to send, or None if all have been sent."""
        with self.lock:
            if not self._unsent and not self._queue:
                return None
            frame = self._unsent.popleft() if self._unsent else self._cut_frame()
            frame.sends += 1
            self._unanswered.append(frame)
            return frame.data

    def _cut_frame(self) -> _Frame:
        room, pieces, shares = self.shape.frame_samples * self._row_bytes, [], []
        while room and self._queue:
            receipt, data = self._queue.popleft()
            if len(data) > room:
                self._queue.appendleft((receipt, data[room:]))
                data = data[:room]
            room -= len(data)
            pieces.append(data)
            shares.append((receipt, len(data) // self._row_bytes))
        return _Frame(b"".join(pieces), shares)

    def receive(self, reply: dict[str, Any]) -> None:
        """Take the reply to the oldest frame. A refusal is raised, and the frame is kept."""
        if "error" in reply:
            raise ServiceError.from_json(reply["error"])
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
            size, start = len(frame.data) // self._row_bytes, 0
            self.first += 1
            self.acknowledged += size
            self._free += len(frame.data)
            for receipt, count in frame.shares:
                receipt.parts.append(Part(reply, size, start, start + count))
                start += count
                if receipt._waiting == count:
                    self._receipts.popleft()
                    self._free += _RECEIPT_BYTES
                receipt._settle(count)

    def fail(self, cause: ServiceError) -> None:
        """Give up: from now on every call raises a DeliveryError with the samples left."""
        with self.lock:
            if self.error:
                return
            self.rewind()
            sent = b"".join(frame.data for frame in self._unsent)
            left = b"".join([sent, *(data for _, data in self._queue)])
            self.error = error = DeliveryError(cause.code, cause.message, cause.retryable)
            error.acknowledged, error.in_doubt = self.acknowledged, len(sent) // self._row_bytes
            values = np.frombuffer(left, DTYPES[self.shape.dtype])
            error.unacknowledged = values.reshape(-1, self.shape.dim)
            self._unsent.clear()
            self._queue.clear()
            while self._receipts:
                receipt = self._receipts.popleft()
                receipt._error = error
                receipt._settle(receipt._waiting)
