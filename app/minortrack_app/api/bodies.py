"""Request bodies: the size of each, the wait for it, and the memory that all take together."""

import asyncio
import io
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from minortrack_app.settings import MB, Settings
from minortrack_app.streams.memory import Memory
from minortrack_client.wire import ServiceError

_JSON_MB = 2
_SMALL_BYTES = 64 * 1024
_PATIENCE_SECONDS = 10


class Uploads:
    """Counts bodies as they arrive, so that a silent client takes no room from the others."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._large: dict[Upload, int] = {}
        self._total = 0
        self._released = asyncio.Event()

    @contextmanager
    def open(self, scope: Scope, receive: Receive) -> Iterator["Upload"]:
        upload = Upload(self, scope, receive)
        try:
            yield upload
        finally:
            self._total -= self._large.pop(upload, 0)
            self._released.set()

    async def count(self, upload: "Upload") -> None:
        """Wait until there is room for more of it. The oldest never waits, so one can finish."""
        if upload.size <= _SMALL_BYTES:
            return
        self._total += upload.size - self._large.get(upload, 0)
        self._large[upload] = upload.size
        room = self.settings.max_buffer_mb * MB
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while self._total > room and next(iter(self._large)) is not upload:
                    self._released.clear()
                    await self._released.wait()
        except TimeoutError:
            message = "other requests' bodies fill the server's max_buffer_mb"
            raise ServiceError("overloaded", message) from None


class Upload:
    """One request's body. A route may read a `frame` or a `snapshot`; any other body is small."""

    def __init__(self, uploads: Uploads, scope: Scope, receive: Receive) -> None:
        self.size = 0
        self._uploads = uploads
        self._settings = uploads.settings
        self._scope = scope
        self._receive = receive

    async def receive(self) -> Message:
        message = await self._next(_JSON_MB, "the limit for a configuration or a question")
        await self._uploads.count(self)
        return message

    async def frame(self) -> bytes:
        parts = []
        async for part in self._parts(self._settings.max_frame_mb, "the server's max_frame_mb"):
            parts.append(part)
            await self._uploads.count(self)
        return b"".join(parts)

    @asynccontextmanager
    async def snapshot(self, memory: Memory) -> AsyncIterator[bytes]:
        """It is as large as a stream, so it takes the streams' memory."""
        name = "max_snapshot_mb" if self._settings.max_snapshot_mb else "max_memory_mb"
        body = io.BytesIO()
        try:
            async for part in self._parts(getattr(self._settings, name), f"the server's {name}"):
                await memory.claim(len(part))
                body.write(part)
            yield body.getvalue()
        finally:
            memory.release(body.tell())

    async def _parts(self, megabytes: int, limit: str) -> AsyncIterator[bytes]:
        while True:
            message = await self._next(megabytes, limit)
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            yield message.get("body", b"")
            if not message.get("more_body"):
                return

    async def _next(self, megabytes: int, limit: str) -> Message:
        seconds = self._settings.client_timeout_seconds
        if int(Headers(scope=self._scope).get("content-length", 0)) <= megabytes * MB:
            try:
                async with asyncio.timeout(seconds):
                    message = await self._receive()
            except TimeoutError:
                problem = f"no more of the body came for {seconds:g} seconds"
                raise ServiceError("timeout", problem) from None
            self.size += len(message.get("body", b""))
            if self.size <= megabytes * MB:
                return message
        raise ServiceError("too_large", f"the body is larger than {megabytes} MB, {limit}")
