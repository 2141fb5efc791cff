"""What a monitor hands back."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minortrack.samples import Array

Signal = Literal["alarm", "off_baseline"]

LOOKBACK = 2000
"""How far before the batch that reports it an event may begin, peak or end."""


class Event(NamedTuple):
    """One episode: an unbroken run of samples on which a signal was raised.

    `end` is the first sample after the run, or None while it lasts. The other fields describe
    the highest score so far: each channel's contribution, averaged like the score, the channel
    with the largest one, what it read, and what the other channels say it should have read.
    """

    signal: Signal | Literal["sensor"]
    start: int
    end: int | None
    peak: float
    peak_sample: int
    contributions: Array
    suspect: int
    reading: float | complex
    estimate: float | complex
    channels: tuple[str, ...]
    outcome: Literal["recovered", "persisted"] | None
    suspects: tuple[int, ...]

    @property
    def suspect_name(self) -> str:
        return self.channels[self.suspect]

    def top(self, k: int = 3) -> dict[str, float]:
        """The k largest contributions by channel name, largest first."""
        order = np.argsort(-self.contributions, kind="stable")[:k]
        return {self.channels[j]: float(self.contributions[j]) for j in order}


class MonitorResult(NamedTuple):
    """One value for each sample of a batch, and the episodes that it began, continued or ended.

    A signal is raised where its score is above 1. Both scores are 0 in the warm-up.
    """

    score: Array
    alarm: NDArray[np.bool_]
    off_baseline: NDArray[np.bool_]
    baseline_score: Array
    events: list[Event]


class Diagnosis(NamedTuple):
    """Samples judged one by one. `contributions` and `estimates` have a column per channel."""

    score: Array
    baseline_score: Array
    contributions: Array
    suspect: NDArray[np.intp]
    estimates: Array
    channels: tuple[str, ...]

    def by_channel(self) -> dict[str, Array]:
        """The contributions under their channels' names, ready for `pandas.DataFrame`."""
        return dict(zip(self.channels, self.contributions.T, strict=True))
