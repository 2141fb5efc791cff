"""The sending side of a websocket, whose client may leave at any moment."""

import contextlib
from collections.abc import Callable

from fastapi import WebSocket, WebSocketDisconnect

from minortrack_app.streams.mailbox import Mailbox


async def send_all(
    websocket: WebSocket, outbox: Mailbox, when_empty: Callable[[], None] | None = None
) -> None:
    """Send until the mailbox is closed and empty, or the client is gone."""
    try:
        while await outbox.wait_for_message():
            await websocket.send({"type": "websocket.send", "text": outbox.take()})
            if when_empty and outbox.is_empty():
                when_empty()
    except (WebSocketDisconnect, RuntimeError):
        outbox.discard()


async def close(websocket: WebSocket, code: int, reason: str = "") -> None:
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # the client closed first
        await websocket.close(code, reason)
