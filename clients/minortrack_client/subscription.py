"""What happens in a stream, as it happens."""

from typing import TYPE_CHECKING, Any, Self

from minortrack_client.connection import Backoff, Connection, closed_error, stream_path
from minortrack_client.documents import Document, to_document
from minortrack_client.wire import ServiceError, loads

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection


class AsyncSubscription:
    """Made by `AsyncClient.subscribe`: enter it with `async with`, and iterate over it.

    After a lost connection comes a message of type "reconnected": some may have been missed.
    """

    def __init__(
        self, connection: Connection, stream: str, results: bool, retry_for: float | None
    ) -> None:
        self._connection, self._path = connection, stream_path(stream, "/subscribe")
        self._query = {"results": results}
        self._backoff = Backoff(retry_for)
        self._socket: ClientConnection | None = None
        self._lost: ServiceError | None = None

    async def __aenter__(self) -> Self:
        self._socket = await self._connection.websocket(self._path, self._query)
        return self

    async def __aexit__(self, *exception: Any) -> None:
        socket, self._socket = self._socket, None
        if socket:
            socket.transport.abort()  # a polite close would wait behind unread messages
            await socket.wait_closed()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Document:
        from websockets.exceptions import ConnectionClosed

        if self._socket is None:
            raise StopAsyncIteration
        while True:
            try:
                if self._lost:
                    await self.__aenter__()
                    self._lost = None
                    self._backoff.succeed()
                    return Document(type="reconnected")
                message: Document = to_document(loads(await self._socket.recv(decode=False)))
                break
            except ConnectionClosed:
                self._lost = closed_error(self._socket)
            except ServiceError as error:
                self._lost = error
            await self._backoff.wait(self._lost)
        if message.get("type") == "deleted":
            await self.__aexit__()
        return message
