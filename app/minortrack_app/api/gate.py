"""What every request passes before it reaches a route: access, and limits on size and number."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from minortrack_app import metrics
from minortrack_app.api.access import Access
from minortrack_app.api.errors import error_response
from minortrack_app.api.parameters import BINARY
from minortrack_app.settings import MB, Settings
from minortrack_client.wire import ServiceError

_CONFIG_MB = 2


class Gate:
    def __init__(self, app: ASGIApp, access: Access, settings: Settings) -> None:
        self._app = app
        self._access = access
        self._settings = settings
        self._connections = 0
        metrics.CONNECTIONS.set_function(lambda: self._connections)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        try:
            self._access.check(scope)
            self._check_room(scope)
            if scope["type"] == "http" and scope["method"] not in ("GET", "HEAD"):
                receive = self._limit_body(scope, receive)
                _read_as_json(scope)
        except ServiceError as error:
            await error_response(error)(scope, receive, send)
            return
        self._connections += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._connections -= 1

    def _check_room(self, scope: Scope) -> None:
        limit = self._settings.max_connections
        if self._connections >= limit and scope["path"] not in ("/healthz", "/metrics"):
            raise ServiceError("overloaded", f"the server has its max_connections of {limit}")

    def _limit_body(self, scope: Scope, receive: Receive) -> Receive:
        if scope["method"] != "PUT":
            megabytes, limit = self._settings.max_frame_mb, "the server's max_frame_mb"
        elif scope["path"].split("/")[4:] == ["snapshot"]:
            megabytes, limit = self._settings.max_snapshot_mb, "the server's max_snapshot_mb"
        else:
            megabytes, limit = _CONFIG_MB, "the limit for a configuration"
        message = f"the body is larger than {megabytes} MB, {limit}"
        room = megabytes * MB
        if int(Headers(scope=scope).get("content-length", 0)) > room:
            raise ServiceError("too_large", message)

        async def receive_within_limit() -> Message:
            nonlocal room
            part = await receive()
            room -= len(part.get("body", b""))
            if room < 0:
                raise HTTPException(413, message)  # the one kind that FastAPI's body reader passes
            return part

        return receive_within_limit


def _read_as_json(scope: Scope) -> None:
    """Whatever is not binary is JSON, although `curl -d` calls it a form."""
    headers = MutableHeaders(scope=scope)
    is_binary = headers.get("content-type", "").lower().startswith(BINARY)
    headers["content-type"] = BINARY if is_binary else "application/json"
