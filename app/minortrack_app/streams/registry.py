"""The streams that this server has in hand: restored at the start, evicted when idle."""

import asyncio
import contextlib
import logging
import time
from collections import OrderedDict
from typing import Any

from minortrack_app.journal import Journal
from minortrack_app.settings import MB, Settings
from minortrack_app.streams.catalog import Catalog
from minortrack_app.streams.state import with_rate
from minortrack_app.streams.stream import Stream
from minortrack_client import wire
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5


class Registry:
    def __init__(self, journal: Journal, settings: Settings) -> None:
        self.catalog = Catalog(journal, settings, self._evict_one)
        self._journal = journal
        self._settings = settings
        self._streams: OrderedDict[str, Stream] = OrderedDict()  # the least recently used first

    def __getitem__(self, stream_id: str) -> Stream:
        """Give it its work at once: an idle one may be dropped at the next await."""
        if stream_id not in self._streams:
            self._streams[stream_id] = Stream(stream_id, self.catalog)
        self._streams.move_to_end(stream_id)
        stream = self._streams[stream_id]
        stream.last_used = time.monotonic()
        return stream

    def statuses(self) -> list[dict[str, Any]]:
        """Those of the streams in memory."""
        return [stream.replica.status() for stream in self._streams.values() if stream.replica]

    async def page(self, after: str, limit: int) -> dict[str, Any]:
        """List streams without loading any, or waiting for a busy one."""
        listings = await self._journal.page(after, limit + 1)
        statuses = []
        for record, summary in listings[:limit]:
            stream = self._streams.get(record.id)
            if stream and stream.replica and stream.replica.record == record:
                statuses.append(stream.replica.status())
            else:
                statuses.append({"id": record.id, **with_rate(wire.loads(summary), time.time())})
        return {"streams": statuses, "next": statuses[-1]["id"] if listings[limit:] else None}

    async def restore(self) -> int:
        """Load the stored streams, as far as memory allows. Returns how many."""
        for record in await self._journal.to_restore():
            if self.catalog.memory_used >= self._settings.max_memory_mb * MB:
                break
            stream = self[record.id]
            try:
                await stream.run(stream.refresh)
            except Exception:
                log.exception("Stream %s could not be loaded", record.id)
        return len(self.statuses())

    async def tend(self) -> None:
        """Checkpoint, evict, and follow the journal for subscribers, until cancelled."""
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            idle_since = time.monotonic() - self._settings.idle_seconds
            for stream in list(self._streams.values()):
                if stream.is_busy:
                    continue
                if stream.subscribers:
                    stream.run(stream.refresh).add_done_callback(_log_failure)
                elif stream.replica is None:
                    del self._streams[stream.id]
                elif stream.replica.state.fault:
                    continue  # it stays in view, in lists and metrics
                elif stream.last_used < idle_since:
                    stream.run(stream.unload).add_done_callback(_log_failure)
                elif stream.replica.checkpoint_is_due:
                    stream.wake()

    async def close(self) -> None:
        """Checkpoint every stream."""
        for stream in list(self._streams.values()):
            with contextlib.suppress(ServiceError):
                await stream.run(stream.unload)

    async def _evict_one(self) -> bool:
        for stream in self._streams.values():
            if stream.replica is not None and not stream.is_busy:
                await stream.run(stream.unload)
                return True
        return False


def _log_failure(future: asyncio.Future[Any]) -> None:
    if not future.cancelled() and (error := future.exception()):
        log.debug("Background work failed: %r", error)
