"""Who may call: tokens, and the Host and Origin checks that keep web pages out."""

import hmac
import ipaddress
import logging
import re
import secrets
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from starlette.datastructures import Headers
from starlette.types import Scope

from minortrack_app.settings import Settings, StartupError
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)

_PROTECTED = ("/v1", "/metrics")
_QUERY_BY_POST = re.compile(
    r"/v1/streams/[^/]+/(score|encode|direction-cosines|directions|beamformer|denoise|regression)"
)
_SUBSCRIBE = re.compile(r"/v1/streams/[^/]+/subscribe")
_PORT = re.compile(r":\d*$")


class Access:
    def __init__(self, settings: Settings) -> None:
        self.origins = [origin.rstrip("/") for origin in _split(settings.allowed_origins)]
        self._hosts = _split(settings.allowed_hosts)
        self._read_token = settings.read_token
        self._token = settings.token
        if not self._token and (self._read_token or not is_loopback(settings.host)):
            if settings.journal:  # each would make up another
                raise StartupError(
                    "servers that share a journal need one token: set MINORTRACK_TOKEN"
                )
            self._token = _kept_token(settings.data_dir / "token")
        if self._token and self._token == self._read_token:
            raise StartupError("read_token must differ from token")

    def check(self, scope: Scope) -> None:
        """Raise unless the request may go ahead. Takes a websocket's token out of its query."""
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        name = _PORT.sub("", host)
        # Without a token, a page whose name was rebound to 127.0.0.1 would count as our own.
        if not self._token and not is_loopback(name) and name not in self._hosts:
            raise ServiceError("forbidden", f"the Host {name!r} is not in allowed_hosts")
        if origin and origin.partition("://")[2] != host and origin not in self.origins:
            raise ServiceError("forbidden", f"the Origin {origin!r} is not in allowed_origins")
        offered = _take_token(scope, headers)
        if not self._token or not scope["path"].startswith(_PROTECTED):
            return
        may_write, may_read = _matches(offered, self._token), _matches(offered, self._read_token)
        if not (may_write or may_read):
            problem = "the token is wrong" if offered else "this server needs a token"
            raise ServiceError("unauthorized", f"{problem}; send Authorization: Bearer TOKEN")
        if not may_write and not _only_reads(scope):
            raise ServiceError("forbidden", "this token may only read")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _only_reads(scope: Scope) -> bool:
    if scope["type"] == "websocket":
        return bool(_SUBSCRIBE.fullmatch(scope["path"]))
    if scope["method"] == "POST":
        return bool(_QUERY_BY_POST.fullmatch(scope["path"]))
    return scope["method"] in ("GET", "HEAD")


def _take_token(scope: Scope, headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    token = token.strip() if scheme.lower() == "bearer" else ""
    if scope["type"] == "websocket":  # a browser cannot give one a header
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
