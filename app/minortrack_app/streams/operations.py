"""What can be asked of a stream, other than to take frames. Changes wait for their turn."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.streams.registry import Registry
from minortrack_app.streams.storage import snapshot
from minortrack_app.streams.storage.entry import Entry
from minortrack_app.streams.storage.replica import Replica
from minortrack_app.streams.stream import Stream
from minortrack_app.streams.subscribers import Subscriber, Subscribers
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)

T = TypeVar("T")
Description = dict[str, Any]


class Operations:
    def __init__(self, registry: Registry, stream_id: str) -> None:
        self._registry = registry
        self._catalog = registry.catalog
        self._id = stream_id

    async def create(self, config: StreamConfig) -> tuple[Description, bool]:
        """Also returns whether the stream is new."""
        config = self._catalog.accept(config)

        async def job(stream: Stream) -> tuple[Description, bool]:
            is_new = not await stream.refresh() and await self._catalog.create(self._id, config)
            replica = stream.replica or await stream.existing()
            if differences := _differences(replica.config.model_dump(), config.model_dump()):
                message = f"stream {self._id} exists with another {', '.join(differences)}"
                raise ServiceError("conflict", message)
            return replica.describe(), is_new

        return await self._in_turn(job)

    async def current(self) -> Replica:
        """The stream, to read. If it is up to date, this waits for no write in progress."""
        replica = self._registry[self._id].replica
        if replica is not None and await replica.is_current():
            return replica
        return await self._in_turn(Stream.existing)

    async def look(self, glance: Callable[[Replica], T]) -> T:
        return await (await self.current()).look(glance)

    async def reset(self) -> Description:
        async def job(stream: Stream) -> Description:
            replica = await stream.existing()
            await replica.commit(Entry("reset", time.time()))
            replica.schedule.hasten()
            log.info("Stream %s reset", self._id)
            return replica.describe()

        return await self._in_turn(job)

    async def rebaseline(self) -> Description:
        async def job(stream: Stream) -> Description:
            replica = await stream.existing()
            replica.check_health()
            replica.state.pipeline.require("monitor")
            await replica.commit(Entry("rebaseline", time.time()))
            return replica.describe()

        return await self._in_turn(job)

    async def delete(self) -> None:
        async def job(stream: Stream) -> None:
            existed = await self._catalog.journal.delete(self._id)
            stream.forget()
            if not existed:
                raise ServiceError("not_found", f"there is no stream {self._id}")
            log.info("Stream %s deleted", self._id)

        await self._in_turn(job)

    async def export(self) -> bytes:
        async def job(stream: Stream) -> bytes:
            return await (await stream.existing()).export()

        return await self._in_turn(job)

    async def restore(self, saved: bytes, replace: bool) -> Description:
        config = self._catalog.accept(await asyncio.to_thread(snapshot.read_config, saved))

        async def job(stream: Stream) -> Description:
            if not await self._catalog.create(self._id, config, saved, replace):
                message = f"stream {self._id} exists; add ?replace=true to overwrite it"
                raise ServiceError("conflict", message)
            return (await stream.existing()).describe()

        return await self._in_turn(job)

    async def subscribe(self, subscriber: Subscriber) -> Subscribers:
        """Returns the set to leave."""

        async def job(stream: Stream) -> Subscribers:
            await stream.existing()
            stream.subscribers.add(subscriber)
            return stream.subscribers

        return await self._in_turn(job)

    def _in_turn(self, job: Callable[[Stream], Awaitable[T]]) -> Awaitable[T]:
        stream = self._registry[self._id]
        return stream.run(lambda: job(stream))


def _differences(stored: dict[str, Any], asked: dict[str, Any]) -> list[str]:
    names = []
    for key, value in asked.items():
        if isinstance(value, dict) and isinstance(stored.get(key), dict):
            names += [f"{key}.{name}" for name in _differences(stored[key], value)]
        elif value != stored.get(key):
            names.append(key)
    return names
