"""A stream: all that can be asked of it, and the one task that makes its changes in turn."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from minortrack_app.journal import ConflictError, GoneError, StreamRecord
from minortrack_app.pipeline import reconfiguring
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.streams import limits
from minortrack_app.streams.ingest.batch import FrameBatch, default_config
from minortrack_app.streams.ingest.sender import Reply, Sender, refusal
from minortrack_app.streams.resources import Resources
from minortrack_app.streams.state.producers import Producers
from minortrack_app.streams.storage import records, snapshot, upgrade
from minortrack_app.streams.storage.entry import Entry
from minortrack_app.streams.storage.replica import Replica, first_state
from minortrack_app.streams.subscribers import Subscriber, Subscribers
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)

T = TypeVar("T")
Job = Callable[[], Awaitable[Any]]


class Stream:
    """The stream with one id. It need not exist yet, or be in memory.

    Changes are jobs for the stream's own task. Callers only wait for the results, so a caller
    that is cancelled cannot leave a change half made.

    Parameters
    ----------
    stream_id : str
    resources : Resources
    on_work : callable
        Told of this stream whenever its task starts.

    Attributes
    ----------
    replica : Replica or None
        The stream's state, while it is in memory.
    obstacle : str or None
        Why the stream exists and yet cannot be loaded.
    """

    def __init__(
        self, stream_id: str, resources: Resources, on_work: Callable[["Stream"], None]
    ) -> None:
        self.id = stream_id
        self.replica: Replica | None = None
        self.obstacle: str | None = None
        self.subscribers = Subscribers()
        self.last_used = time.monotonic()
        self._resources = resources
        self._on_work = on_work
        self._jobs: deque[tuple[Job, asyncio.Future[Any]]] = deque()
        self._senders: deque[Sender] = deque()
        self._worker: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._worker is not None or (self.replica is not None and self.replica.is_busy)

    def push(self, sender: Sender) -> asyncio.Future[list[Reply]]:
        """Take at least one frame from the sender's inbox, and reply to each that was taken."""
        self._senders.append(sender)
        self.wake()
        return sender.expect_replies()

    async def current(self) -> Replica:
        """The stream, to read. If it is up to date, this does not wait for the stream's task."""
        replica = self.replica
        if replica is not None and await replica.is_current():
            return replica
        return await self._in_turn(self._existing)

    async def look(self, glance: Callable[[Replica], T]) -> T:
        return await (await self.current()).look(glance)

    async def create(self, config: StreamConfig) -> tuple[Replica, bool]:
        """Also returns whether the stream is new."""
        given, config = config.model_dump(), limits.accept(config, self._resources.settings)

        async def job() -> tuple[Replica, bool]:
            is_new = not await self._refresh() and await self._store_new(config)
            replica = self.replica or await self._existing()
            asked = config.model_dump()
            differences = reconfiguring.differences(replica.config.model_dump(), asked)
            # A sensor that creates its stream at each start must outlast an operator's changes.
            first = records.load_config(replica.record.config).model_dump()
            if differences and first not in (asked, upgrade.former_defaults(given, asked)):
                message = f"stream {self.id} exists with another {', '.join(differences)}"
                raise ServiceError("conflict", message)
            return replica, is_new

        return await self._in_turn(job)

    async def change(self, plan: Callable[[Replica], Entry]) -> Replica:
        """Store and apply the entry that `plan` makes. It may refuse with a ServiceError."""

        async def job() -> Replica:
            replica = await self._existing()
            await replica.commit(plan(replica))
            return replica

        return await self._in_turn(job)

    async def configure(self, patch: dict[str, Any]) -> Replica:
        """Change the settings that need no relearning."""

        async def job() -> Replica:
            replica = await self._existing()
            replica.check_health()
            config = reconfiguring.patched(replica.config, patch)
            if config.model_dump() != replica.config.model_dump():
                await replica.configure(limits.accept(config, self._resources.settings))
                log.info("Stream %s configured", self.id)
            return replica

        return await self._in_turn(job)

    async def reset(self) -> Replica:
        def plan(replica: Replica) -> Entry:
            replica.schedule.hasten()
            return Entry("reset", replica.clock.now())

        replica = await self.change(plan)
        log.info("Stream %s reset", self.id)
        return replica

    async def rebaseline(self) -> Replica:
        def plan(replica: Replica) -> Entry:
            replica.check_health()
            replica.state.pipeline.require("monitor")
            return Entry("rebaseline", replica.clock.now())

        return await self.change(plan)

    async def delete(self) -> None:
        async def job() -> None:
            existed = await self._resources.journal.delete(self.id)
            self._forget()
            if not existed:
                raise self._not_found()
            log.info("Stream %s deleted", self.id)

        await self._in_turn(job)

    async def export(self) -> bytes:
        async def job() -> bytes:
            return await (await self._existing()).export()

        return await self._in_turn(job)

    async def restore(self, saved: bytes, replace: bool) -> Replica:
        """Create the stream from a snapshot."""
        config = await asyncio.to_thread(snapshot.read_config, saved)
        config = limits.accept(config, self._resources.settings)

        async def job() -> Replica:
            if replace:
                await self._unload()  # The old and the new may not fit in memory together.
            if not await self._store_new(config, saved, replace):
                message = f"stream {self.id} exists; add ?replace=true to overwrite it"
                raise ServiceError("conflict", message)
            self._forget()
            return await self._existing()

        return await self._in_turn(job)

    async def subscribe(self, subscriber: Subscriber) -> None:
        async def job() -> None:
            await self._existing()
            self.subscribers.add(subscriber)

        await self._in_turn(job)

    def load(self) -> asyncio.Future[Replica | None]:
        """Bring the stream into memory, and up to date with its journal."""
        return self._in_turn(self._refresh)

    def unload(self) -> asyncio.Future[None]:
        """Save the stream, and free its memory."""
        return self._in_turn(self._unload)

    def wake(self) -> None:
        """Start the stream's task, which also makes a checkpoint if one is due."""
        if self._worker is None:
            self._worker = asyncio.create_task(self._work())
            self._on_work(self)

    # The stream's task

    def _in_turn(self, job: Callable[[], Awaitable[T]]) -> asyncio.Future[T]:
        future = asyncio.get_running_loop().create_future()
        self._jobs.append((job, future))
        self.wake()
        return future

    async def _work(self) -> None:
        try:
            while True:
                for _ in range(len(self._jobs)):
                    await self._do(*self._jobs.popleft())
                if self._senders:
                    await self._ingest()
                if self.replica is not None and self.replica.checkpoint_is_due:
                    await self._checkpoint_and_go_on(self.replica)
                if not (self._jobs or self._senders):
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
        """Run a job again whenever another server wrote to the journal first."""
        while True:
            try:
                return await job()
            except (ConflictError, GoneError):
                with contextlib.suppress(GoneError):
                    await self._refresh()

    async def _checkpoint_and_go_on(self, replica: Replica) -> None:
        """The models learn the next batch, if there is one, while the checkpoint is written."""
        saving = asyncio.create_task(replica.checkpoint())
        await asyncio.sleep(0)  # It takes the state's lock, and the senders come back.
        if self._senders and self._resources.journal.is_dependable:
            await self._ingest()
        try:
            await saving
        except GoneError:
            if self.replica is replica:
                self._forget()
        except Exception:
            log.exception("Stream %s could not be checkpointed", self.id)

    # Frames

    async def _ingest(self) -> None:
        try:
            await self._retrying(self._ingest_batch)
        except ServiceError as error:
            if error.code == "storage_full" and self.replica is not None:
                self.replica.schedule.hasten()  # A checkpoint trims the journal.
            self._refuse_all(error)
        except Exception:
            log.exception("Stream %s could not take frames", self.id)
            self._refuse_all(ServiceError("internal", "the server failed; its log says why"))

    def _refuse_all(self, error: ServiceError) -> None:
        while self._senders:
            self._senders.popleft().settle(error)

    async def _ingest_batch(self) -> None:
        batch = await self._plan()
        if batch is None or batch.has_refusals:
            # An append would reveal that the replica is stale, but a refusal needs no append.
            seen = self._position()
            await self._refresh()
            if self._position() != seen:
                batch = await self._plan()
        if self.replica is None:
            await self._create_from_first_frame()
            return
        self.replica.check_health()
        assert batch is not None
        try:
            await batch.commit()
        finally:
            await self._replace_if_void()
        for _ in range(len(batch)):
            self._senders.popleft()

    async def _plan(self) -> FrameBatch | None:
        if self.replica is None or self.replica.state.fault:
            return None
        return await FrameBatch.plan(self.replica, self._senders)

    def _position(self) -> tuple[Replica, int] | None:
        return None if self.replica is None else (self.replica, self.replica.sequence)

    async def _create_from_first_frame(self) -> None:
        sender = self._senders[0]
        try:
            sender.admit(None, Producers(0))
        except ServiceError as error:
            self._senders.popleft().settle(error)
            return
        try:
            config = await default_config(sender, self._resources)
        except ServiceError as error:
            self._senders.popleft().settle([refusal(sender.next_frame, error)])
            return
        await self._store_new(config)

    # Between the journal and memory

    async def _store_new(
        self, config: StreamConfig, saved: bytes | None = None, replace: bool = False
    ) -> bool:
        """Store a new stream, blank or from a snapshot. False if the id was taken."""
        resources, journal = self._resources, self._resources.journal
        summary, checkpoint = await first_state(config, saved, resources)
        stored_config = records.dump_config(config)
        record = StreamRecord(self.id, secrets.token_hex(8), resources.clock.now(), stored_config)
        with resources.memory.holding(len(checkpoint or b"")):
            async with resources.creating:
                limit = resources.settings.max_streams
                if await journal.count() >= limit and not await journal.find(self.id):
                    message = f"the server has its max_streams of {limit}; delete one first"
                    raise ServiceError("too_many_streams", message)
                if await journal.create(record, summary, checkpoint, replace=replace) != record:
                    return False
        log.info("Stream %s %s", self.id, "created" if saved is None else "imported")
        return True

    async def _refresh(self) -> Replica | None:
        """The stream as its journal now has it, or None if there is none."""
        if self.replica is not None:
            try:
                await self.replica.catch_up()
            except GoneError:
                self._forget()
        if self.replica is None and (record := await self._resources.journal.find(self.id)):
            try:
                replica = Replica(record, self._resources, self.subscribers.publish)
            except ServiceError as error:
                self.obstacle = error.message
                raise
            await replica.open()
            self.replica, self.obstacle = replica, None
        return self.replica

    async def _replace_if_void(self) -> None:
        if self.replica is not None and self.replica.is_void:
            try:
                await self.replica.save_summary()  # The list shows this in the meantime.
            finally:
                self._release()
            await self._refresh()

    async def _existing(self) -> Replica:
        replica = await self._refresh()
        if replica is None:
            raise self._not_found()
        return replica

    async def _unload(self) -> None:
        if self.replica is not None:
            with contextlib.suppress(GoneError):
                await self.replica.checkpoint()
                await self.replica.save_summary()
            self._release()

    def _forget(self) -> None:
        """The stream has been deleted or replaced."""
        self._release()
        self.obstacle = None
        self.subscribers.dismiss()

    def _release(self) -> None:
        if self.replica is not None:
            self.replica.close()
        self.replica = None

    def _not_found(self) -> ServiceError:
        return ServiceError("not_found", f"there is no stream {self.id}")
