"""Limits on request bodies: the size of each, and the memory that all take together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope

from minortrack_app.settings import MB, Settings
from minortrack_client.wire import ServiceError

_CONFIG_MB = 2
_SMALL_BYTES = 64 * 1024
_PATIENCE_SECONDS = 10


class Bodies:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._reserved = 0
        self._released = asyncio.Event()

    @asynccontextmanager
    async def admit(self, scope: Scope, receive: Receive) -> AsyncIterator[Receive]:
        """Wait until there is room for the body. Gives a `receive` that keeps to its limit."""
        megabytes, setting = self._limit(scope)
        message = f"the body is larger than {megabytes} MB, {setting}"
        room, headers = megabytes * MB, Headers(scope=scope)
        size = room if "transfer-encoding" in headers else int(headers.get("content-length", 0))
        if size > room:
            raise ServiceError("too_large", message)

        async def receive_within_limit() -> Message:
            nonlocal room
            part = await receive()
            room -= len(part.get("body", b""))
            if room < 0:
                raise HTTPException(413, message)  # the one kind that FastAPI's body reader passes
            return part

        size = min(size, self._settings.max_frame_mb * MB)  # one snapshot must not stop all frames
        if size > _SMALL_BYTES:
            await self._wait_for_room()
        self._reserved += size
        try:
            yield receive_within_limit
        finally:
            self._reserved -= size
            self._released.set()

    def _limit(self, scope: Scope) -> tuple[int, str]:
        if scope["method"] != "PUT":
            return self._settings.max_frame_mb, "the server's max_frame_mb"
        if scope["path"].split("/")[4:] == ["snapshot"]:
            return self._settings.max_snapshot_mb, "the server's max_snapshot_mb"
        return _CONFIG_MB, "the limit for a configuration"

    async def _wait_for_room(self) -> None:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while self._reserved >= self._settings.max_buffer_mb * MB:
                    self._released.clear()
                    await self._released.wait()
        except TimeoutError:
            message = "other requests' bodies fill the server's max_buffer_mb"
            raise ServiceError("overloaded", message) from None
