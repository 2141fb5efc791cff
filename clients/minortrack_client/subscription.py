"""What happens in a stream, as it happens."""

from typing import Any, Self

from minortrack_client.connection import Backoff, Connection, Socket, stream_path
from minortrack_client.documents import Document, to_document
from minortrack_client.wire import ServiceError


class AsyncSubscription:
    """A stream's messages, from `AsyncClient.subscribe`. Enter it, and iterate over it.

    It ends when the stream is deleted. A message of type "reconnected" follows a lost connection,
    during which messages may have been missed.
    """

    def __init__(
        self, connection: Connection, stream: str, results: bool, retry_for: float | None
    ) -> None:
        self._connection, self._path = connection, stream_path(stream, "/subscribe")
        self._query = {"results": results}
        self._backoff = Backoff(retry_for)
        self._socket: Socket | None = None
        self._is_lost = False

    async def __aenter__(self) -> Self:
        self._socket = await self._connection.websocket(self._path, self._query)
        self._is_lost = False
        return self

    async def __aexit__(self, *exception: Any) -> None:
        socket, self._socket = self._socket, None
        if socket:
            await socket.close(abort=True)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Document:
        while socket := self._socket:
            try:
                if self._is_lost:
                    await socket.close(abort=True)
                    await self.__aenter__()
                    self._backoff.succeed()
                    return Document(type="reconnected")
                message: Document = to_document(await socket.receive())
                if message.get("type") == "deleted":
                    await self.__aexit__()
                return message
            except ServiceError as error:
                self._is_lost = True
                await self._backoff.wait(error)
        raise StopAsyncIteration
