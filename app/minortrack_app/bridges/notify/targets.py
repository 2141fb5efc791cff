"""Where messages go. A target's address may hold a secret, so only its `label` is ever shown."""

import asyncio
from abc import ABC, abstractmethod
from typing import NamedTuple

import httpx

from minortrack_app.bridges.notify.messages import Message
from minortrack_client.wire import dumps

_TIMEOUT_SECONDS = 10


class TargetError(Exception):
    """A message was not delivered."""


class Pace(NamedTuple):
    """A target takes `burst` messages at once, and then one every `seconds`."""

    burst: int
    seconds: float
    digest_size: int


class Target(ABC):
    """A receiver of messages."""

    address: str
    label: str
    pace: Pace

    @abstractmethod
    async def send(self, message: Message) -> None:
        """Deliver a message, or raise TargetError."""


class Webhook(Target):
    """An HTTP address that takes JSON."""

    pace = Pace(burst=30, seconds=5, digest_size=500)

    def __init__(self, address: str) -> None:
        try:
            url = httpx.URL(address)
        except httpx.InvalidURL:
            url = httpx.URL()
        if not url.host:
            raise ValueError("a webhook's address is like https://HOST/PATH")
        self.address, self.label = address, f"{url.scheme}://{url.netloc.decode()}"
        self._tls = httpx.create_ssl_context()

    async def send(self, message: Message) -> None:
        """POST the message's data. Only a 2xx answer counts, and no redirect is followed."""
        body, headers = dumps(message.data), {"Content-Type": "application/json"}
        try:
            async with (
                asyncio.timeout(_TIMEOUT_SECONDS),
                httpx.AsyncClient(verify=self._tls, timeout=None) as http,
                http.stream("POST", self.address, content=body, headers=headers) as response,
            ):
                if not response.is_success:
                    raise TargetError(f"{self.label} answered HTTP {response.status_code}")
        except (httpx.RequestError, TimeoutError) as error:
            why = str(error) or type(error).__name__
            raise TargetError(f"no answer from {self.label} ({why})") from None


class AppriseService(Target):
    """Mail, chat or a push service, by its Apprise address."""

    pace = Pace(burst=10, seconds=60, digest_size=100_000)

    def __init__(self, address: str) -> None:
        try:
            import apprise
        except ImportError:
            raise ValueError("mail and chat need the notify extra: pip install apprise") from None
        self.address, self.label = address, f"{address.partition('://')[0][:20]}://"
        self._service = apprise.Apprise()
        if not self._service.add(address):
            raise ValueError("a target is neither an http(s) address nor one that Apprise knows")

    async def send(self, message: Message) -> None:
        """Send the message's words, as plain text."""
        notify = self._service.notify
        if not await asyncio.to_thread(notify, message.text, message.title, body_format="text"):
            raise TargetError(f"{self.label} did not take the message")


def open_target(address: str) -> Target:
    """The target at an address. Raises ValueError, without repeating the address."""
    is_webhook = address.lower().startswith(("http://", "https://"))
    return Webhook(address) if is_webhook else AppriseService(address)
