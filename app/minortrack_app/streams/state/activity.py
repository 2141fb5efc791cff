"""How fast samples are arriving."""

import math
from dataclasses import dataclass

_SECONDS = 5.0


@dataclass
class Activity:
    """A count of samples that fades with time."""

    faded_count: float = 0.0
    since: float = 0.0
    updated: float | None = None

    def add(self, count: int, time: float) -> None:
        fading = self._fading(time)
        if fading < 1e-3:  # after a long pause, measure afresh
            self.since = time
        self.faded_count = self.faded_count * fading + count
        self.updated = time

    def rate(self, now: float) -> float:
        """Samples a second."""
        span = _SECONDS * -math.expm1(-max(now - self.since, 1) / _SECONDS)
        return round(self.faded_count * self._fading(now) / span, 3)

    def _fading(self, now: float) -> float:
        return 0.0 if self.updated is None else math.exp(-max(now - self.updated, 0) / _SECONDS)
