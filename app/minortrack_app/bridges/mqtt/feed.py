"""One stream's share of the messages, from their arrival until they are stored or refused."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from minortrack_app.bridges.mqtt.broker import Publication
from minortrack_app.bridges.mqtt.payloads import Decoder
from minortrack_client import AsyncClient, AsyncProducer, DeliveryError, ServiceError
from minortrack_client.wire import STATUS

log = logging.getLogger(__name__)

DEFAULT_PERIOD = 1.0

_FRAME_SAMPLES = 1000
_FRESH_SECONDS = 5
_LOST_PLACE = {"wrong_incarnation", "gap", "producer_expired", "displaced", "conflict"}
_CLOSED = {"quarantined", "too_many_streams"}  # Waiting for these would stall every other stream.
_BAD_MESSAGE = {code for code, status in STATUS.items() if status in (413, 422, 500)}
_BAD_MESSAGE -= {"invalid_request"}


@dataclass(slots=True)
class Delivery:
    """A message that has come. It is `settled` once it is stored, or refused for good."""

    message: Publication
    received: float
    tag: str = ""
    settled: bool = False


@dataclass(frozen=True)
class Feeding:
    """What all of a bridge's feeds share.

    Attributes
    ----------
    period, max_age : float or None
        For the streams that the bridge creates.
    settle : callable
        Is given deliveries that are stored, or one that is refused and the reason.
    connecting : asyncio.Semaphore
        Keeps a fleet from connecting all at once.
    """

    client: AsyncClient
    period: float | None
    max_age: float | None
    settle: Callable[[list[Delivery], ServiceError | None], None]
    connecting: asyncio.Semaphore


class Feed:
    """Sends one stream's messages in order. What piles up during one frame makes the next."""

    def __init__(self, stream: str, shared: Feeding) -> None:
        self._stream, self._shared = stream, shared
        self._queue: deque[Delivery] = deque()
        self._arrived = asyncio.Event()
        self._name = secrets.token_hex(12)
        self._warnings: set[str] = set()

    def put(self, delivery: Delivery) -> None:
        """Queue a message."""
        self._queue.append(delivery)
        self._arrived.set()

    async def run(self) -> None:
        """Send until cancelled. It raises any error that no message or stream caused."""
        while True:
            await self._wait_for_message()
            try:
                await self._send_while_unchanged()
            except ServiceError as error:
                self._name = secrets.token_hex(12)
                if error.code in _BAD_MESSAGE:
                    self._settle(1, error)
                elif error.code in _CLOSED:
                    self._settle(len(self._queue), error)
                elif error.code not in _LOST_PLACE:
                    raise

    async def _wait_for_message(self) -> None:
        while not self._queue:
            self._arrived.clear()
            await self._arrived.wait()

    async def _send_while_unchanged(self) -> None:
        """Send on one connection, until the stream may differ from what was last read of it."""
        async with contextlib.AsyncExitStack() as stack:
            async with self._shared.connecting:
                producer = await stack.enter_async_context(self._producer())
                description = producer.description
                decoder = Decoder(description and description.config, self._note)
                if description is None:
                    return await self._create(decoder)
            if self._shared.period not in (None, description.config.period):
                self._warn_once("--period does not apply: the stream exists, with another or none")
            stale_at = time.monotonic() + _FRESH_SECONDS
            size = largest = min(_FRAME_SAMPLES, description.max_frame_samples)
            while True:
                await self._wait_for_message()
                count = 1
                try:
                    count, samples = self._next_frame(decoder, size)
                    await self._store(producer, samples)
                except DeliveryError:
                    raise
                except ServiceError as error:
                    if time.monotonic() > stale_at:  # The stream may have been changed to fit.
                        return None
                    size = max(1, count // 2)  # A frame is refused whole, so close in on the cause.
                    if count == 1:
                        self._settle(1, error)
                else:
                    self._settle(count)
                    size = min(2 * size, largest)

    async def _create(self, decoder: Decoder) -> None:
        """The first message makes the stream, and so names its channels."""
        _, samples = self._next_frame(decoder, 1)
        period = self._shared.period or (DEFAULT_PERIOD if decoder.has_readings else None)
        max_age = self._shared.max_age if period else None
        async with self._producer(period=period, max_age=max_age) as producer:
            await self._store(producer, samples)
        log.info(
            "Created %s%s", self._stream, f", with a sample every {period:g} s" if period else ""
        )
        self._settle(1)

    def _producer(self, **options: Any) -> AsyncProducer:
        return self._shared.client.producer(
            self._stream, name=self._name, results=False, retry_for=None, dedupe=True, **options
        )

    def _next_frame(self, decoder: Decoder, size: int) -> tuple[int, Any]:
        """How many of the first messages make a frame of up to `size` samples, and its samples."""
        parts: list[Any] = []
        for delivery in islice(self._queue, size):
            try:
                part = decoder.decode(delivery.message.payload, delivery.tag, delivery.received)
            except ServiceError:
                if not parts:
                    raise
                break
            size -= len(part)
            if parts and (size < 0 or type(part) is not type(parts[0])):
                break
            parts.append(part)
        is_objects = type(parts[0]) is list
        return len(parts), [*chain.from_iterable(parts)] if is_objects else np.concatenate(parts)

    @staticmethod
    async def _store(producer: AsyncProducer, samples: Any) -> None:
        await producer.send(samples)
        await producer.flush()

    def _settle(self, count: int, refusal: ServiceError | None = None) -> None:
        self._shared.settle([self._queue.popleft() for _ in range(count)], refusal)

    def _note(self, key: str) -> None:
        self._warn_once(f"{key!r:.100} is not a number, and is left out")

    def _warn_once(self, text: str) -> None:
        if text not in self._warnings and len(self._warnings) < 100:
            self._warnings.add(text)
            log.warning("%s: %s", self._stream, text)
