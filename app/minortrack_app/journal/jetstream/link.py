"""The connection to NATS, and requests that outlast an election."""

import asyncio
import logging
import time
from collections.abc import Container
from typing import Any, NamedTuple

import nats.errors
from nats.aio.client import Client

from minortrack_app.journal.jetstream.address import Address
from minortrack_client import wire
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 12  # NATS starts an election 4 to 9 seconds after it loses a leader
_ATTEMPT_SECONDS = 1
_PAUSE_SECONDS = 0.1
_AT_ONCE = 128  # More would wait in the client, and that wait would count as a timeout.
_FULL = {10002, 10023, 10047}


class NatsReply(NamedTuple):
    body: dict[str, Any]
    error: int | None
    was_repeated: bool


class Link:
    def __init__(self, address: Address) -> None:
        self._address = address
        self.client = Client()
        self._connecting = asyncio.create_task(self._connect())
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._trouble = "no answer"
        self._refusing = False

    async def request(self, subject: str, payload: bytes, expect: Container[int] = ()) -> NatsReply:
        """Ask until JetStream agrees, or gives an error in `expect`. It must be safe to repeat."""
        async with self._turns:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            was_repeated = False
            while True:
                if (body := await self._attempt(subject, payload)) is not None:
                    error = body["error"].get("err_code", 0) if "error" in body else None
                    if error is None or error in expect:
                        self._set_refusing(False)
                        return NatsReply(body, error, was_repeated)
                    self._trouble = body["error"]["description"]
                    if error in _FULL:
                        raise ServiceError("storage_full", f"NATS is full: {self._trouble}")
                if self._refusing or time.monotonic() > deadline:
                    self._set_refusing(True)
                    raise ServiceError("unavailable", f"the journal is unavailable: {self._why}")
                was_repeated = True
                await asyncio.sleep(_PAUSE_SECONDS)

    async def close(self) -> None:
        self._connecting.cancel()
        await asyncio.wait([self._connecting])
        await self.client.close()

    @property
    def _why(self) -> str:
        if not self.client.is_connected:
            return f"NATS cannot be reached ({self._trouble})"
        if not self.client._server_info.get("jetstream"):
            return "this NATS server runs without JetStream; start it with --jetstream"
        return f"NATS has no quorum ({self._trouble})"

    async def _attempt(self, subject: str, payload: bytes) -> dict[str, Any] | None:
        if self.client.is_closed and self._connecting.done():  # It gives up on some errors.
            self.client = Client()
            self._connecting = asyncio.create_task(self._connect())
        if not self.client.is_connected:  # The client would send the request much later.
            return None
        try:
            async with asyncio.timeout(2 * _ATTEMPT_SECONDS):  # Sending can block too.
                reply = await self.client.request(subject, payload, _ATTEMPT_SECONDS)
        except (nats.errors.Error, OSError) as error:
            self._trouble = _describe(error)
            return None
        body: dict[str, Any] = wire.loads(reply.data)
        return body

    async def _connect(self) -> None:
        login: dict[str, Any] = self._address.login
        await self.client.connect(
            self._address.servers,
            name="minortrack",
            error_cb=self._note_trouble,
            max_reconnect_attempts=-1,
            reconnect_time_wait=_PAUSE_SECONDS,  # type: ignore[arg-type]
            connect_timeout=_ATTEMPT_SECONDS,
            ping_interval=1,  # This leaves a node that hangs before an election is over.
            **login,
        )

    async def _note_trouble(self, error: Exception) -> None:
        # A broken connection only follows the error that says why.
        if not isinstance(error, ConnectionResetError | BrokenPipeError):
            self._trouble = _describe(error)

    def _set_refusing(self, refusing: bool) -> None:
        """Once patience has run out, requests get one attempt, until one succeeds."""
        if refusing and not self._refusing:
            log.warning("The journal is unavailable: %s", self._why)
        elif self._refusing and not refusing:
            log.info("The journal is available again")
        self._refusing = refusing


def _describe(error: Exception) -> str:
    return str(error).removeprefix("nats: ") or "timeout"
