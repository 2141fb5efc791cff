"""Arrival times, which never go backwards."""

import time
from collections.abc import Callable

_SLOWED = 0.95


class ArrivalClock:
    """Follows a source of Unix time. If that steps back, this runs 5% slow until they meet.

    Standing still instead would make rates infinite and events instantaneous.

    >>> clock = ArrivalClock(lambda: 100.0)
    >>> clock.advance(3700.0)
    >>> 3700 <= clock.now() < 3800
    True
    """

    def __init__(self, source: Callable[[], float]) -> None:
        self._source = source
        self._anchor = (0.0, time.monotonic())

    def now(self) -> float:
        latest, when = self._anchor
        self.advance(max(self._source(), latest + _SLOWED * (time.monotonic() - when)))
        return self._anchor[0]

    def advance(self, seconds: float) -> None:
        """Never again give a time before this one."""
        if seconds > self._anchor[0]:
            self._anchor = (seconds, time.monotonic())
