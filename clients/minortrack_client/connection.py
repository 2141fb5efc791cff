"""Reaching a server: its address, token and TLS, and what to do when it does not answer."""

import asyncio
import ipaddress
import logging
import os
import random
import re
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urlsplit

import httpx

from minortrack_client.wire import ServiceError, loads

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

DEFAULT_URL = "http://127.0.0.1:8000"

Verify = bool | str | os.PathLike[str] | ssl.SSLContext

log = logging.getLogger("minortrack_client")


class Connection:
    """HTTP requests and websockets to one server. Every failure is a ServiceError."""

    def __init__(self, url: str, token: str | None, verify: Verify, timeout: float) -> None:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        scheme = parts.scheme.replace("ws", "http")
        if scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError(f"the server's address must be like {DEFAULT_URL}")
        if "@" in parts.netloc or parts.query:
            raise ValueError("the server's address takes no password or query; give a token")
        if token and not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise ValueError("a token is printable ASCII without spaces")
        self.url = f"{scheme}://{parts.netloc}{parts.path.rstrip('/')}"
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._tls = _tls_context(verify) if scheme == "https" else None
        self._timeout = timeout
        self._use_proxy = not _is_loopback(parts.hostname)
        self._http = httpx.AsyncClient(
            headers=self._headers,
            verify=self._tls or False,  # plain HTTP: spare the time to load certificates
            timeout=httpx.Timeout(timeout, connect=min(timeout, 10)),
            trust_env=self._use_proxy,
        )

    @asynccontextmanager
    async def response(
        self, method: str, path: str, query: Mapping[str, Any], **body: Any
    ) -> AsyncIterator[httpx.Response]:
        """A successful response, whose body is yet to be read."""
        try:
            async with self._http.stream(method, self._address(path, query), **body) as response:
                if not response.is_success:
                    raise _refusal(response.status_code, await response.aread())
                yield response
        except httpx.RequestError as error:
            raise self._unreachable(error) from error

    async def websocket(self, path: str, query: Mapping[str, Any]) -> "ClientConnection":
        from websockets.asyncio.client import connect
        from websockets.exceptions import InvalidStatus, WebSocketException

        try:
            return await connect(
                "ws" + self._address(path, query).removeprefix("http"),
                additional_headers=self._headers,
                ssl=self._tls,
                proxy=self._use_proxy or None,
                compression=None,
                max_size=None,
                ping_timeout=self._timeout,
                close_timeout=2,
            )
        except InvalidStatus as error:
            raise _refusal(error.response.status_code, bytes(error.response.body)) from None
        except (OSError, WebSocketException) as error:
            raise self._unreachable(error) from error

    async def close(self) -> None:
        await self._http.aclose()

    def _address(self, path: str, query: Mapping[str, Any]) -> str:
        given = {k: str(v).lower() if type(v) is bool else v for k, v in query.items()}
        encoded = urlencode({key: value for key, value in given.items() if value is not None})
        return f"{self.url}{path}{'?' * bool(encoded)}{encoded}"

    def _unreachable(self, error: BaseException) -> ServiceError:
        causes = [error]
        while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
            causes.append(cause)
        if untrusted := [e for e in causes if isinstance(e, ssl.SSLCertVerificationError)]:
            why = untrusted[0].verify_message
            return ServiceError("untrusted", f"the certificate of {self.url} is refused: {why}")
        refused = any(isinstance(e, ConnectionRefusedError) for e in causes)
        why = "connection refused" if refused else str(error) or type(error).__name__
        return ServiceError("unreachable", f"no answer from {self.url} ({why})", retryable=True)


class Backoff:
    """Growing, random waits between attempts, for `patience` seconds without a success."""

    def __init__(self, patience: float | None) -> None:
        self._patience = patience
        self.succeed()

    def succeed(self) -> None:
        self._since: float | None = None
        self._delay = 0.02

    async def wait(self, error: ServiceError) -> None:
        """Wait before the next attempt, or raise the error if there is to be none."""
        if not error.retryable:
            raise error
        if self._since is None:
            self._since = time.monotonic()
            log.warning("%s; trying again", error)
        if self._patience is not None and time.monotonic() - self._since >= self._patience:
            message = f"{error}; gave up after {self._patience:g} s"
            raise ServiceError(error.code, message, retryable=True)
        await asyncio.sleep(random.uniform(0.5, 1) * self._delay)
        self._delay = min(1.5 * self._delay, 3)


def closed_error(socket: "ClientConnection") -> ServiceError:
    """Why a websocket ended, and whether a new one would fare better."""
    if socket.close_code == 1009:
        return ServiceError("too_large", "a frame is over the server's limit; lower batch_size")
    reason = f": {socket.close_reason}" if socket.close_reason else ""
    message = f"the connection was lost (code {socket.close_code}{reason})"
    return ServiceError("unreachable", message, retryable=socket.close_code != 1008)


def stream_path(stream: str, tail: str = "") -> str:
    return f"/v1/streams/{checked_name(stream)}{tail}"


def checked_name(name: str) -> str:
    """Checked here as well as by the server, since a slash or a dot would change the path."""
    if not re.fullmatch(r"[\w:-][\w.:-]{0,127}", name, re.ASCII):
        rule = "1 to 128 of the characters A-Z a-z 0-9 _ - . : and does not begin with a dot"
        raise ServiceError("invalid_request", f"{name!r} is no valid name: a name has {rule}")
    return name


def _refusal(status: int, body: bytes) -> ServiceError:
    try:
        return ServiceError.from_json(loads(body)["error"])
    except (ValueError, KeyError, TypeError):  # a proxy's own page, say
        message = f"HTTP {status}, from something that is no minortrack server"
        return ServiceError("bad_response", message, retryable=status in (502, 503, 504))


def _tls_context(verify: Verify) -> ssl.SSLContext:
    if isinstance(verify, ssl.SSLContext):
        return verify
    if isinstance(verify, bool):
        return httpx.create_ssl_context(verify)
    return ssl.create_default_context(cafile=verify)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
