"""How fast samples are arriving, and whether the next ones are overdue."""

import math
from dataclasses import dataclass, field

_RATE_SECONDS = 5.0
_BURST_SECONDS = 1.0  # Frames closer together than this count as one arrival.
_GAP_LIFETIMES = 20  # A gap is remembered for this many times its own length.
_MISSED_ARRIVALS = 3
_LEAST_SILENCE = 10.0
_SILENCE_WITHOUT_CADENCE = 86_400.0


@dataclass
class Activity:
    """The arrivals of a stream's samples, by the server's clock.

    Its cadence is the second longest of the recent gaps between arrivals. So a gateway that
    sends in bursts is judged by its pauses, and a single outage does not count as a habit.

    >>> activity = Activity()
    >>> for minute in range(5):
    ...     activity.add(1, 60.0 * minute)
    >>> activity.is_silent(now=400), activity.is_silent(now=430)
    (False, True)
    """

    faded_count: float = 0.0
    since: float = 0.0
    updated: float | None = None
    arrival: float | None = None
    """When the latest burst of frames began."""
    gaps: list[tuple[float, float]] = field(default_factory=list)
    """The length and the end of the two longest recent gaps, the longer first."""

    def add(self, count: int, time: float) -> None:
        fading = self._fading(time)
        if fading < 1e-3:  # After a long pause, the rate is measured afresh.
            self.since = time
        self.faded_count = self.faded_count * fading + count
        self.updated = time
        if self.arrival is None or time < self.arrival:
            self.arrival = time
        elif (latest := time - self.arrival) >= _BURST_SECONDS:
            recent = [(gap, end) for gap, end in self.gaps if time - end <= _GAP_LIFETIMES * gap]
            self.gaps = sorted([*recent, (latest, time)], reverse=True)[:2]
            self.arrival = time

    def rate(self, now: float) -> float:
        """Samples a second."""
        span = _RATE_SECONDS * -math.expm1(-max(now - self.since, 1) / _RATE_SECONDS)
        return round(self.faded_count * self._fading(now) / span, 3)

    def is_silent(self, now: float) -> bool:
        """Whether samples have stopped coming. A stream that never had any is not silent."""
        patience = _MISSED_ARRIVALS * self.gaps[-1][0] if self.gaps else _SILENCE_WITHOUT_CADENCE
        return self.updated is not None and now - self.updated > max(patience, _LEAST_SILENCE)

    def _fading(self, now: float) -> float:
        if self.updated is None:
            return 0.0
        return math.exp(-max(now - self.updated, 0) / _RATE_SECONDS)
