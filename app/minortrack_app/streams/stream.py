"""A stream's id, and the one task that does all of its work in turn."""

import asyncio
import contextlib
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from minortrack_app.journal import ConflictError, GoneError
from minortrack_app.streams.catalog import Catalog
from minortrack_app.streams.ingest.batch import Batch, Push, Reply, refusal
from minortrack_app.streams.ingest.sender import Frame, Sender
from minortrack_app.streams.state.producers import Producers
from minortrack_app.streams.storage.replica import Replica
from minortrack_app.streams.subscribers import Subscribers
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)

T = TypeVar("T")
Job = Callable[[], Awaitable[Any]]


class Stream:
    """There need be no such stream yet: creating it takes its turn too.

    Callers only wait for futures, so one that is cancelled cannot leave a change half made.
    """

    def __init__(self, stream_id: str, catalog: Catalog) -> None:
        self.id = stream_id
        self.replica: Replica | None = None
        self.subscribers = Subscribers()
        self.last_used = time.monotonic()
        self._catalog = catalog
        self._jobs: deque[tuple[Job, asyncio.Future[Any]]] = deque()
        self._pushes: deque[Push] = deque()
        self._worker: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._worker is not None

    def run(self, job: Callable[[], Awaitable[T]]) -> asyncio.Future[T]:
        """Do a job between two batches of frames."""
        future = asyncio.get_running_loop().create_future()
        self._jobs.append((job, future))
        self.wake()
        return future

    def push(self, sender: Sender, frames: Iterable[Frame]) -> asyncio.Future[list[Reply]]:
        """Ingest the first few frames, at least one, and reply to each of those."""
        future = asyncio.get_running_loop().create_future()
        self._pushes.append(Push(sender, frames, future))
        self.wake()
        return future

    def wake(self) -> None:
        if self._worker is None:
            self._worker = asyncio.create_task(self._work())

    # The methods below are for jobs.

    async def refresh(self) -> Replica | None:
        """The stream as its journal now has it, or None if there is none."""
        if self.replica is not None:
            try:
                await self.replica.catch_up()
            except GoneError:
                self.forget()
        if self.replica is None:
            self._adopt(await self._catalog.load(self.id))
        return self.replica

    async def existing(self) -> Replica:
        replica = await self.refresh()
        if replica is None:
            raise ServiceError("not_found", f"there is no stream {self.id}")
        return replica

    async def unload(self) -> None:
        if self.replica is not None:
            with contextlib.suppress(GoneError):
                await self.replica.checkpoint()
            self._adopt(None)

    def forget(self) -> None:
        """The stream has been deleted or replaced."""
        self._adopt(None)
        self.subscribers.dismiss()

    def _adopt(self, replica: Replica | None) -> None:
        if self.replica is not None:
            self._catalog.release(self.replica)
        self.replica = replica
        if replica is not None:
            config = replica.config
            replica.on_change = lambda change: self.subscribers.publish(change, config)

    async def _work(self) -> None:
        try:
            while True:
                for _ in range(len(self._jobs)):
                    await self._do(*self._jobs.popleft())
                if self._pushes:
                    await self._ingest()
                await self._checkpoint_if_due()
                if not (self._jobs or self._pushes):
                    return
        finally:
            self._worker = None

    async def _do(self, job: Job, future: asyncio.Future[Any]) -> None:
        try:
            result = await self._retrying(job)
        except Exception as error:
            if not future.cancelled():
                future.set_exception(error)
        else:
            if not future.cancelled():
                future.set_result(result)

    async def _retrying(self, job: Job) -> Any:
        """Another server may have got to the journal first."""
        while True:
            try:
                return await job()
            except (ConflictError, GoneError):
                with contextlib.suppress(GoneError):
                    await self.refresh()

    async def _ingest(self) -> None:
        try:
            await self._retrying(self._ingest_batch)
        except ServiceError as error:
            if error.code == "storage_full" and self.replica is not None:
                self.replica.schedule.hasten()  # it trims the journal
            self._refuse_all(error)
        except Exception:
            log.exception("Stream %s could not take frames", self.id)
            self._refuse_all(ServiceError("internal", "the server failed; its log says why"))

    def _refuse_all(self, error: ServiceError) -> None:
        while self._pushes:
            self._pushes.popleft().settle(error)

    async def _ingest_batch(self) -> None:
        batch = self._plan()
        if batch is None or batch.has_refusals:
            # An append would notice a stale replica, but a refusal needs no append.
            seen = self._position()
            await self.refresh()
            if self._position() != seen:
                batch = self._plan()
        if self.replica is None:
            await self._create_from_first_frame()
            return
        self.replica.check_health()
        assert batch is not None
        output = None
        if entry := batch.entry():
            output = (await self.replica.commit(entry)).output
        batch.answer(output)
        for _ in range(len(batch)):
            self._pushes.popleft()

    def _plan(self) -> Batch | None:
        if self.replica is None or self.replica.state.fault:
            return None
        return Batch(self.replica, self._pushes)

    def _position(self) -> tuple[Replica, int] | None:
        return None if self.replica is None else (self.replica, self.replica.sequence)

    async def _create_from_first_frame(self) -> None:
        sender, frames, _ = self._pushes[0]
        try:
            sender.admit(None, Producers(0))
        except ServiceError as error:
            self._pushes.popleft().settle(error)
            return
        try:
            config = self._catalog.default_config(sender, next(iter(frames), b""))
        except ServiceError as error:
            self._pushes.popleft().settle([refusal(sender.next_frame, error)])
            return
        await self._catalog.create(self.id, config)

    async def _checkpoint_if_due(self) -> None:
        if self.replica is not None and self.replica.checkpoint_is_due:
            try:
                await self.replica.checkpoint()
            except GoneError:
                self.forget()
            except Exception:
                log.exception("Stream %s could not be checkpointed", self.id)
