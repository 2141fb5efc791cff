"""The simulated sensors, each sending over a websocket of its own."""

import contextlib
import time
from collections.abc import Iterator

import numpy as np

from minortrack_app.demo import antenna, plant
from minortrack_client import Client, Producer

RATE = 500  # samples a second
_FRAME = 50


class Sensors:
    """The plant and the antennas, on a clock whose simulated second takes `pace` real ones."""

    def __init__(self, plant: Producer, antenna: Producer, pace: float) -> None:
        self._plant, self._antenna, self._pace = plant, antenna, pace
        self._rng = np.random.default_rng(0)
        self._sent = 0
        self._due = time.monotonic()

    @property
    def now(self) -> float:
        """The simulated time, in seconds."""
        return self._sent / RATE

    def run(self, seconds: float) -> None:
        """Send some simulated seconds, and wait until the server has learned every sample."""
        for _ in range(round(seconds * RATE / _FRAME)):
            times = (self._sent + np.arange(_FRAME)) / RATE
            self._plant.send(plant.read(times, self._rng))
            self._antenna.send(antenna.read(times, self._rng))
            self._sent += _FRAME
            # After a pause, such as a laptop's sleep, at most a second is made up for.
            now = time.monotonic()
            self._due = max(self._due, now - 1) + self._pace * _FRAME / RATE
            time.sleep(max(0, self._due - now))
        self._plant.flush()
        self._antenna.flush()


@contextlib.contextmanager
def connected_sensors(client: Client, pace: float) -> Iterator[Sensors]:
    """Create the demo's streams, or reset those of an earlier demo, and connect to them."""
    for source in (plant, antenna):
        if client.create(source.STREAM, **source.CONFIG).n_samples:
            client.reset(source.STREAM)
    with (
        client.producer(plant.STREAM, results=False) as first,
        client.producer(antenna.STREAM, results=False) as second,
    ):
        yield Sensors(first, second, pace)
