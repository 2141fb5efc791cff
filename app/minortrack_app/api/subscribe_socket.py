"""The websocket that tells of a stream's results and events."""

import asyncio

from fastapi import APIRouter, WebSocket

from minortrack_app.api.access import read_only
from minortrack_app.api.parameters import Heartbeat, TheStream
from minortrack_app.api.sending import close, send_all
from minortrack_app.settings import MB
from minortrack_app.streams.mailbox import Mailbox
from minortrack_app.streams.subscribers import Subscriber

router = APIRouter()

_OUTBOX_BYTES = 2 * MB


@router.websocket("/{stream_id}/subscribe")
@read_only
async def subscribe(
    websocket: WebSocket, stream: TheStream, results: bool = True, heartbeat: Heartbeat = None
) -> None:
    outbox = Mailbox(websocket.app.state.pools.news, _OUTBOX_BYTES)
    subscriber = Subscriber(outbox, wants_results=results)
    await stream.subscribe(subscriber)
    try:
        await websocket.accept()
        async with asyncio.TaskGroup() as tasks:
            listening = tasks.create_task(_discard_when_gone(websocket, outbox))
            await send_all(websocket, outbox, heartbeat, when_empty=subscriber.report_drops)
            listening.cancel()
        await close(websocket, 1000)
    finally:
        stream.subscribers.discard(subscriber)
        outbox.discard()


async def _discard_when_gone(websocket: WebSocket, outbox: Mailbox) -> None:
    while (await websocket.receive())["type"] == "websocket.receive":
        pass
    outbox.discard()
