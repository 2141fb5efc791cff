"""What the service adds to uvicorn's connections: deadlines, and a close that is heard."""

import asyncio
import time
from collections.abc import Collection
from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol


async def drop_stalled(connections: Collection[Any], seconds: float) -> None:
    """Hang up on each client that keeps the server waiting this long, until cancelled."""
    waits: dict[Any, tuple[object, float]] = {}
    while True:
        await asyncio.sleep(min(1, seconds / 4))
        now, earlier, waits = time.monotonic(), waits, {}
        for connection in list(connections):
            if (progress := _progress(connection)) is not None:
                before, since = earlier.get(connection, (None, now))
                waits[connection] = (progress, since if progress == before else now)
                if now - waits[connection][1] > seconds:
                    connection.transport.abort()


def _progress(connection: Any) -> object:
    """A value that changes as the client does what it owes, or None if it owes nothing.

    It may owe the reading of what was sent, the rest of a frame, or the head of a request.
    """
    if unsent := connection.transport.get_write_buffer_size():
        return unsent // 1024  # The server's own pings add a few bytes.
    if isinstance(connection, WebSocketsSansIOProtocol):
        partial = (len(connection.frames), len(connection.conn.reader.buffer))
        return partial if any(partial) and not connection.read_paused else None
    cycle = connection.cycle
    return (id(cycle),) if cycle is None or cycle.response_complete else None


class LingeringProtocol(WebSocketsSansIOProtocol):
    """Lets a client hear why its websocket is being closed.

    After a frame that is too large, the base closes with input unread. That resets the connection
    and can destroy the close code, so a client would reconnect and send the frame for ever.
    """

    def data_received(self, data: bytes) -> None:
        if self.conn.parser_exc is None:
            super().data_received(data)

    def handle_parser_exception(self) -> None:
        if self.conn.parser_exc is None or self.conn.close_sent is None or self.close_sent:
            super().handle_parser_exception()
            return
        self.close_sent = True
        self.queue.put_nowait({"type": "websocket.disconnect", "code": self.conn.close_sent.code})
        self.transport.write(b"".join(self.conn.data_to_send()))
        if self.transport.can_write_eof():
            self.transport.write_eof()
        self.close_timer = self.loop.call_later(self.close_timeout, self.transport.close)
