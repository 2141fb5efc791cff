"""Who may call: tokens, and the Host and Origin checks that keep web pages out."""

import hmac
import ipaddress
import logging
import re
import secrets
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.types import Scope

from minortrack_app.settings import Settings, StartupError
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)

_PROTECTED = ("/v1", "/metrics")
_PORT = re.compile(r":\d*$")
_READ_ONLY: set[Callable[..., Any]] = set()

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


def read_only(endpoint: Endpoint) -> Endpoint:
    """Declare that a route changes nothing, so that the read token may call it."""
    _READ_ONLY.add(endpoint)
    return endpoint


async def authorize(connection: HTTPConnection) -> None:
    """Refuse the read token on every route that is not declared `read_only`."""
    if not connection.scope["may_write"] and connection.scope["endpoint"] not in _READ_ONLY:
        raise ServiceError("forbidden", "this token may only read")


class Access:
    def __init__(self, settings: Settings) -> None:
        self.origins = [origin.rstrip("/") for origin in _split(settings.allowed_origins)]
        self._hosts = _split(settings.allowed_hosts)
        self._read_token = settings.read_token
        self._token = settings.token
        if not self._token and (self._read_token or not is_loopback(settings.host)):
            if settings.journal:  # Each server would generate a different token.
                raise StartupError(
                    "servers that share a journal need one token: set MINORTRACK_TOKEN"
                )
            self._token = _kept_token(settings.data_dir / "token")
        if self._token and self._token == self._read_token:
            raise StartupError("read_token must differ from token")

    def check(self, scope: Scope) -> None:
        """Refuse an unknown caller before any body is read, and note whether it may write."""
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        name = _PORT.sub("", host)
        # Without a token, a page whose name was rebound to 127.0.0.1 would count as our own.
        if not self._token and not is_loopback(name) and name not in self._hosts:
            raise ServiceError("forbidden", f"the Host {name!r} is not in allowed_hosts")
        if origin and origin.partition("://")[2] != host and origin not in self.origins:
            raise ServiceError("forbidden", f"the Origin {origin!r} is not in allowed_origins")
        offered = _take_token(scope, headers)
        scope["may_write"] = not self._token or _matches(offered, self._token)
        may_read = scope["may_write"] or _matches(offered, self._read_token)
        if not may_read and scope["path"].startswith(_PROTECTED):
            problem = "the token is wrong" if offered else "this server needs a token"
            raise ServiceError("unauthorized", f"{problem}; send Authorization: Bearer TOKEN")


@lru_cache(8)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _take_token(scope: Scope, headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    token = token.strip() if scheme.lower() == "bearer" else ""
    if scope["type"] == "websocket":  # Browsers cannot set a websocket's headers.
        query = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
        scope["query_string"] = urlencode([pair for pair in query if pair[0] != "token"]).encode()
        token = token or dict(query).get("token", "")
    return token


def _matches(offered: str, token: str | None) -> bool:
    return bool(token) and hmac.compare_digest(offered.encode(), (token or "").encode())


def _kept_token(path: Path) -> str:
    try:
        if not path.exists() or not path.read_text().strip():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(32) + "\n")
        token = path.read_text().strip()
    except OSError as error:
        raise StartupError(f"cannot keep a token in {path}: {error}") from None
    log.warning("Calls need a token, and none was set. Read it with: cat %s", path.absolute())
    return token


def _split(names: str) -> list[str]:
    return names.lower().replace(",", " ").split()
