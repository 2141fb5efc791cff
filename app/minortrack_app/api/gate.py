"""What every request passes before it reaches a route: access, and limits on size and number."""

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Receive, Scope, Send

from minortrack_app import metrics
from minortrack_app.api.access import Access
from minortrack_app.api.bodies import Bodies
from minortrack_app.api.errors import error_response
from minortrack_app.api.parameters import BINARY
from minortrack_app.settings import Settings
from minortrack_client.wire import ServiceError


class Gate:
    def __init__(self, app: ASGIApp, access: Access, settings: Settings) -> None:
        self._app = app
        self._access = access
        self._settings = settings
        self._bodies = Bodies(settings)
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
            if scope["type"] == "websocket" or scope["method"] in ("GET", "HEAD"):
                await self._app(scope, receive, send)
                return
            _read_as_json(scope)
            async with self._bodies.admit(scope, receive) as receive_within_limit:
                await self._app(scope, receive_within_limit, send)
        except ServiceError as error:  # the gate's own: the app answers those of its routes
            await error_response(error)(scope, receive, send)
        finally:
            self._connections -= 1

    def _check_room(self, scope: Scope) -> None:
        limit = self._settings.max_connections
        if self._connections > limit and scope["path"] not in ("/healthz", "/metrics"):
            raise ServiceError("overloaded", f"the server has its max_connections of {limit}")


def _read_as_json(scope: Scope) -> None:
    """Whatever is not binary is JSON, although `curl -d` calls it a form."""
    headers = MutableHeaders(scope=scope)
    is_binary = headers.get("content-type", "").lower().startswith(BINARY)
    headers["content-type"] = BINARY if is_binary else "application/json"
