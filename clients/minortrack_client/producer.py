"""A connection that delivers samples exactly once, through lost links and restarts."""

import asyncio
import contextlib
import secrets
import threading
from collections.abc import Mapping, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from minortrack_client.chunks import Chunk, Samples, as_objects, times_of, to_text
from minortrack_client.connection import Backoff, Connection, Socket, checked_name, stream_path
from minortrack_client.documents import Document
from minortrack_client.outbox import Outbox, Receipt
from minortrack_client.samples import (
    FRAME_BYTES,
    StreamShape,
    as_numbers,
    from_iq,
    is_misplaced,
    labels_of,
    row_type,
)
from minortrack_client.wire import (
    DTYPES,
    IQ_PARTS,
    TIME,
    Objects,
    ServiceError,
    encode_binary,
    flatten,
)
from minortrack_client.wire.arrays import Array

_INTERRUPTED_FLUSH_SECONDS = 5
_OBJECTS_PER_FRAME = 1000
_NAMED_VALUES_PER_FRAME = 20_000


class AsyncProducer:
    """A lasting connection for samples, from `AsyncClient.producer`. Use it with `async with`.

    It reconnects and resends by itself, and the end of the block waits for every reply.

    Attributes
    ----------
    stream : str
        The stream's id.
    name : str
        The name under which the server counts this producer's frames.
    description : Document or None
        The stream's when the block was entered, or None if it did not exist then.
    """

    def __init__(
        self,
        connection: Connection,
        stream: str,
        *,
        name: str | None = None,
        results: bool = True,
        dtype: str | None = None,
        batch_size: int | None = None,
        buffer_bytes: int = 1 << 24,
        retry_for: float | None = 60,
        period: float | None = None,
        max_age: float | None = None,
        dedupe: bool = False,
    ) -> None:
        if dtype is not None and dtype not in DTYPES | IQ_PARTS:
            raise ValueError(f"dtype must be one of {', '.join(DTYPES | IQ_PARTS)}; got {dtype!r}")
        if buffer_bytes < 1 or (batch_size is not None and batch_size < 1):
            raise ValueError("batch_size and buffer_bytes must be at least 1")
        self.stream = checked_name(stream)
        self.name = checked_name(name or secrets.token_hex(12))
        self._connection, self._resumes, self._results = connection, name is not None, results
        self._dtype, self._batch_size, self._buffer_bytes = dtype, batch_size, buffer_bytes
        self._options = {"period": period, "max_age": max_age, "dedupe": dedupe or None}
        self._backoff = Backoff(retry_for)
        self.description: Document | None = None
        self._incarnation: str | None = None
        self._channels: list[str] = []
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

    @property
    def next_frame(self) -> int:
        """The number of the first frame that the server has not acknowledged."""
        return self._outbox.first if self._outbox else self._first

    async def send(self, X: Samples, times: ArrayLike | None = None) -> Receipt:
        """Queue a copy of some samples, waiting only while the buffer is full.

        Parameters
        ----------
        X : array_like of shape (dim,) or (n_samples, dim), dict, or list of dicts
            A data frame or series is matched to the stream's channels by its labels, and a dict
            by its keys. A dict's key "time" is its time.
        times : array_like, optional
            Each sample's own time: Unix seconds, datetimes or ISO 8601, in UTC if no zone is given.
            By default it is that of a DatetimeIndex, or else the time of arrival.

        Returns
        -------
        Receipt
            Gives the samples' results once they are stored.

        Raises
        ------
        ServiceError
            If the stream would refuse a sample. None is sent, and the producer stays usable.
        DeliveryError
            If the producer has stopped for good.
        """
        outbox, chunks = self._prepare(X, times)
        self._since_pause += sum(len(chunk.data) for chunk in chunks)
        if self._since_pause >= FRAME_BYTES:  # Let the socket work, even if the buffer has room.
            self._since_pause = 0
            await asyncio.sleep(0)
        while room := outbox.room():
            await asyncio.wrap_future(room)
        return self._add(outbox, chunks)

    async def update(self, X: Samples, times: ArrayLike | None = None) -> Document:
        """Send samples, and wait for their results."""
        return await (await self.send(X, times))

    async def push(self, X: Samples, times: ArrayLike | None = None) -> Document:
        """Like `update`, but for a large X: it is sent in slices, so no second copy is held."""
        if as_objects(X):
            return await self.update(X, times)
        outbox, rows, seconds = self._checked_rows(X, times)
        step = max(1, 8 * FRAME_BYTES // (rows.itemsize * outbox.shape.dim))
        receipts = [
            await self.send(rows[i : i + step], None if seconds is None else seconds[i : i + step])
            for i in range(0, len(rows), step)
        ]
        await self.flush()
        parts = [part for receipt in receipts for part in receipt.parts]
        return outbox.shape.results(parts, outbox.wants_results)

    async def flush(self) -> None:
        """Wait until all that was sent is stored. It raises a refusal that no receipt has."""
        if self._outbox and (backlog := self._outbox.backlog()):
            await asyncio.wrap_future(backlog)
        if self._outbox and self._outbox.error:
            raise self._outbox.error
        if self._outbox and (refusal := self._outbox.refusal):
            self._outbox.refusal = None
            raise refusal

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
                    await asyncio.wait_for(self.flush(), _INTERRUPTED_FLUSH_SECONDS)
            else:
                await self.flush()
        finally:
            if task := self._task:
                self._task = None
                task.cancel()
                await asyncio.wait([task])

    async def _look_up(self) -> None:
        path = stream_path(self.stream)
        try:
            description = await self._connection.request("GET", path)
            if self._resumes:
                mark = await self._connection.request("GET", f"{path}/producers/{self.name}")
                self._first = mark.next_frame
        except ServiceError as error:
            if error.code != "not_found":
                raise
            return
        self.description, self._incarnation = description, description.incarnation
        self._channels = description.config.channels or []

    def _prepare(self, X: Samples, times: ArrayLike | None) -> tuple[Outbox, list[Chunk]]:
        """Check and encode samples. This and `_add` may be called from any thread."""
        if objects := as_objects(X):
            return self._prepare_objects(objects, times)
        outbox, rows, seconds = self._checked_rows(X, times)
        data = encode_binary(rows, outbox.shape.dtype, seconds)
        return outbox, [Chunk(memoryview(data), len(rows), seconds is not None)] if data else []

    def _checked_rows(self, X: Any, times: ArrayLike | None) -> tuple[Outbox, Array, Array | None]:
        values = as_numbers(from_iq(X, self._dtype), self._channels)
        with self._starting:
            outbox = self._outbox or self._new_outbox(
                dim=values.shape[-1] if values.ndim else 1,
                dtype="complex" if values.dtype.kind == "c" else "real",
            )
            rows = outbox.shape.rows(values)
            seconds = times_of(X, times, len(rows))
            if self._outbox is None and self.description is None:
                self._channels = labels_of(X, outbox.shape.dim)  # Later samples must match these.
            return self._fix(outbox), rows, seconds

    def _prepare_objects(
        self, objects: Sequence[Mapping[str, Any]], times: ArrayLike | None
    ) -> tuple[Outbox, list[Chunk]]:
        if (seconds := times_of(None, times, len(objects))) is not None:
            objects = [{**item, TIME: time} for item, time in zip(objects, seconds, strict=True)]
        step = min(
            self._batch_size or _OBJECTS_PER_FRAME,
            self.description.max_frame_samples if self.description else _OBJECTS_PER_FRAME,
            _NAMED_VALUES_PER_FRAME // (len(flatten(dict(objects[0]))) + 1) + 1,
        )
        chunks = []
        with self._starting:
            outbox, channels = self._outbox, self._channels
            for start in range(0, len(objects), step):
                frame = Objects(text := to_text(objects[start : start + step]), first=start)
                if outbox is None:
                    channels = channels or frame.names
                    outbox = self._new_outbox(dim=len(channels), dtype="real", missing="impute")
                takes_new_names = outbox.shape.config.get("period") is not None
                names = frame.names if takes_new_names or not channels else channels
                outbox.shape.check_objects(frame, names)
                chunks.append(Chunk(text, len(frame)))
            assert outbox is not None
            self._channels = channels
            return self._fix(outbox), chunks

    def _new_outbox(self, **new: Any) -> Outbox:
        """`new` is the configuration of the stream that the first samples would create."""
        new["dictionary"] = {}
        if period := self._options["period"]:
            new |= {"period": period, "missing": "impute"}
        shape = StreamShape.of(self.description, new, self._dtype, self._batch_size)
        counts_vary = bool(shape.config.get("period") or any(self._options.values()))
        return Outbox(shape, self._first, self._results, self._buffer_bytes, counts_vary)

    def _fix(self, outbox: Outbox) -> Outbox:
        """Only samples that passed their checks may settle what the later ones must be like."""
        if self._task is None:
            raise RuntimeError("a producer works only inside its `with` block")
        self._outbox = outbox
        return outbox

    def _add(self, outbox: Outbox, chunks: list[Chunk]) -> Receipt:
        receipt = outbox.add(chunks)
        if not self._woken:  # One wake-up serves all that is added before the writer runs.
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
                    await self._deliver(self._outbox)
                except ServiceError as error:
                    if self._outbox.backlog() or not error.retryable:
                        await self._backoff.wait(error)
        except ServiceError as error:
            cause = error
        except Exception as error:  # Callers that wait for a reply must not wait for ever.
            cause = ServiceError("bad_response", f"the reply made no sense: {error!r}")
        finally:
            if self._outbox:
                self._outbox.fail(cause)

    async def _deliver(self, outbox: Outbox) -> None:
        """Use one connection, until a ServiceError ends it or the rows need another kind."""
        outbox.rewind()
        is_timed = bool((upcoming := outbox.upcoming()) and upcoming.is_timed)
        if self._incarnation is None and upcoming and not isinstance(upcoming.data, str):
            await self._create_with_labels(outbox.shape)
        query = {
            "producer": self.name,
            "first": outbox.first,
            "incarnation": self._incarnation,
            "dim": outbox.shape.dim,
            "dtype": outbox.shape.dtype,
            "reply": "full" if self._results else "count",
            "timed": is_timed or None,
            **self._options,
        }
        socket = await self._connection.websocket(stream_path(self.stream, "/ws"), query)
        reader = asyncio.create_task(self._read(socket, outbox))
        writer = asyncio.create_task(self._write(socket, outbox, is_timed, reader))
        try:
            await asyncio.wait([reader])
            if not reader.cancelled():
                reader.result()
        finally:
            reader.cancel()
            writer.cancel()
            await socket.close(abort=outbox.in_flight() is not None)

    async def _create_with_labels(self, shape: StreamShape) -> None:
        """Binary frames carry no names, without which a later frame's columns cannot be matched."""
        if all(label.isdigit() for label in self._channels):
            return
        kind = "complex" if row_type(shape.dtype).kind == "c" else "real"
        config = {"dim": shape.dim, "dtype": kind, "channels": self._channels}
        config |= {key: self._options[key] for key in ("period", "max_age")}
        try:
            await self._connection.request("PUT", stream_path(self.stream), config)
        except ServiceError as error:
            if error.retryable:
                raise
            if error.code == "conflict":  # Another has just created it. Or the labels are no names.
                found = await self._connection.request("GET", stream_path(self.stream))
                if is_misplaced(self._channels, found.config.channels or []):
                    message = "the stream was just created with these columns in another order"
                    raise ServiceError("conflict", message) from None

    async def _read(self, socket: Socket, outbox: Outbox) -> None:
        while True:
            reply = await socket.receive()
            self._incarnation = reply.get("incarnation", self._incarnation)
            outbox.receive(reply)
            self._backoff.succeed()

    async def _write(
        self, socket: Socket, outbox: Outbox, is_timed: bool, reader: asyncio.Task[None]
    ) -> None:
        """A connection's binary rows all have times or all lack them, so a change ends it."""
        with contextlib.suppress(ServiceError):  # The reader reports the lost connection.
            while True:
                for written, chunk in enumerate(iter(outbox.upcoming, None), 1):
                    if chunk.is_timed != is_timed and not isinstance(chunk.data, str):
                        if in_flight := outbox.in_flight():
                            await asyncio.wrap_future(in_flight)
                        reader.cancel()
                        return
                    await socket.send(outbox.next_frame())
                    if written % 64 == 0:
                        await asyncio.sleep(0)  # Let the reader take some replies.
                await self._more_work()
