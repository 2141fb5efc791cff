"""A connection that delivers samples exactly once, through lost links and restarts."""

import asyncio
import contextlib
import secrets
import threading
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike

from minortrack_client.connection import Backoff, checked_name, closed_error, stream_path
from minortrack_client.documents import Document
from minortrack_client.outbox import Outbox, Receipt
from minortrack_client.samples import FRAME_BYTES, StreamShape, as_numbers
from minortrack_client.wire import DTYPES, ServiceError, loads
from minortrack_client.wire.arrays import Array

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

    from minortrack_client.client import AsyncClient

PARTING_SECONDS = 5


class AsyncProducer:
    """Made by `AsyncClient.producer`, and used with `async with`."""

    def __init__(
        self,
        client: "AsyncClient",
        stream: str,
        *,
        name: str | None = None,
        results: bool = True,
        dtype: str | None = None,
        batch_size: int | None = None,
        buffer_bytes: int = 1 << 24,
        retry_for: float | None = 60,
    ) -> None:
        if dtype is not None and dtype not in DTYPES:
            raise ValueError(f"dtype must be one of {', '.join(DTYPES)}; got {dtype!r}")
        if buffer_bytes < 1 or (batch_size is not None and batch_size < 1):
            raise ValueError("batch_size and buffer_bytes must be at least 1")
        self.stream = checked_name(stream)
        self.name = checked_name(name or secrets.token_hex(12))
        self._client, self._resumes, self._results = client, name is not None, results
        self._dtype, self._batch_size, self._buffer_bytes = dtype, batch_size, buffer_bytes
        self._backoff = Backoff(retry_for)
        self._description: Document | None = None
        self._incarnation: str | None = None
        self._first = 0
        self._outbox: Outbox | None = None
        self._starting = threading.Lock()
        self._task: asyncio.Task[None] | None = None
        self._work = asyncio.Event()
        self._woken = False
        self._since_pause = 0

    @property
    def acknowledged(self) -> int:
        """How many of this producer's samples the server has stored."""
        return self._outbox.acknowledged if self._outbox else 0

    async def send(self, X: ArrayLike) -> Receipt:
        """Queue a copy of one sample or many. Waits only while the buffer is full."""
        outbox, rows = self._prepare(X)
        self._since_pause += rows.nbytes
        if self._since_pause >= FRAME_BYTES:  # a caller that awaits nothing else must not starve us
            self._since_pause = 0
            await asyncio.sleep(0)
        while obstacle := outbox.obstacle():
            await asyncio.wrap_future(obstacle)
        return self._add(outbox, rows)

    async def update(self, X: ArrayLike) -> Document:
        """Send samples, and wait for their results."""
        return await (await self.send(X))

    async def flush(self) -> None:
        """Wait until all that was sent is stored."""
        if self._outbox and (backlog := self._outbox.backlog()):
            await asyncio.wrap_future(backlog)
        if self._outbox and self._outbox.error:
            raise self._outbox.error

    async def __aenter__(self) -> Self:
        while True:
            try:
                await self._look_up()
                break
            except ServiceError as error:
                await self._backoff.wait(error)
        self._backoff.succeed()
        self._loop = asyncio.get_running_loop()
        self._task = asyncio.create_task(self._run())
        return self

    async def __aexit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        """Deliver what was sent. A program that is being interrupted waits only briefly."""
        try:
            if isinstance(error, KeyboardInterrupt | asyncio.CancelledError):
                with contextlib.suppress(TimeoutError, ServiceError):
                    await asyncio.wait_for(self.flush(), PARTING_SECONDS)
            else:
                await self.flush()
        finally:
            if task := self._task:
                self._task = None
                task.cancel()
                await asyncio.wait([task])

    async def _look_up(self) -> None:
        try:
            self._description = await self._client.describe(self.stream)
        except ServiceError as error:
            if error.code != "not_found":
                raise
            return
        self._incarnation = self._description.incarnation
        if self._resumes:
            self._first = (await self._client.producer_mark(self.stream, self.name)).next_frame

    def _prepare(self, X: ArrayLike) -> tuple[Outbox, Array]:
        """Check samples. This and `_add` may be called from any thread."""
        if self._task is None:
            raise RuntimeError("a producer works only inside its `with` block")
        values = as_numbers(X, self._description)
        with self._starting:
            if self._outbox is None:
                shape = StreamShape.of(self._description, values, self._dtype, self._batch_size)
                rows = shape.rows(values)  # a refused first call must not fix the shape
                self._outbox = Outbox(shape, self._first, self._results, self._buffer_bytes)
                return self._outbox, rows
        return self._outbox, self._outbox.shape.rows(values)

    def _add(self, outbox: Outbox, rows: Array) -> Receipt:
        receipt = outbox.add(rows)
        if not self._woken:  # one wake-up serves all that is added until it is acted on
            self._woken = True
            self._loop.call_soon_threadsafe(self._work.set)
        return receipt

    async def _more_work(self) -> None:
        await self._work.wait()
        self._work.clear()
        self._woken = False

    async def _run(self) -> None:
        cause = ServiceError("closed", "the producer was closed before every reply had come")
        try:
            while True:
                while not (self._outbox and self._outbox.backlog()):
                    await self._more_work()
                try:
                    await self._converse(self._outbox)
                except ServiceError as error:
                    if self._outbox.backlog() or not error.retryable:
                        await self._backoff.wait(error)
        except ServiceError as error:
            cause = error
        except Exception as error:  # whoever waits must hear of it
            cause = ServiceError("bad_response", f"the reply made no sense: {error!r}")
        finally:
            if self._outbox:
                self._outbox.fail(cause)

    async def _converse(self, outbox: Outbox) -> None:
        """One connection's life. It ends with the ServiceError that says why."""
        from websockets.exceptions import ConnectionClosed

        query = {
            "producer": self.name,
            "first": outbox.first,
            "incarnation": self._incarnation,
            "dim": outbox.shape.dim,
            "dtype": outbox.shape.dtype,
            "reply": "full" if self._results else "count",
        }
        socket = await self._client.connection.websocket(stream_path(self.stream, "/ws"), query)
        outbox.rewind()
        writer = asyncio.create_task(self._write(socket, outbox))
        try:
            while True:
                reply = loads(await socket.recv(decode=False))
                self._incarnation = reply.get("incarnation", self._incarnation)
                outbox.receive(reply)
                self._backoff.succeed()
        except ConnectionClosed:
            raise closed_error(socket) from None
        finally:
            writer.cancel()
            if outbox.backlog():  # a polite close would queue behind frames that no one reads
                socket.transport.abort()
            await socket.close()

    async def _write(self, socket: "ClientConnection", outbox: Outbox) -> None:
        from websockets.exceptions import ConnectionClosed

        with contextlib.suppress(ConnectionClosed):  # the reader reports it
            while True:
                written = 0
                while (frame := outbox.next_frame()) is not None:
                    await socket.send(frame)
                    if (written := written + 1) % 64 == 0:
                        await asyncio.sleep(0)  # let replies in
                await self._more_work()


async def push_all(producer: AsyncProducer, X: ArrayLike) -> Document:
    """Check all of X, then send it a slice at a time, so that no second copy is held."""
    outbox, rows = producer._prepare(X)
    step = max(1, 8 * FRAME_BYTES // (rows.itemsize * outbox.shape.dim))
    receipts = [await producer.send(rows[i : i + step]) for i in range(0, len(rows), step)]
    await producer.flush()
    parts = [part for receipt in receipts for part in receipt._parts]
    return outbox.shape.results(parts, outbox.wants_results)
