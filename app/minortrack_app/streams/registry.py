"""The streams that this server has in hand: restored at the start, evicted when idle."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Any
from weakref import WeakValueDictionary

from minortrack_app import metrics
from minortrack_app.journal import Journal
from minortrack_app.pipeline.status import Status
from minortrack_app.settings import Settings
from minortrack_app.streams.memory import Memory
from minortrack_app.streams.resources import Resources
from minortrack_app.streams.storage import records
from minortrack_app.streams.stream import Stream
from minortrack_client import wire

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_AT_ONCE = 16
_SUMMARIES_PER_TICK = 25


class Registry:
    """All streams of a server. `registry[id]` is the one `Stream` with that id."""

    def __init__(self, journal: Journal, settings: Settings) -> None:
        self.memory = Memory(settings, self._evict_one)
        self._resources = Resources(settings, journal, self.memory)
        self._journal = journal
        self._settings = settings
        self._known: WeakValueDictionary[str, Stream] = WeakValueDictionary()
        self._streams: OrderedDict[str, Stream] = OrderedDict()
        """Those that are loaded or have work, the least recently used first."""
        metrics.MODEL_BYTES.set_function(lambda: self.memory.claimed)

    def __getitem__(self, stream_id: str) -> Stream:
        stream = self._known.get(stream_id)
        if stream is None:
            stream = self._known[stream_id] = Stream(stream_id, self._resources, self._keep)
        elif stream_id in self._streams:
            self._streams.move_to_end(stream_id)
        stream.last_used = time.monotonic()
        return stream

    def statuses(self) -> list[Status]:
        """Those of the streams in memory."""
        return [stream.replica.status() for stream in self._streams.values() if stream.replica]

    async def page(self, after: str, limit: int) -> dict[str, Any]:
        """List streams without loading any, or waiting for a busy one."""
        listings = await self._journal.page(after, limit + 1)
        statuses, now = [], self._resources.clock.now()
        for record, summary, sequence in listings[:limit]:
            replica = stream.replica if (stream := self._streams.get(record.id)) else None
            if replica and replica.record == record and replica.sequence >= sequence:
                statuses.append(replica.status())
            else:
                statuses.append(records.status(record, wire.loads(summary), now))
        return {"streams": statuses, "next": statuses[-1]["id"] if listings[limit:] else None}

    async def restore(self) -> int:
        """Load the stored streams, as far as memory allows. Returns how many."""
        records = await self._journal.to_restore()
        for start in range(0, len(records), _AT_ONCE):
            if not self.memory.has_room(self.memory.limit // 10):
                break
            streams = [self[record.id] for record in records[start : start + _AT_ONCE]]
            await _run_all(streams, Stream.load, "loaded")
        return len(self.statuses())

    async def tend(self) -> None:
        """Checkpoint, evict, and follow the journal for subscribers, until cancelled."""
        sharing: asyncio.Future[Any] = asyncio.gather()
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            idle_since = time.monotonic() - self._settings.idle_seconds
            for stream in list(self._streams.values()):
                if stream.is_busy:
                    continue
                if stream.subscribers:
                    stream.load().add_done_callback(_log_failure)
                elif stream.replica is None:
                    del self._streams[stream.id]
                elif stream.replica.state.fault:
                    continue  # it stays in view, in lists and metrics
                elif stream.last_used < idle_since:
                    stream.unload().add_done_callback(_log_failure)
                elif stream.replica.checkpoint_is_due:
                    stream.wake()
            if self._journal.is_shared and sharing.done():
                sharing = self._share_summaries()

    async def close(self) -> None:
        """Checkpoint every stream."""
        streams = list(self._streams.values())
        for start in range(0, len(streams), _AT_ONCE):
            await _run_all(streams[start : start + _AT_ONCE], Stream.unload, "saved")

    def _keep(self, stream: Stream) -> None:
        self._streams[stream.id] = stream

    def _share_summaries(self) -> asyncio.Future[Any]:
        """Those that have waited longest. If one fails, its next checkpoint brings it."""
        replicas = (stream.replica for stream in self._streams.values())
        changed = [replica for replica in replicas if replica and replica.unlisted_since]
        changed.sort(key=lambda replica: replica.unlisted_since or 0)
        saves = (replica.save_summary() for replica in changed[:_SUMMARIES_PER_TICK])
        return asyncio.gather(*saves, return_exceptions=True)

    async def _evict_one(self) -> bool:
        for stream in self._streams.values():
            if stream.replica is not None and not (stream.is_busy or stream.subscribers):
                await stream.unload()
                return True
        return False


async def _run_all(
    streams: list[Stream], job: Callable[[Stream], Awaitable[Any]], verb: str
) -> None:
    jobs = [job(stream) for stream in streams]
    for stream, outcome in zip(
        streams, await asyncio.gather(*jobs, return_exceptions=True), strict=True
    ):
        if isinstance(outcome, Exception):
            log.warning("Stream %s was not %s: %s", stream.id, verb, outcome)


def _log_failure(future: asyncio.Future[Any]) -> None:
    if not future.cancelled() and (error := future.exception()):
        log.debug("Background work failed: %r", error)
