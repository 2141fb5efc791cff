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
from typing import Any
from urllib.parse import urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from minortrack_client.documents import Document, parse_document
from minortrack_client.wire import CLOSE_REFUSED, ServiceError, dumps, loads

DEFAULT_URL = "http://127.0.0.1:8000"

Verify = bool | str | os.PathLike[str] | ssl.SSLContext

log = logging.getLogger("minortrack_client")

_CLOSE_TOO_LARGE = 1009
_HEARTBEATS_PER_TIMEOUT = 4


class Connection:
    """HTTP requests and websockets to one server. Every failure is a ServiceError."""

    def __init__(self, url: str, token: str | None, verify: Verify, timeout: float) -> None:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        scheme = parts.scheme.replace("ws", "http")
        if scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError(f"the server's address must be like {DEFAULT_URL}")
        if "@" in parts.netloc or parts.query:
            raise ValueError("the server's address takes no password or query; give a token")
        if not timeout > 0:
            raise ValueError(f"timeout must be a positive number of seconds; got {timeout!r}")
        if token and not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise ValueError("a token is printable ASCII without spaces")
        self.url = f"{scheme}://{parts.netloc}{parts.path.rstrip('/')}"
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._tls = _tls_context(verify) if scheme == "https" else None
        self._timeout, self._connect_timeout = timeout, min(timeout, 10)
        # httpx and websockets read the proxy variables by different rules, so neither is asked to.
        self._proxy = None if _is_loopback(parts.hostname) else _proxy_for(scheme, parts.netloc)
        self._http = httpx.AsyncClient(
            headers=self._headers,
            verify=self._tls or False,  # Plain HTTP need not spend time on loading certificates.
            timeout=httpx.Timeout(timeout, connect=self._connect_timeout),
            proxy=self._proxy,
            trust_env=False,
        )

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Mapping[str, Any] | None = None,
        axes: Mapping[str, int] | None = None,
    ) -> Document:
        """Make a call that takes and gives JSON."""
        json = {"content": dumps(body), "headers": {"Content-Type": "application/json"}}
        sent = {} if body is None else json
        async with self.response(method, path, query or {}, **sent) as response:
            return parse_document(await response.aread(), axes)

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

    async def websocket(self, path: str, query: Mapping[str, Any]) -> "Socket":
        """Open a websocket, on which the server is asked for heartbeats."""
        interval = min(max(self._timeout / _HEARTBEATS_PER_TIMEOUT, 0.1), 3600)
        address = self._address(path, {**query, "heartbeat": interval})
        try:
            socket = await connect(
                "ws" + address.removeprefix("http"),
                additional_headers=self._headers,
                ssl=self._tls,
                proxy=self._proxy,
                compression=None,
                max_size=None,
                open_timeout=self._connect_timeout,
                ping_interval=None,
                close_timeout=2,
            )
        except InvalidStatus as error:
            raise _refusal(error.response.status_code, bytes(error.response.body)) from None
        except (OSError, WebSocketException) as error:
            raise self._unreachable(error) from error
        return Socket(socket, interval)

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


class Socket:
    """A websocket that counts as lost once several heartbeats in a row have not come."""

    def __init__(self, socket: ClientConnection, interval: float) -> None:
        self._socket, self._interval = socket, interval
        self._is_waiting = False
        self._missed = 0
        self._watchdog = asyncio.create_task(self._watch())

    async def send(self, frame: str | bytes) -> None:
        """Send a frame, or raise the ServiceError that says why the socket has ended."""
        try:
            await self._socket.send(frame)
        except ConnectionClosed:
            raise self._why_closed() from None

    async def receive(self) -> dict[str, Any]:
        """Wait for the next message, or raise the ServiceError that says why there is none."""
        self._is_waiting = True
        try:
            while True:
                message: dict[str, Any] = loads(await self._socket.recv(decode=False))
                self._missed = 0
                if message.get("type") != "heartbeat":
                    return message
        except ConnectionClosed:
            raise self._why_closed() from None
        finally:
            self._is_waiting = False

    async def close(self, abort: bool) -> None:
        """End the connection. With `abort`, do not wait behind messages that nobody will read."""
        self._watchdog.cancel()
        if abort:
            self._socket.transport.abort()
        await self._socket.close()

    async def _watch(self) -> None:
        # Counting intervals, and not seconds, keeps a pause of this process from looking like
        # the server's.
        while self._missed <= _HEARTBEATS_PER_TIMEOUT:
            await asyncio.sleep(self._interval)
            self._missed += self._is_waiting
        self._socket.transport.abort()

    def _why_closed(self) -> ServiceError:
        code, reason = self._socket.close_code, self._socket.close_reason
        if code == _CLOSE_TOO_LARGE:
            return ServiceError("too_large", "a frame is over the server's limit; lower batch_size")
        message = f"the connection was lost (code {code}{f': {reason}' if reason else ''})"
        if self._missed > _HEARTBEATS_PER_TIMEOUT:
            message = f"the server was silent for {_HEARTBEATS_PER_TIMEOUT * self._interval:g} s"
        return ServiceError("unreachable", message, retryable=code != CLOSE_REFUSED)


class Backoff:
    """Growing, random waits between attempts, for `patience` seconds without a success."""

    def __init__(self, patience: float | None) -> None:
        self._patience = patience
        self.succeed()

    def succeed(self) -> None:
        """Note a success, which ends the outage."""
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


def stream_path(stream: str, tail: str = "") -> str:
    """The path of a stream, or of one of its calls."""
    return f"/v1/streams/{checked_name(stream)}{tail}"


def checked_name(name: str) -> str:
    """Refuse a bad id or name before it is put in a path, which a slash or dot would change."""
    if not re.fullmatch(r"[\w:-][\w.:-]{0,127}", name, re.ASCII):
        rule = "1 to 128 of the characters A-Z a-z 0-9 _ - . : and does not begin with a dot"
        raise ServiceError("invalid_request", f"{name!r} is no valid name: a name has {rule}")
    return name


def _refusal(status: int, body: bytes) -> ServiceError:
    try:
        return ServiceError.from_json(loads(body)["error"])
    except (ValueError, KeyError, TypeError):  # It may be a proxy's own error page.
        message = f"HTTP {status}, from something that is no minortrack server"
        return ServiceError("bad_response", message, retryable=status in (502, 503, 504))


def _tls_context(verify: Verify) -> ssl.SSLContext:
    if isinstance(verify, ssl.SSLContext):
        return verify
    if isinstance(verify, bool):
        return httpx.create_ssl_context(verify)
    return ssl.create_default_context(cafile=verify)


def _proxy_for(scheme: str, netloc: str) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or proxy_bypass(netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
