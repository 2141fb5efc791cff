"""The synchronous client: the asyncio one, run on a thread of its own.

That thread also keeps reconnecting and resending while the caller does other things.
"""

import asyncio
import functools
import threading
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from numpy.typing import ArrayLike

from minortrack_client.chunks import Samples
from minortrack_client.client import AsyncClient, ProducerOptions
from minortrack_client.connection import DEFAULT_URL, Verify
from minortrack_client.documents import Document
from minortrack_client.outbox import Receipt
from minortrack_client.producer import AsyncProducer
from minortrack_client.subscription import AsyncSubscription

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(method(self._client, *args, **kwargs))

    return functools.update_wrapper(call, method)


class Client:
    """A minortrack server. Threads may share a client.

    It takes the parameters of `AsyncClient`, and has all its methods, which here block.

    Examples
    --------
    >>> with Client("localhost:8000") as client:
    ...     client.url
    'http://localhost:8000'
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        token: str | None = None,
        verify: Verify = True,
        timeout: float = 60,
    ) -> None:
        self._client = AsyncClient(url, token=token, verify=verify, timeout=timeout)
        self.url = self._client.url
        self._loop, stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(
            target=_serve, args=(self._loop, self._client, stop), name="minortrack", daemon=True
        )
        self._thread.start()
        self._stop = weakref.finalize(self, self._loop.call_soon_threadsafe, stop.set)
        self._stop.atexit = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()

    def close(self) -> None:
        """Close the client's connections, as the end of its `with` block does."""
        self._stop()
        self._thread.join()

    def producer(self, stream: str, **options: Unpack[ProducerOptions]) -> "Producer":
        """Make a lasting connection for samples. `AsyncClient.producer` lists the options."""
        return Producer(self, self._client.producer(stream, **options))

    def subscribe(
        self, stream: str, *, results: bool = True, retry_for: float | None = 60
    ) -> "Subscription":
        """Follow a stream's results and events. `AsyncClient.subscribe` lists the options."""
        messages = self._client.subscribe(stream, results=results, retry_for=retry_for)
        return Subscription(self, messages)

    push = _blocking(AsyncClient.push)
    create = _blocking(AsyncClient.create)
    configure = _blocking(AsyncClient.configure)
    describe = _blocking(AsyncClient.describe)
    streams = _blocking(AsyncClient.streams)
    delete = _blocking(AsyncClient.delete)
    reset = _blocking(AsyncClient.reset)
    rebaseline = _blocking(AsyncClient.rebaseline)
    laws = _blocking(AsyncClient.laws)
    components = _blocking(AsyncClient.components)
    direction_cosines = _blocking(AsyncClient.direction_cosines)
    residuals = _blocking(AsyncClient.residuals)
    history = _blocking(AsyncClient.history)
    bearings = _blocking(AsyncClient.bearings)
    dictionary = _blocking(AsyncClient.dictionary)
    score = _blocking(AsyncClient.score)
    reconcile = _blocking(AsyncClient.reconcile)
    encode = _blocking(AsyncClient.encode)
    alarms = _blocking(AsyncClient.alarms)
    alarm = _blocking(AsyncClient.alarm)
    alarm_changes = _blocking(AsyncClient.alarm_changes)
    acknowledge = _blocking(AsyncClient.acknowledge)
    directions = _blocking(AsyncClient.directions)
    calibration = _blocking(AsyncClient.calibration)
    beamformer = _blocking(AsyncClient.beamformer)
    tones = _blocking(AsyncClient.tones)
    regression = _blocking(AsyncClient.regression)
    denoise = _blocking(AsyncClient.denoise)
    producer_mark = _blocking(AsyncClient.producer_mark)
    export_snapshot = _blocking(AsyncClient.export_snapshot)
    import_snapshot = _blocking(AsyncClient.import_snapshot)
    health = _blocking(AsyncClient.health)
    metrics = _blocking(AsyncClient.metrics)
    request = _blocking(AsyncClient.request)

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        if not self._stop.alive:
            work.close()
            raise RuntimeError("this client is closed")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C, the call must not go on in the background.


def _serve(loop: asyncio.AbstractEventLoop, client: AsyncClient, stop: asyncio.Event) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(stop.wait())
        runner.run(client.close())


class Producer:
    """The blocking form of `AsyncProducer`, from `Client.producer`. Threads may share it."""

    def __init__(self, client: Client, producer: AsyncProducer) -> None:
        self._client, self._producer = client, producer
        self.stream, self.name = producer.stream, producer.name

    @property
    def acknowledged(self) -> int:
        """How many of this producer's samples the server has stored."""
        return self._producer.acknowledged

    @property
    def next_frame(self) -> int:
        """The number of the first frame that the server has not acknowledged."""
        return self._producer.next_frame

    def send(self, X: Samples, times: ArrayLike | None = None) -> Receipt:
        """Queue a copy of one sample or many, as `AsyncProducer.send` does."""
        outbox, chunks = self._producer._prepare(X, times)
        while room := outbox.room():
            room.result()
        return self._producer._add(outbox, chunks)

    def update(self, X: Samples, times: ArrayLike | None = None) -> Document:
        """Send samples, and wait for their results."""
        return self.send(X, times).result()

    def flush(self, timeout: float | None = None) -> None:
        """Wait until all that was sent is stored, or raise TimeoutError and go on trying."""
        self._client._run(asyncio.wait_for(self._producer.flush(), timeout))

    def __enter__(self) -> Self:
        self._client._run(self._producer.__aenter__())
        return self

    def __exit__(self, *exception: Any) -> None:
        self._client._run(self._producer.__aexit__(*exception))


class Subscription:
    """The blocking form of `AsyncSubscription`, from `Client.subscribe`."""

    def __init__(self, client: Client, messages: AsyncSubscription) -> None:
        self._client, self._messages = client, messages

    def receive(self, timeout: float | None = None) -> Document | None:
        """Wait for the next message.

        Parameters
        ----------
        timeout : float, optional
            Seconds after which to raise TimeoutError.

        Returns
        -------
        Document or None
            None once the stream has been deleted.
        """
        return self._client._run(asyncio.wait_for(anext(self._messages, None), timeout))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Document:
        if (message := self.receive()) is None:
            raise StopIteration
        return message

    def __enter__(self) -> Self:
        self._client._run(self._messages.__aenter__())
        return self

    def __exit__(self, *exception: Any) -> None:
        self._client._run(self._messages.__aexit__())
