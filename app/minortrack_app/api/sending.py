"""The sending side of a websocket, whose client may leave at any moment."""

import asyncio
import contextlib
from collections.abc import Callable

from fastapi import WebSocket, WebSocketDisconnect

from minortrack_app.streams.mailbox import Mailbox

_HEARTBEAT = '{"type":"heartbeat"}'


async def send_all(
    websocket: WebSocket,
    outbox: Mailbox,
    heartbeat: float | None,
    when_empty: Callable[[], None] | None = None,
) -> None:
    """Send until the mailbox is closed and empty, or the client is gone."""
    beating = asyncio.create_task(_beat(outbox, heartbeat))
    try:
        while await outbox.wait_for_message():
            await websocket.send({"type": "websocket.send", "text": outbox.take()})
            if when_empty and outbox.is_empty():
                when_empty()
    except (WebSocketDisconnect, RuntimeError):
        outbox.discard()
    finally:
        beating.cancel()


async def _beat(outbox: Mailbox, seconds: float | None) -> None:
    """Let a client tell a slow server from a dead one. Its pings would queue behind its frames."""
    while seconds:
        await asyncio.sleep(seconds)
        if outbox.is_empty():
            outbox.put(_HEARTBEAT)


async def close(websocket: WebSocket, code: int, reason: str = "") -> None:
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # the client closed first
        await websocket.close(code, reason)
