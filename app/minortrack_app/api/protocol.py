"""uvicorn's websocket protocol, made to let a client hear why it is being closed."""

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol


class LingeringProtocol(WebSocketsSansIOProtocol):
    """Its base stops reading while a frame waits, which is the service's back-pressure.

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
