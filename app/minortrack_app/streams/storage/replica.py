"""One incarnation of a stream in memory, kept in step with its journal."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable
from typing import Any, Self, TypeVar

from minortrack_app import metrics
from minortrack_app.journal import GoneError, Listing, Stored, StreamRecord, TrimmedError
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.status import Description, Status
from minortrack_app.settings import MB
from minortrack_app.streams import limits
from minortrack_app.streams.clock import ArrivalClock
from minortrack_app.streams.resources import Resources
from minortrack_app.streams.state.stream_state import Change, StreamState
from minortrack_app.streams.storage import records, snapshot
from minortrack_app.streams.storage.checkpoints import CheckpointSchedule, restore
from minortrack_app.streams.storage.entry import Entry
from minortrack_client import wire
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)

T = TypeVar("T")

_INLINE_SECONDS = 3e-4  # Less work than this is not worth a trip to a thread.
_INLINE_LAW_SECONDS = 0.05  # A stream searches for its laws once, so that may take longer.
_SHORT_BATCH_SECONDS, _LONG_BATCH_SECONDS = 0.005, 0.03
_BRIEF_SECONDS = 2 * _LONG_BATCH_SECONDS  # Longer work does not reserve a core.


class Replica:
    """A stream's state in memory: its newest readable checkpoint, plus the entries after that.

    `is_current`, `look`, `query` and `save_summary` may be called at any time. The other
    coroutines are for the stream's own task, which may commit an entry during a `checkpoint`.
    All raise GoneError if the stream was deleted.

    Parameters
    ----------
    record : StreamRecord
    resources : Resources
    on_change : callable
        Told of each entry that is applied once the replica is open.
    """

    state: StreamState
    summary: tuple[int, dict[str, Any]]
    """The state's summary after the entry of that number. It may be read at any time."""

    def __init__(
        self,
        record: StreamRecord,
        resources: Resources,
        on_change: Callable[[Change, StreamConfig], None],
    ) -> None:
        settings = resources.settings
        try:
            self.config = records.load_config(record.config)
            self.budget = limits.budget_for(self.config, settings)
            limits.check_memory(self.budget.memory + self.budget.job_memory, settings)
        except (ValueError, LookupError, TypeError, ServiceError) as error:
            why = error if isinstance(error, ServiceError) else "its configuration is damaged"
            message = f"stream {record.id} cannot be loaded: {why}"
            raise ServiceError("quarantined", message) from None
        self.record = record
        self.sequence = 0
        self.clock = ArrivalClock(resources.clock.now)
        """Gives arrival times that are no earlier than any in this stream's journal."""
        self.unlisted_since: float | None = None
        """When this server first made a change that other servers' listings lack."""
        self.schedule = CheckpointSchedule(settings.checkpoint_mb * MB, self.budget.saved)
        self.resources = resources
        self._journal = resources.journal
        self._memory = resources.memory
        self._on_change = on_change
        self._lock = asyncio.Lock()  # It guards the state.
        self._last_good = 0
        self._own_last = 0
        self._last_asked = -math.inf
        self.is_saving = False
        """Whether it is writing out a checkpoint, and not still waiting for a query to end."""
        self.is_void = False
        """Whether its state holds an entry that could not be stored. It must then be replaced."""

    @property
    def _replay_bytes(self) -> float:
        return self.budget.warmup.memory + limits.frame_bytes(self.resources.settings)

    @property
    def is_busy(self) -> bool:
        return self._lock.locked()

    @property
    def batch_seconds(self) -> float:
        """The work that a batch may hold. It is less while queries or other streams would wait."""
        is_asked = time.monotonic() < self._last_asked + _LONG_BATCH_SECONDS
        is_wanted = is_asked or self.resources.cores.locked()
        return _SHORT_BATCH_SECONDS if is_wanted else _LONG_BATCH_SECONDS

    async def open(self) -> None:
        """Claim memory, and load the state. `close` gives the memory back."""
        await self.resources.wait_for_kernels(self.config)
        await self._memory.claim(self.budget.memory, self.budget.job_memory)
        try:
            await self._load_checkpoint()
            self._follow_config()
            await self.catch_up(is_news=False)
            await self._memory.claim(0)  # Its configuration may have grown since it was made.
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._memory.release(self.budget.memory, self.budget.job_memory)

    async def catch_up(self, is_news: bool = True) -> None:
        """Apply the entries that this replica has not seen."""
        while await self._journal.head(self.record) > self.sequence:
            try:
                entries = await self._journal.read(self.record, self.sequence)
            except TrimmedError:
                await self._load_checkpoint()
                self._follow_config()
                continue
            if not entries:
                return
            for change in await self._in_thread(self._replay_bytes, self._replay, entries, is_news):
                self._on_change(change, self.config)
            self._follow_config()

    async def commit(self, entry: Entry) -> Change:
        """Store an entry and apply it. After a ConflictError, catch up and decide again."""
        entry.events = self.state.alarms.unsaved
        change = await self._store_and_apply(entry)
        self.unlisted_since = self.unlisted_since or time.monotonic()
        self._follow_config()
        self.check_health()
        assert change is not None
        self._on_change(change, self.config)
        return change

    async def configure(self, config: StreamConfig) -> None:
        """Commit a configuration that `limits.accept` has passed, if there is memory for it."""
        budget = limits.budget_for(config, self.resources.settings)
        growth = max(0, budget.memory - self.budget.memory), budget.job_memory
        await self._memory.claim(*growth)
        try:
            await self.commit(Entry("configure", self.clock.now(), config=config.model_dump()))
        finally:
            self._memory.release(*growth)

    async def is_current(self) -> bool:
        """Whether the state includes every frame that any server has answered.

        An entry that this replica has stored but not yet applied has not been answered.
        """
        try:
            head = await self._journal.head(self.record)
        except GoneError:
            return False
        return head <= max(self.sequence, self._own_last) and not self.is_void

    async def look(self, glance: Callable[[Self], T]) -> T:
        """A quick look, which a quarantined stream also allows."""
        async with self._lock:
            self._admit_question()
            return glance(self)

    async def query(
        self, question: Callable[[Self], T], is_light: bool = False, memory: float = 0
    ) -> T:
        """Work on the models while nothing changes them.

        A light question is quick if the models are small. `memory` is what the question needs
        beyond that for a decomposition.
        """

        def ask() -> T:
            self._admit_question()
            self.check_health()
            return question(self)

        return await self._read_state(ask, self.budget.step.memory + memory, is_light)

    def check_health(self) -> None:
        if self.state.fault:
            remedy = "export what is left of it, then reset or delete it"
            message = f"stream {self.record.id} is quarantined: {self.state.fault}; {remedy}"
            raise ServiceError("quarantined", message)

    def status(self) -> Status:
        return records.status(self.record, self.summary[1], self.clock.now())

    def describe(self) -> Description:
        return {
            **self.status(),
            "created": self.record.created,
            "config": self.config.model_dump(),
            "max_frame_samples": self.budget.sure_samples,
        }

    @property
    def checkpoint_is_due(self) -> bool:
        return not self.state.fault and self.schedule.is_due()

    async def checkpoint(self) -> None:
        """Save the state if it has changed. A failure loses nothing, so it is only logged."""
        if not self.schedule.unsaved_bytes or self.state.fault:
            return

        def dump() -> tuple[Stored, bytes]:
            self._check_not_void()
            self.is_saving = True
            return Stored(self.sequence, snapshot.dump(self.state)), wire.dumps(self.summary[1])

        try:
            with self.schedule.saving():
                checkpoint, summary = await self._read_state(dump, self.budget.job_memory, True)
                with self._memory.holding(len(checkpoint.data)):
                    await self._journal.save_checkpoint(self.record, checkpoint, summary)
        except ServiceError as error:
            log.debug("Stream %s has no new checkpoint: %s", self.record.id, error)
        finally:
            self.is_saving = False

    async def save_summary(self) -> None:
        """Make the stream's listing true, unless it is already, or another server's is newer."""
        self.unlisted_since = None
        summary = Stored(self.summary[0], wire.dumps(self.summary[1]))
        listed = self._journal.listings.get(self.record.id, Listing(self.record, b"", 0))
        is_news = listed.sequence < summary.sequence or listed.summary != summary.data
        if is_news and listed.sequence <= summary.sequence:
            with contextlib.suppress(ServiceError):  # The journal will report it as abandoned.
                await self._journal.save_summary(self.record, summary)

    async def export(self) -> bytes:
        """A snapshot. A quarantined stream gives its last good state, and the rest as salvage."""
        if not self.state.fault:
            return await self._in_thread(self.budget.job_memory, snapshot.dump, self.state)
        good = Replica(self.record, self.resources, self._on_change)
        damaged = await good._load_checkpoint()
        salvage = {f"checkpoint/{sequence}": data for sequence, data in damaged}
        after = good.sequence
        while entries := await self._journal.read(self.record, after):
            usable = [entry for entry in entries if entry.sequence <= self._last_good]
            await good._in_thread(self._replay_bytes, good._replay, usable, False)
            salvage |= {f"entry/{sequence}": data for sequence, data in entries[len(usable) :]}
            after = entries[-1].sequence
        return await good._in_thread(self.budget.job_memory, snapshot.dump, good.state, salvage)

    def _admit_question(self) -> None:
        self._check_not_void()
        self._last_asked = time.monotonic()

    def _check_not_void(self) -> None:
        if self.is_void:
            message = f"stream {self.record.id} is being loaded again after a failed write"
            raise ServiceError("unavailable", message)

    def _follow_config(self) -> None:
        """The record has the configuration of the stream's creation, and the state today's."""
        if self.config is not self.state.config:
            self.close()
            self.config = self.state.config
            self.budget = limits.budget_for(self.config, self.resources.settings)
            self._memory.add(self.budget.memory, self.budget.job_memory)

    async def _load_checkpoint(self) -> list[Stored]:
        """Go to the newest checkpoint that can be read, and return those that cannot."""
        async with self._lock, self._memory.borrow(self.budget.job_memory):
            checkpoints = await self._journal.checkpoints(self.record)
            return await asyncio.to_thread(self._restore, checkpoints)

    def _restore(self, checkpoints: list[Stored]) -> list[Stored]:
        self.state, self.sequence, damaged = restore(
            self.record.id, checkpoints, self.config, self.resources.settings
        )
        self._last_good = self.sequence
        self.schedule.restart()
        self.summary = (self.sequence, self.state.summary())
        self.clock.advance(self.status()["updated"] or 0)
        return damaged

    async def _read_state(self, work: Callable[[], T], memory: float, is_light: bool) -> T:
        if is_light and self.budget.is_small:
            async with self._lock:
                return work()
        # A thread cannot be cancelled, so the lock must be held until it is done.
        return await asyncio.shield(self._in_thread(memory, work))

    async def _in_thread(self, memory: float, work: Callable[..., T], *arguments: Any) -> T:
        async with self._lock, self._memory.borrow(memory):
            return await asyncio.get_running_loop().run_in_executor(None, work, *arguments)

    def _replay(self, entries: list[Stored], is_news: bool) -> list[Change]:
        return [change for stored in entries if (change := self._apply(stored)) and is_news]

    def _apply(self, stored: Stored, entry: Entry | None = None) -> Change | None:
        return self._count(stored, *self._attempt(entry or stored.data))

    def _attempt(self, entry: Entry | bytes) -> tuple[Change | Exception, float]:
        """Change the state. Returns what came of that, and the seconds that it took."""
        started = time.thread_time()
        try:
            entry = Entry.unpack(entry) if isinstance(entry, bytes) else entry
            self.clock.advance(entry.time)
            return self.state.apply(entry), time.thread_time() - started
        except Exception as error:
            return error, 0

    def _count(self, stored: Stored, outcome: Change | Exception, seconds: float) -> Change | None:
        """Move past an entry that is both stored and applied."""
        self.sequence = stored.sequence
        if isinstance(outcome, Exception):
            fault = f"journal entry {stored.sequence} cannot be applied: {outcome}"
            log.error("Stream %s is quarantined: %s", self.record.id, fault, exc_info=outcome)
            self.state.fault = self.state.fault or fault
            self.summary = (self.sequence, self.summary[1] | {"fault": self.state.fault})
            return None
        self.summary = (self.sequence, self.state.summary())
        self.schedule.add(len(stored.data), seconds + self._journal.seconds_per_read)
        if not self.state.fault:
            self._last_good = stored.sequence
        return outcome

    async def _store(self, entry: Entry) -> Stored:
        data = entry.pack()
        with metrics.APPEND_SECONDS.time():
            self._own_last = await self._journal.append(self.record, self.sequence, data)
        return Stored(self._own_last, data)

    async def _store_and_apply(self, entry: Entry) -> Change | None:
        budget, rows = self.budget, entry.rows
        if rows is None:
            stored = await self._store(entry)
            return await self._in_thread(budget.job_memory, self._apply, stored, entry)
        seconds = budget.seconds_for(rows, entry.n_finished)
        is_warming_up = self.summary[1]["warmup"]["monitor_remaining"]
        if not budget.is_small or is_warming_up or seconds > _BRIEF_SECONDS:
            count = len(rows) + (entry.n_finished or 0)
            memory = budget.warmup.memory + count * budget.sample.memory
            return await self._in_thread(memory, self._apply, await self._store(entry), entry)
        if seconds > _INLINE_SECONDS and self._journal.is_dependable:
            return await self._apply_while_storing(entry)
        stored = await self._store(entry)
        async with self._lock:
            if seconds <= _INLINE_SECONDS and budget.law_seconds <= _INLINE_LAW_SECONDS:
                return self._apply(stored, entry)
            applying = await self._start_on_a_core(self._apply, stored, entry)
            return await applying

    async def _apply_while_storing(self, entry: Entry) -> Change | None:
        """The models and the disk work at once. The lock hides the result until it is stored."""
        async with self._lock:
            applying = await self._start_on_a_core(self._attempt, entry)
            try:
                stored = await self._store(entry)
            except BaseException:
                self.is_void = True
                raise
            finally:
                attempt = await applying
            return self._count(stored, *attempt)

    async def _start_on_a_core(self, work: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        await self.resources.cores.acquire()
        working = asyncio.get_running_loop().run_in_executor(None, work, *arguments)
        working.add_done_callback(lambda _: self.resources.cores.release())
        return working


async def first_state(
    config: StreamConfig, saved: bytes | None, resources: Resources
) -> tuple[bytes, bytes | None]:
    """A new stream's summary, and its first checkpoint if it comes from a snapshot."""
    settings, memory = resources.settings, resources.memory

    def make() -> tuple[bytes, bytes | None]:
        state = StreamState(config, settings) if saved is None else snapshot.load(saved, settings)
        return wire.dumps(state.summary()), None if saved is None else snapshot.dump(state)

    await resources.wait_for_kernels(config)
    budget = limits.budget_for(config, settings)
    await memory.claim(budget.memory, budget.job_memory)
    try:
        async with memory.borrow(budget.job_memory):
            return await asyncio.to_thread(make)
    finally:
        memory.release(budget.memory, budget.job_memory)
