"""One incarnation of a stream in memory, kept in step with its journal."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any, Self, TypeVar

from minortrack_app import metrics
from minortrack_app.journal import GoneError, Journal, Stored, StreamRecord, TrimmedError
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.cost import model_bytes
from minortrack_app.settings import MB, Settings
from minortrack_app.streams.limits import budget_for
from minortrack_app.streams.state.stream_state import Change, StreamState, with_rate
from minortrack_app.streams.storage import snapshot
from minortrack_app.streams.storage.checkpoints import CheckpointSchedule, restore
from minortrack_app.streams.storage.entry import Entry
from minortrack_client import wire
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)

T = TypeVar("T")

_INLINE_SECONDS = 3e-4  # less work than this is not worth a trip to a thread
_BRIEF_SECONDS = 0.03  # longer work shares the cores by time slices, rather than hold one


class Replica:
    """Await its methods one at a time, except `is_current`, `look`, `query`, `share_summary`.

    They raise GoneError if the stream was deleted.
    """

    state: StreamState

    def __init__(
        self, record: StreamRecord, journal: Journal, settings: Settings, cores: asyncio.Semaphore
    ) -> None:
        self.record = record
        self.config = StreamConfig.model_validate_json(record.config)
        self.budget = budget_for(self.config, settings)
        self.on_change: Callable[[Change], None] = lambda change: None
        self.sequence = 0
        self.unlisted_since: float | None = None
        """When this server first made a change that other servers' listings lack."""
        self._journal = journal
        self._settings = settings
        self._cores = cores
        self._lock = asyncio.Lock()  # over the state, but not while waiting for the journal
        self._last_good = 0
        self._own_last = 0
        self.schedule = CheckpointSchedule(settings.checkpoint_mb * MB, model_bytes(self.config))

    async def load(self) -> None:
        await self._load_checkpoint()
        await self.catch_up()

    async def catch_up(self) -> None:
        """Apply the entries that this replica has not seen."""
        while await self._journal.head(self.record) > self.sequence:
            try:
                entries = await self._journal.read(self.record, self.sequence)
            except TrimmedError:
                await self._load_checkpoint()
                continue
            if not entries:
                return
            for change in await self._in_thread(self._replay, entries):
                self.on_change(change)

    async def commit(self, entry: Entry) -> Change:
        """Store an entry, then apply it. After a ConflictError, catch up and decide again."""
        entry.events = list(self.state.alarms.ended)
        data = entry.pack()
        with metrics.APPEND_SECONDS.time():
            stored = Stored(await self._journal.append(self.record, self.sequence, data), data)
        self._own_last = stored.sequence
        change = await self._apply_new(stored, entry)
        self.unlisted_since = self.unlisted_since or time.monotonic()
        self.check_health()
        assert change is not None
        self.on_change(change)
        return change

    async def is_current(self) -> bool:
        """Whether it has all that was answered. Its own entry is not, until it is applied."""
        try:
            return await self._journal.head(self.record) <= max(self.sequence, self._own_last)
        except GoneError:
            return False

    async def look(self, glance: Callable[[Self], T]) -> T:
        """A quick look, which a quarantined stream also allows."""
        async with self._lock:
            return glance(self)

    async def query(self, question: Callable[[Self], T], is_light: bool = False) -> T:
        """Work on the models while nothing changes them. `is_light`: quick, if they are small."""

        def ask() -> T:
            self.check_health()
            return question(self)

        if is_light and self.budget.is_small:
            async with self._lock:
                return ask()
        return await asyncio.shield(self._in_thread(ask))  # the lock must outlast the thread

    def check_health(self) -> None:
        if self.state.fault:
            remedy = "export what is left of it, then reset or delete it"
            message = f"stream {self.record.id} is quarantined: {self.state.fault}; {remedy}"
            raise ServiceError("quarantined", message)

    def status(self) -> dict[str, Any]:
        return {"id": self.record.id, **with_rate(self.state.summary(), time.time())}

    def describe(self) -> dict[str, Any]:
        return self.status() | {
            "incarnation": self.record.incarnation,
            "created": self.record.created,
            "config": self.config.model_dump(),
            "max_frame_samples": self.budget.frame_samples,
        }

    @property
    def checkpoint_is_due(self) -> bool:
        return not self.state.fault and self.schedule.is_due()

    async def checkpoint(self) -> None:
        """Save the state if it has changed. A failure loses nothing, so it is only logged."""
        if not self.schedule.unsaved_bytes or self.state.fault:
            return
        self.schedule.postpone()
        checkpoint = Stored(self.sequence, await self._in_thread(snapshot.dump, self.state))
        summary = wire.dumps(self.state.summary())
        try:
            await self._journal.save_checkpoint(self.record, checkpoint, summary)
        except ServiceError as error:
            log.debug("Stream %s has no new checkpoint: %s", self.record.id, error)
        else:
            self.schedule.restart()

    async def share_summary(self) -> None:
        async with self._lock:
            self.unlisted_since = None
            summary = Stored(self.sequence, wire.dumps(self.state.summary()))
        await self._journal.save_summary(self.record, summary)

    async def export(self) -> bytes:
        """A snapshot. A quarantined stream gives its last good state, and the rest as salvage."""
        if not self.state.fault:
            return await self._in_thread(snapshot.dump, self.state)
        good = Replica(self.record, self._journal, self._settings, self._cores)
        damaged = await good._load_checkpoint()
        salvage = {f"checkpoint/{sequence}": data for sequence, data in damaged}
        after = good.sequence
        while entries := await self._journal.read(self.record, after):
            usable = [entry for entry in entries if entry.sequence <= self._last_good]
            await asyncio.to_thread(good._replay, usable)
            salvage |= {f"entry/{sequence}": data for sequence, data in entries[len(usable) :]}
            after = entries[-1].sequence
        return await asyncio.to_thread(snapshot.dump, good.state, salvage)

    async def _load_checkpoint(self) -> list[Stored]:
        """Go to the newest checkpoint that can be read, and return those that cannot."""
        return await self._in_thread(self._restore, await self._journal.checkpoints(self.record))

    def _restore(self, checkpoints: list[Stored]) -> list[Stored]:
        self.state, self.sequence, damaged = restore(
            self.record.id, checkpoints, self.config, self._settings
        )
        self._last_good = self.sequence
        self.schedule.restart()
        return damaged

    async def _in_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        async with self._lock:
            return await asyncio.get_running_loop().run_in_executor(None, work, *arguments)

    def _replay(self, entries: list[Stored]) -> list[Change]:
        return [change for stored in entries if (change := self._apply(stored))]

    def _apply(self, stored: Stored, entry: Entry | None = None) -> Change | None:
        self.sequence = stored.sequence
        try:
            entry = entry or Entry.unpack(stored.data)
            change = self.state.apply(entry)
        except Exception as error:
            fault = f"journal entry {stored.sequence} cannot be applied: {error}"
            log.exception("Stream %s is quarantined: %s", self.record.id, fault)
            self.state.fault = self.state.fault or fault
            return None
        seconds = self._seconds_for(entry) + self._journal.seconds_per_read
        self.schedule.add(len(stored.data), seconds)
        if not self.state.fault:
            self._last_good = stored.sequence
        return change

    async def _apply_new(self, stored: Stored, entry: Entry) -> Change | None:
        seconds = self._seconds_for(entry)
        if not self.budget.is_small or entry.kind != "samples" or seconds > _BRIEF_SECONDS:
            return await self._in_thread(self._apply, stored, entry)
        if seconds > _INLINE_SECONDS:
            async with self._cores:
                return await self._in_thread(self._apply, stored, entry)
        async with self._lock:
            return self._apply(stored, entry)

    def _seconds_for(self, entry: Entry) -> float:
        return 0 if entry.rows is None else len(entry.rows) * self.budget.seconds_per_sample
