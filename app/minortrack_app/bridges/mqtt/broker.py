"""One connection to an MQTT 5 broker: paho's protocol, driven by asyncio."""

import asyncio
import socket
import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from minortrack_client import ServiceError

MAX_UNACKNOWLEDGED = 5000
"""Messages. It is below the number of samples by which a stream recognises a redelivery."""

_SESSION_SECONDS = 7 * 24 * 3600
_KEEPALIVE_SECONDS = 20
_READS_PER_TURN = 500
_PASSING_REFUSALS = (
    "Server unavailable",
    "Server busy",
    "Quota exceeded",
    "Connection rate exceeded",
)


class Publication(NamedTuple):
    """A message from the broker. paho's own has many parts, which would keep the collector busy."""

    topic: str
    payload: bytes
    packet: int
    qos: int
    is_retained: bool
    is_resent: bool


@dataclass(frozen=True)
class Broker:
    """Where a broker is, and how to log in."""

    host: str
    port: int
    tls: ssl.SSLContext | None
    username: str | None
    password: str | None = field(repr=False)

    @classmethod
    def at(
        cls,
        address: str,
        username: str | None,
        password: str | None,
        ca_file: Path | None,
        certificate: Path | None,
    ) -> Self:
        """Read an address. Raises ValueError, without repeating it, as it may hold a password."""
        try:
            parts = urlsplit(address if "://" in address else f"mqtt://{address}")
            host, port = parts.hostname, parts.port or {"mqtt": 1883, "mqtts": 8883}[parts.scheme]
        except (ValueError, KeyError):
            host = None
        if (
            not host
            or parts.scheme not in ("mqtt", "mqtts")
            or parts.path.strip("/")
            or parts.query
        ):
            raise ValueError("the broker's address is like mqtt://HOST:1883 or mqtts://HOST:8883")
        tls = ssl.create_default_context(cafile=ca_file) if parts.scheme == "mqtts" else None
        if not tls and (ca_file or certificate):
            raise ValueError("a certificate needs TLS: begin the broker's address with mqtts://")
        if tls and certificate:
            tls.load_cert_chain(certificate)
        username = unquote(parts.username or "") or username
        return cls(host, port, tls, username, unquote(parts.password or "") or password)

    def __str__(self) -> str:
        return f"the broker at {self.host}:{self.port}"


class Session:
    """A connection to a persistent session. Every failure is a ServiceError.

    Parameters
    ----------
    broker : Broker
    client_id : str
        The session's name.
    on_message : callable
        Is given each message. One of QoS 1 comes again, later, unless it is acknowledged.
    """

    def __init__(
        self, broker: Broker, client_id: str, on_message: Callable[[Publication], None]
    ) -> None:
        self._broker, self._on_message = broker, on_message
        self._loop = asyncio.get_running_loop()
        self._answers: dict[int, asyncio.Future[list[ReasonCode]]] = {}
        """What the broker has yet to answer, by packet id. That of the login is 0."""
        self._lost: ServiceError | None = None
        self._has_read = False
        self._paho = paho = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            protocol=MQTTProtocolVersion.MQTTv5,
            manual_ack=True,
        )
        if broker.tls:
            paho.tls_set_context(broker.tls)
        if broker.username or broker.password:
            paho.username_pw_set(broker.username or "", broker.password)
        paho.on_connect = lambda _, __, flags, code, properties: self._answer(0, [code])
        paho.on_subscribe = lambda _, __, mid, codes, properties: self._answer(mid, codes)
        paho.on_publish = lambda _, __, mid, code, properties: self._answer(mid, [code])
        paho.on_disconnect = lambda _, __, flags, code, properties: self._lose(code)
        paho.on_message = self._take

    async def open(self, filters: Sequence[str]) -> None:
        """Log in, and subscribe with QoS 1."""
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval = _SESSION_SECONDS
        properties.ReceiveMaximum = MAX_UNACKNOWLEDGED
        broker, paho = self._broker, self._paho
        address = broker.host, broker.port, _KEEPALIVE_SECONDS
        try:
            await asyncio.to_thread(
                paho.connect, *address, clean_start=False, properties=properties
            )
        except ssl.SSLCertVerificationError as error:
            why = f"{error.verify_message}; name its authority with --broker-ca-file"
            raise ServiceError(
                "broker_refused", f"the certificate of {broker} is refused: {why}"
            ) from None
        except OSError as error:
            raise ServiceError("broker_lost", f"no answer from {broker} ({error})", True) from None
        link: Any = paho.socket()
        if link is None:
            raise ServiceError("broker_lost", f"{broker} hung up", True)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        paho.on_socket_close = self._stop_reading
        self._loop.add_reader(link, self._read)
        self._tick()
        await self._expect(0, "the login")
        await self._expect(paho.subscribe([(text, 1) for text in filters])[1] or -1, "a topic")

    async def wait_until_lost(self) -> None:
        """Raise the error that ends the connection, when it comes."""
        await self._expect(-1, "")

    async def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """Publish with QoS 1, and wait until the broker has the message."""
        await self._expect(
            self._paho.publish(topic, payload, 1, retain).mid, f"a message to {topic}"
        )

    def acknowledge(self, messages: Sequence[Publication]) -> None:
        """Let the broker forget some messages."""
        self._hold_packets(True)
        for message in messages:
            self._paho.ack(message.packet, message.qos)
        self._hold_packets(False)

    def close(self) -> None:
        """Disconnect. The session stays with the broker, which keeps its messages meanwhile."""
        self._paho.disconnect()

    def _take(self, paho: Client, userdata: Any, message: MQTTMessage) -> None:
        self._has_read = True
        flags = message.qos, message.retain, message.dup
        self._on_message(Publication(message.topic, bytes(message.payload), message.mid, *flags))

    def _read(self) -> None:
        """paho reads one packet at a time, and a turn of the event loop for each would be slow."""
        for _ in range(_READS_PER_TURN):
            self._has_read = False
            self._paho.loop_read()
            if not self._has_read:
                break
        link = self._paho.socket()
        if isinstance(link, ssl.SSLSocket) and link.pending():  # The event loop cannot see these.
            self._loop.call_soon(self._read)
        self._paho.loop_write()

    def _hold_packets(self, hold: bool) -> None:
        """paho writes each acknowledgement by itself, and Linux can join them into one packet."""
        if hasattr(socket, "TCP_CORK") and isinstance(link := self._paho.socket(), socket.socket):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, hold)

    def _stop_reading(self, paho: Client, userdata: Any, link: Any) -> None:
        self._loop.remove_reader(link)

    def _tick(self) -> None:
        if not self._lost:
            self._paho.loop_misc()
            self._paho.loop_write()
            self._loop.call_later(0.2, self._tick)

    async def _expect(self, packet: int, what: str) -> None:
        if self._lost:
            raise self._lost
        self._answers[packet] = self._loop.create_future()
        for code in await self._answers[packet]:
            if code.is_failure:
                message = f"{self._broker} refused {what}: {code}"
                raise ServiceError("broker_refused", message, str(code) in _PASSING_REFUSALS)

    def _answer(self, packet: int, codes: list[ReasonCode]) -> None:
        if (answer := self._answers.pop(packet, None)) and not answer.done():
            answer.set_result(codes)

    def _lose(self, code: ReasonCode) -> None:
        self._lost = ServiceError(
            "broker_lost", f"the link to {self._broker} was lost ({code})", True
        )
        for answer in self._answers.values():
            if not answer.done():
                answer.set_exception(self._lost)
