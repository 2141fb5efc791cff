"""The websocket that sensors push frames into."""

import asyncio

from fastapi import APIRouter, WebSocket
from starlette.types import Message

from minortrack_app.api.parameters import SocketQuery, StreamId, Streams
from minortrack_app.api.responses import encode_reply
from minortrack_app.api.sending import close, send_all
from minortrack_app.settings import MB
from minortrack_app.streams.ingest.sender import Reply, Sender, refusal
from minortrack_app.streams.mailbox import Mailbox, Pools
from minortrack_app.streams.registry import Registry
from minortrack_client import wire
from minortrack_client.wire import ServiceError

router = APIRouter()

_INBOX_BYTES = 4 * MB  # It holds the batch in hand, and the next one.
_OUTBOX_BYTES = 32 * MB
_MOST_SAMPLES_BEHIND = 2**16  # Longer replies must count against the outbox first.
_SERVER_STOPPING = 1012
_FRAMES_PER_TURN = 256


@router.websocket("/{stream_id}/ws")
async def push(
    websocket: WebSocket, streams: Streams, stream_id: StreamId, options: SocketQuery
) -> None:
    await websocket.accept()
    connection = PushConnection(websocket, websocket.app.state.pools, options.sender())
    producers: dict[tuple[str, str], PushConnection] = websocket.app.state.producers
    key = (stream_id, options.producer or "")
    if options.producer is not None:
        if key in producers:
            producers[key].displace()
        producers[key] = connection
    try:
        await connection.serve(streams, stream_id, options.heartbeat)
    finally:
        if producers.get(key) is connection:
            del producers[key]


class PushConnection:
    """socket → inbox → stream → outbox → socket. A full mailbox holds up the step before it."""

    def __init__(self, websocket: WebSocket, pools: Pools, sender: Sender) -> None:
        self._websocket = websocket
        self._sender = sender
        self._inbox = sender.inbox = Mailbox(pools.frames, _INBOX_BYTES)
        self._outbox = Mailbox(pools.replies, _OUTBOX_BYTES)
        self._is_stopping = False

    def displace(self) -> None:
        self._sender.displaced = True
        self._inbox.close()
        if self._outbox.is_full():  # Its client has stopped reading.
            self._outbox.discard()

    async def serve(self, streams: Registry, stream_id: str, heartbeat: float | None) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                reading = tasks.create_task(self._read())
                tasks.create_task(send_all(self._websocket, self._outbox, heartbeat))
                error = await self._ingest(streams, stream_id)
                reading.cancel()
                self._outbox.close()
            if error is not None:
                code = wire.CLOSE_RETRY if error.retryable else wire.CLOSE_REFUSED
                await close(self._websocket, code, error.code)
        finally:
            self._inbox.discard()
            self._outbox.discard()

    # The loops keep no frame or reply in a variable, where an idle connection would hold on to it.

    async def _read(self) -> None:
        count = 0
        while self._take_in(await self._websocket.receive()):
            if self._inbox.is_full():
                await self._inbox.wait_for_room()
            elif (count := count + 1) % _FRAMES_PER_TURN == 0:
                await asyncio.sleep(0)  # `receive` does not yield while frames are queued.

    def _take_in(self, message: Message) -> bool:
        """False once the client is gone."""
        if message["type"] == "websocket.receive":
            text = message.get("text")
            self._inbox.put(message["bytes"] if text is None else text)
            return True
        self._is_stopping = message["code"] == _SERVER_STOPPING
        self._outbox.discard()
        self._inbox.close()
        return False

    async def _ingest(self, streams: Registry, stream_id: str) -> ServiceError | None:
        """Until the client is gone and its frames are applied, or an error ends the connection."""
        while await self._inbox.wait_for_message() and not self._is_stopping:
            try:
                await self._push(streams, stream_id)
            except ServiceError as error:
                await self._answer([refusal(self._sender.next_frame, error)])
                return error
            await self._outbox.wait_for_room()
        return ServiceError("displaced", "") if self._sender.displaced else None

    async def _push(self, streams: Registry, stream_id: str) -> None:
        """While more frames wait, the stream starts on them before the last ones are answered."""
        replies = await streams[stream_id].push(self._sender)
        while self._may_run_ahead_of(replies):
            pushing = streams[stream_id].push(self._sender)
            try:
                await asyncio.sleep(0)
                await self._answer(replies)
                replies = await pushing
            finally:
                pushing.cancel()
        await self._answer(replies)

    def _may_run_ahead_of(self, replies: list[Reply]) -> bool:
        if self._inbox.is_empty() or self._outbox.is_full() or self._is_stopping:
            return False
        return sum(reply.get("count", 0) for reply in replies) <= _MOST_SAMPLES_BEHIND

    async def _answer(self, replies: list[Reply]) -> None:
        for reply in replies:
            self._outbox.put((await encode_reply(reply)).decode())
