"""Making streams and bringing them into memory, within the server's limits."""

import asyncio
import logging
import os
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from minortrack_app import metrics
from minortrack_app.journal import Journal, StreamRecord
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.estimators import resolve
from minortrack_app.settings import MB, Settings
from minortrack_app.streams import limits
from minortrack_app.streams.ingest.batch import decode_frame
from minortrack_app.streams.ingest.sender import Frame, Sender
from minortrack_app.streams.state.stream_state import StreamState
from minortrack_app.streams.storage import snapshot
from minortrack_app.streams.storage.replica import Replica
from minortrack_client import wire
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)


class Catalog:
    """`evict_one` frees the memory of an idle stream, and says whether there was one."""

    def __init__(
        self, journal: Journal, settings: Settings, evict_one: Callable[[], Awaitable[bool]]
    ) -> None:
        self.journal = journal
        self.settings = settings
        self.memory_used = 0
        self._evict_one = evict_one
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)  # more would only lengthen each turn
        self._creating = asyncio.Lock()
        metrics.MODEL_BYTES.set_function(lambda: self.memory_used)

    def accept(self, config: StreamConfig) -> StreamConfig:
        """The configuration with its defaults worked out, if it is valid and within limits."""
        limits.check_width(config.width, self.settings)
        config = resolve(config)
        limits.check_config(config, self.settings)
        return config

    def default_config(self, sender: Sender, frame: Frame) -> StreamConfig:
        """For the stream that this frame would create. Raises if it would refuse the frame."""
        dim = sender.decode(frame, sender.dim, sender.is_complex, "error").shape[1]
        limits.check_width(dim, self.settings)
        config = self.accept(
            StreamConfig(dim=dim, dtype="complex" if sender.is_complex else "real")
        )
        decode_frame(sender, frame, config, limits.budget_for(config, self.settings))
        return config

    async def create(
        self,
        stream_id: str,
        config: StreamConfig,
        saved: bytes | None = None,
        replace: bool = False,
    ) -> bool:
        """Store a new stream, blank or from a snapshot. False if the id was taken."""
        async with self._memory(limits.budget_for(config, self.settings).memory):
            summary, checkpoint = await asyncio.to_thread(self._first_state, config, saved)
        stored_config = wire.dumps(config.model_dump())
        record = StreamRecord(stream_id, secrets.token_hex(8), time.time(), stored_config)
        async with self._creating:
            limit = self.settings.max_streams
            if await self.journal.count() >= limit and not await self.journal.find(stream_id):
                message = f"the server has its max_streams of {limit}; delete one first"
                raise ServiceError("too_many_streams", message)
            if await self.journal.create(record, summary, checkpoint, replace=replace) != record:
                return False
        log.info("Stream %s %s", stream_id, "created" if saved is None else "imported")
        return True

    async def load(self, stream_id: str) -> Replica | None:
        """The caller must `release` it."""
        record = await self.journal.find(stream_id)
        if record is None:
            return None
        try:
            replica = Replica(record, self.journal, self.settings, self._cores)
        except (ValueError, LookupError, TypeError) as error:
            log.error("Stream %s has a damaged configuration: %s", stream_id, error)
            message = f"the configuration of stream {stream_id} is damaged; delete or replace it"
            raise ServiceError("quarantined", message) from None
        async with self._memory(replica.budget.memory):
            await replica.load()
        self.memory_used += replica.budget.memory
        return replica

    def release(self, replica: Replica) -> None:
        self.memory_used -= replica.budget.memory

    def _first_state(self, config: StreamConfig, saved: bytes | None) -> tuple[bytes, bytes | None]:
        if saved is None:
            return wire.dumps(StreamState(config, self.settings).summary()), None
        state = snapshot.load(saved, self.settings)
        return wire.dumps(state.summary()), snapshot.dump(state)

    @asynccontextmanager
    async def _memory(self, size: int) -> AsyncIterator[None]:
        # A stream that was made under a higher limit may still load, alone.
        while self.memory_used and self.memory_used + size > self.settings.max_memory_mb * MB:
            if not await self._evict_one():
                limit = f"max_memory_mb of {self.settings.max_memory_mb}"
                raise ServiceError("overloaded", f"busy streams fill the server's {limit}")
        self.memory_used += size
        try:
            yield
        finally:
            self.memory_used -= size
