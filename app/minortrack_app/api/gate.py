"""What every request passes before it reaches a route: access, and limits on size and number."""

import asyncio
from functools import partial
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from minortrack_app import metrics
from minortrack_app.api.access import Access
from minortrack_app.api.bodies import Uploads
from minortrack_app.api.errors import error_response
from minortrack_app.api.parameters import BINARY
from minortrack_app.settings import MB, Settings
from minortrack_app.streams.memory import Memory
from minortrack_client.wire import ServiceError

_PIECE_BYTES = MB // 4


class Gate:
    def __init__(self, app: ASGIApp, access: Access, settings: Settings, memory: Memory) -> None:
        self._app = app
        self._access = access
        self._settings = settings
        self._memory = memory
        self._uploads = Uploads(settings)
        self._connections = 0
        metrics.CONNECTIONS.set_function(lambda: self._connections)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        self._connections += 1
        try:
            self._access.check(scope)
            self._check_room(scope)
            if scope["type"] == "websocket":
                await self._app(scope, receive, send)
            elif scope["path"].endswith("/") and scope["path"].split("/")[-2]:
                await _without_final_slash(scope)(scope, receive, send)
            else:
                _read_as_json(scope)
                with self._uploads.open(scope, receive) as upload:
                    scope["upload"] = upload
                    await self._app(scope, upload.receive, partial(self._send, send))
        except ServiceError as error:  # The routes' errors never get this far.
            await error_response(error)(scope, receive, send)
        except asyncio.CancelledError:
            pass  # The server is stopping, and has already hung up.
        finally:
            self._connections -= 1

    def _check_room(self, scope: Scope) -> None:
        limit = self._settings.max_connections
        if self._connections > limit and scope["path"] not in ("/healthz", "/metrics"):
            raise ServiceError("overloaded", f"the server has its max_connections of {limit}")

    async def _send(self, send: Send, message: Message) -> None:
        """A large response goes out as fast as it is read, and counts as memory until then."""
        body = message.get("body", b"")
        if len(body) > _PIECE_BYTES:
            with self._memory.holding(len(body)):
                for start in range(0, len(body), _PIECE_BYTES):
                    piece = body[start : start + _PIECE_BYTES]
                    await send({**message, "body": piece, "more_body": True})
                    await asyncio.sleep(0)
            message = {**message, "body": b""}
        await send(message)


def _without_final_slash(scope: Scope) -> RedirectResponse:
    """The location is relative, because a proxy may have changed the scheme, host and path."""
    location, query = (
        "../" + quote(scope["path"].split("/")[-2], ":"),
        scope["query_string"].decode("latin-1"),
    )
    return RedirectResponse(f"{location}?{query}" if query else location)


def _read_as_json(scope: Scope) -> None:
    """Whatever is not binary is JSON, although `curl -d` calls it a form."""
    headers = MutableHeaders(scope=scope)
    is_binary = headers.get("content-type", "").lower().startswith(BINARY)
    headers["content-type"] = BINARY if is_binary else "application/json"
