"""The bridge itself: it routes messages to feeds, and acknowledges those that are settled."""

import asyncio
import contextlib
import logging
import time
from collections import Counter, deque

from minortrack_app.bridges.mqtt.broker import Broker, Publication, Session
from minortrack_app.bridges.mqtt.feed import Delivery, Feed, Feeding
from minortrack_app.bridges.mqtt.topics import Topics
from minortrack_app.bridges.news import News, listings
from minortrack_client import AsyncClient, ServiceError
from minortrack_client.connection import Backoff
from minortrack_client.wire import dumps

log = logging.getLogger(__name__)

_WAITING_BYTES = 1 << 26
"""A broker does not hold back messages of QoS 0, so past this much they are dropped."""

_MESSAGE_BYTES = 600
_STOP_SECONDS = 5
_COUNTED_CAUSES = 10_000


class Bridge:
    """Carries a broker's messages into streams, and optionally their events back.

    Parameters
    ----------
    client : AsyncClient
    broker : Broker
    topics : Topics
    client_id : str
        The name of the bridge's session with the broker.
    period, max_age : float or None
        For the streams that it creates.
    publish : str or None
        The topic under which to publish events and conditions.

    Attributes
    ----------
    counts : Counter
        How many messages were "stored", "refused", or left out as "retained".
    """

    def __init__(
        self,
        client: AsyncClient,
        broker: Broker,
        topics: Topics,
        client_id: str,
        period: float | None = None,
        max_age: float | None = None,
        publish: str | None = None,
    ) -> None:
        self._client, self._broker, self._topics, self._id = client, broker, topics, client_id
        self._prefix = publish and publish.rstrip("/") + "/"
        self._feeding = Feeding(client, period, max_age, self._settle, asyncio.Semaphore(8))
        self._feeds: dict[str, Feed] = {}
        self._session: Session | None = None
        self._unacknowledged: deque[Delivery] = deque()
        self._interrupted: dict[int, Delivery] = {}
        """What was unacknowledged when a connection ended, by packet id."""
        self._waiting_bytes = 0
        self._received = 0.0
        self._is_stopping = False
        self._causes: Counter[tuple[str, str]] = Counter()
        self.counts = Counter(stored=0, refused=0, retained=0)

    async def run(self) -> None:
        """Work until cancelled, and then a little longer for the messages that have come."""
        async with asyncio.TaskGroup() as self._tasks:
            connection = self._tasks.create_task(self._stay_connected())
            try:
                await asyncio.wait([connection])
            finally:
                self._is_stopping, deadline = True, time.monotonic() + _STOP_SECONDS
                while self._waiting_bytes and not connection.done() and time.monotonic() < deadline:
                    await asyncio.sleep(0.05)

    async def _stay_connected(self) -> None:
        backoff = Backoff(None)
        while True:
            self._session = session = Session(self._broker, self._id, self._take)
            try:
                await session.open(self._topics.filters)
                backoff.succeed()
                log.info("Subscribed to %s on %s", " ".join(self._topics.filters), self._broker)
                await self._serve(session)
            except ServiceError as error:
                failure = error
            finally:
                session.close()
            self._interrupted |= {d.message.packet: d for d in self._unacknowledged}
            self._unacknowledged.clear()
            await backoff.wait(failure)

    async def _serve(self, session: Session) -> None:
        work = [session.wait_until_lost(), *([self._publish(session)] if self._prefix else [])]
        tasks = [asyncio.create_task(coroutine) for coroutine in work]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    def _take(self, message: Publication) -> None:
        if self._is_stopping:  # The broker keeps it for the next run.
            return None
        earlier = self._interrupted.pop(message.packet, None)
        if earlier and earlier.message._replace(is_resent=True) == message:
            self._unacknowledged.append(earlier)
            return self._acknowledge()
        # No two times are equal, so that the server takes no message for another's redelivery.
        self._received = max(time.time(), self._received + 1e-6)
        delivery, topic = Delivery(message, self._received), message.topic
        if message.qos:
            self._unacknowledged.append(delivery)
        if message.is_retained or (self._prefix and topic.startswith(self._prefix)):
            self.counts["retained"] += message.is_retained
            delivery.settled = True
            return self._acknowledge()
        self._waiting_bytes += len(message.payload) + _MESSAGE_BYTES
        try:
            if not message.qos and self._waiting_bytes > _WAITING_BYTES:
                raise ServiceError("overloaded", "it has QoS 0, and too many wait for the server")
            stream, delivery.tag = self._topics.route(topic)
        except ServiceError as error:
            return self._settle([delivery], error)
        if stream not in self._feeds:
            self._feeds[stream] = Feed(stream, self._feeding)
            self._tasks.create_task(self._feeds[stream].run())
        return self._feeds[stream].put(delivery)

    def _settle(self, deliveries: list[Delivery], refusal: ServiceError | None) -> None:
        for delivery in deliveries:
            delivery.settled = True
            self._waiting_bytes -= len(delivery.message.payload) + _MESSAGE_BYTES
            if refusal:
                self._report(delivery.message, refusal)
        self.counts["refused" if refusal else "stored"] += len(deliveries)
        self._acknowledge()

    def _acknowledge(self) -> None:
        """MQTT wants messages acknowledged in the order in which they came."""
        settled = []
        while self._unacknowledged and self._unacknowledged[0].settled:
            settled.append(self._unacknowledged.popleft().message)
        if settled and self._session:
            self._session.acknowledge(settled)

    def _report(self, message: Publication, refusal: ServiceError) -> None:
        """Name a topic's first refusal of each kind, and then its 10th, its 100th and so on."""
        cause = message.topic if len(self._causes) < _COUNTED_CAUSES else "", refusal.code
        self._causes[cause] += 1
        if str(count := self._causes[cause]).rstrip("0") == "1":
            start = message.payload[:60].decode(errors="replace")
            text = "Refused %r on %.200r (%d so far of this kind): %s"
            log.warning(text, start, message.topic, count, refusal)

    async def _publish(self, session: Session) -> None:
        """Publish the events and the condition of each stream that this bridge has ever fed."""
        conditions: dict[str, str] = {}
        with contextlib.closing(News(self._client, self._id, self._prefix)) as news:
            async for listing in listings(self._client):
                statuses = [s for s in listing if s.id in self._feeds or s.id in news]
                notices = await news.gather(statuses, most=1000)
                for status, event, _ in notices:
                    if event:
                        payload = dumps({"stream": status.id, "event": event})
                        await session.publish(f"{self._prefix}{status.id}/event", payload)
                news.mark_told(notices)
                for status in statuses:
                    if conditions.get(status.id) != status.condition:
                        payload = dumps({"stream": status.id, "condition": status.condition})
                        await session.publish(f"{self._prefix}{status.id}/condition", payload, True)
                        conditions[status.id] = status.condition
