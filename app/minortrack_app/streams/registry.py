"""The streams that this server has in hand: restored at the start, evicted when idle."""

import asyncio
import contextlib
import logging
import time
from collections import OrderedDict
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from minortrack_app import metrics
from minortrack_app.journal import Journal
from minortrack_app.pipeline.events import EventBrief
from minortrack_app.pipeline.status import Status, Summary, judge
from minortrack_app.settings import Settings
from minortrack_app.streams.memory import Memory
from minortrack_app.streams.resources import Resources
from minortrack_app.streams.storage import records
from minortrack_app.streams.storage.replica import Replica
from minortrack_app.streams.stream import Stream
from minortrack_client import wire
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_PATIENCE_SECONDS = 0.25
_FRESH_SECONDS = 1
_AT_ONCE = 16
_SUMMARIES_PER_TICK = 25


class _Judged(NamedTuple):
    """While its basis is the same, its summary is reused, and briefly its status too."""

    basis: object
    time: float
    status: Status
    summary: Summary


class Registry:
    """All streams of a server. `registry[id]` is the one `Stream` with that id."""

    def __init__(self, journal: Journal, settings: Settings) -> None:
        self.memory = Memory(settings, self._evict_one)
        self._resources = Resources(settings, journal, self.memory)
        self.compiling = self._resources.compiling
        self._journal = journal
        self._settings = settings
        self._known: WeakValueDictionary[str, Stream] = WeakValueDictionary()
        self._streams: OrderedDict[str, Stream] = OrderedDict()
        """Those that are loaded or have work, the least recently used first."""
        self._judged: dict[str, _Judged] = {}
        metrics.MODEL_BYTES.set_function(lambda: self.memory.claimed)

    def __getitem__(self, stream_id: str) -> Stream:
        stream = self._known.get(stream_id)
        if stream is None:
            stream = self._known[stream_id] = Stream(stream_id, self._resources, self._keep)
        elif stream_id in self._streams:
            self._streams.move_to_end(stream_id)
        stream.last_used = time.monotonic()
        return stream

    def loaded(self) -> dict[str, Replica]:
        return {name: stream.replica for name, stream in self._streams.items() if stream.replica}

    async def statuses(self) -> list[Status]:
        """Every stream's status, by id. This loads no stream, and waits for no busy one."""
        return [each.status for each in await self._judge_all()]

    async def unacknowledged(self) -> list[tuple[Status, list[EventBrief]]]:
        """The same, each with the first few of its events that are not acknowledged."""
        return [(each.status, each.summary["unacknowledged"]) for each in await self._judge_all()]

    async def _judge_all(self) -> list[_Judged]:
        listings, replicas = dict(self._journal.listings), self.loaded()
        obstacles = {name: each.obstacle for name, each in self._streams.items() if each.obstacle}
        now = self._resources.clock.now()

        def judged(stream_id: str) -> _Judged:
            (record, stored, sequence), replica = listings[stream_id], replicas.get(stream_id)
            if replica is None or replica.record != record or replica.sequence < sequence:
                replica = None
            basis = (replica.summary if replica else listings[stream_id], obstacles.get(stream_id))
            earlier = self._judged.get(stream_id)
            if earlier and earlier.basis == basis and now < earlier.time + _FRESH_SECONDS:
                return earlier
            if earlier and earlier.basis == basis:
                summary = earlier.summary
            elif replica:
                summary = records.load_summary(replica.summary[1])
            else:
                fault = {"fault": obstacles[stream_id]} if stream_id in obstacles else {}
                summary = records.load_summary(wire.loads(stored) | fault)
            own_now = replica.clock.now() if replica else now
            return _Judged(
                basis, now, judge(stream_id, record.incarnation, summary, own_now), summary
            )

        self._judged = await asyncio.to_thread(lambda: {n: judged(n) for n in sorted(listings)})
        return list(self._judged.values())

    async def refresh(self) -> None:
        """Take in other servers' changes now, and not at the next tick."""
        await self._journal.refresh_listings()

    async def restore(self) -> int:
        """Make the listings true after a kill, and load streams while there is room.

        Returns how many are in memory. With a shared journal that is none, since nobody knows
        which streams will come to this server.
        """
        if self._journal.is_shared:
            with contextlib.suppress(ServiceError):  # `tend` will try again.
                await self.refresh()
            return 0
        abandoned = await self._journal.abandoned()
        for start in range(0, len(abandoned), _AT_ONCE):
            await self._load(abandoned[start : start + _AT_ONCE])
        others = sorted(self._journal.listings.keys() - abandoned)
        for start in range(0, len(others), _AT_ONCE):
            if not self.memory.has_room(self.memory.limit // 10):
                break
            await self._load(others[start : start + _AT_ONCE])
        return len(self.loaded())

    async def tend(self) -> None:
        """Checkpoint, evict, and follow the journal for subscribers, until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            if self._journal.is_shared:
                tasks.create_task(self._share_listings())
            while True:
                await asyncio.sleep(_TICK_SECONDS)
                idle_since = time.monotonic() - self._settings.idle_seconds
                for stream in list(self._streams.values()):
                    if not stream.is_busy:
                        self._tend(stream, stream.last_used < idle_since)

    async def close(self) -> None:
        """Checkpoint every stream that is not held up by a long frame or query."""
        streams = list(self._streams.values())
        for start in range(0, len(streams), _AT_ONCE):
            await asyncio.gather(*map(_save, streams[start : start + _AT_ONCE]))

    def _keep(self, stream: Stream) -> None:
        self._streams[stream.id] = stream

    def _tend(self, stream: Stream, is_idle: bool) -> None:
        if stream.subscribers:
            stream.load().add_done_callback(_log_failure)
        elif stream.replica is None:
            if not stream.obstacle:
                del self._streams[stream.id]
        elif is_idle:
            stream.unload().add_done_callback(_log_failure)
        elif stream.replica.checkpoint_is_due:
            stream.wake()

    async def _load(self, ids: list[str]) -> None:
        """Load streams, and save their summaries. If they do not fit together, go one by one."""

        async def load(stream: Stream) -> None:
            if replica := await stream.load():
                await replica.save_summary()

        outcomes = await asyncio.gather(*(load(self[name]) for name in ids), return_exceptions=True)
        for name, error in zip(ids, outcomes, strict=True):
            if isinstance(error, ServiceError) and error.code == "overloaded" and len(ids) > 1:
                await self._load([name])
            elif error:
                log.warning("Stream %s was not loaded: %s", name, error)

    async def _share_listings(self) -> None:
        """Publish this server's summaries and a killed server's, and read those of the others."""
        while True:
            changed = [replica for replica in self.loaded().values() if replica.unlisted_since]
            changed.sort(key=lambda replica: replica.unlisted_since or 0)
            try:
                await self._journal.refresh_listings()
                await asyncio.gather(*map(Replica.save_summary, changed[:_SUMMARIES_PER_TICK]))
                await self._load(await self._journal.abandoned())
            except Exception as error:
                log.debug("The listings were not shared: %r", error)
            await asyncio.sleep(_TICK_SECONDS)

    async def _evict_one(self) -> bool:
        for stream in self._streams.values():
            if stream.replica is not None and not (stream.is_busy or stream.subscribers):
                await stream.unload()
                return True
        return False


async def _save(stream: Stream) -> None:
    saving = stream.unload()
    while not (await asyncio.wait([saving], timeout=_PATIENCE_SECONDS))[0]:
        replica = stream.replica
        if replica is None or (replica.is_busy and not replica.is_saving):
            log.warning("Stream %s is busy, so the next start will replay its journal", stream.id)
            return
    if error := saving.exception():
        log.warning("Stream %s was not saved: %s", stream.id, error)


def _log_failure(future: asyncio.Future[Any]) -> None:
    if not future.cancelled() and (error := future.exception()):
        log.debug("Background work failed: %r", error)
