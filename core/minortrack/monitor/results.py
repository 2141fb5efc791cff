"""What a monitor hands back."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minortrack.covariance import CentredMoments
from minortrack.samples import Array

Signal = Literal["alarm", "off_baseline"]
Outcome = Literal["recovered", "persisted"]

LOOKBACK = 2000
"""How far before the batch that reports it an event may begin, peak or end, after a warm-up."""


class Event(NamedTuple):
    """One change in the plant or its sensors, of which a person should be told.

    Attributes
    ----------
    signal : {"alarm", "off_baseline", "sensor"}
        A sudden change, a slow one, or channels that are frozen or without values.
    start, end : int, and int or None
        Its first sample, and the one after its last. `end` is None while it is open.
    peak, peak_sample : float, int
        The highest score so far, and when. The fields below describe that moment.
    contributions : ndarray of shape (n,)
        Each channel's part in it, averaged like the score.
    suspect : int
        The channel with the largest contribution.
    reading, estimate : float or complex
        What it read, and what the other channels say it should have read.
    channels : tuple of str
        The names of all channels.
    outcome : {"recovered", "persisted"} or None
        Whether the change went away, or stayed and was learned. None while it is open.
    suspects : tuple of int
        Every channel that the data cannot tell from `suspect`, that one first.
    sample, mean : ndarray of shape (n * (lags + 1),)
        The values at the peak, oldest first, and their mean in the model that judged them. They
        are NaN for a sensor event.
    baseline : CentredMoments
        The baseline's mean and covariance when the event was reported, with a column for each
        value of `sample`.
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
    outcome: Outcome | None
    suspects: tuple[int, ...]
    sample: Array
    mean: Array
    baseline: CentredMoments | None = None

    @property
    def key(self) -> tuple[str, int, int | None]:
        """What identifies the event from one report to the next."""
        return self.signal, self.start, self.suspect if self.signal == "sensor" else None

    @property
    def suspect_name(self) -> str:
        return self.channels[self.suspect]

    @property
    def suspect_names(self) -> tuple[str, ...]:
        return tuple(self.channels[j] for j in self.suspects)

    def top(self, k: int = 3) -> dict[str, float]:
        """The k largest contributions by channel name, largest first."""
        order = np.argsort(-self.contributions, kind="stable")[:k]
        return {self.channels[j]: float(self.contributions[j]) for j in order}


class MonitorResult(NamedTuple):
    """What a monitor made of one batch.

    Attributes
    ----------
    score, baseline_score : ndarray of shape (N,)
        Against the adapting model and the frozen one. Both are 0 until the monitor is ready.
    alarm, off_baseline : ndarray of shape (N,)
        Where those scores are above 1.
    events : list of Event
        Those that began, went on or ended. New ones come in the order in which they became sure.
    """

    score: Array
    alarm: NDArray[np.bool_]
    off_baseline: NDArray[np.bool_]
    baseline_score: Array
    events: list[Event]


class Diagnosis(NamedTuple):
    """Samples judged one by one.

    Attributes
    ----------
    score, baseline_score : ndarray of shape (N,)
    contributions : ndarray of shape (N, n)
    suspect : ndarray of shape (N,)
        The channel with the largest contribution.
    estimates : ndarray of shape (N, n)
        What the other channels say each one should have read.
    channels : tuple of str
    """

    score: Array
    baseline_score: Array
    contributions: Array
    suspect: NDArray[np.intp]
    estimates: Array
    channels: tuple[str, ...]

    def by_channel(self) -> dict[str, Array]:
        """The contributions under their channels' names, ready for `pandas.DataFrame`."""
        return dict(zip(self.channels, self.contributions.T, strict=True))
