"""Readings of tags that report at their own pace become one sample for each period."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

MAX_GAP = 1000
"""Periods. A longer step in time is an outage or a clock that was set, and is not filled."""


class Aligner:
    """Sample and hold: each period's sample has each channel's latest reading.

    Period k runs from ``k * period`` up to ``(k + 1) * period``, and its sample is dated by its
    start. The first reading of a later period finishes it, so no wall clock is involved, and the
    samples do not depend on how the readings are cut into batches.

    A late reading, whose period is finished, counts for the open period, unless its channel has a
    newer one. A step in time of more than `MAX_GAP` periods, either way, finishes the open period
    and goes on from the new time. So one wrong date neither floods a stream nor stalls it.

    Parameters
    ----------
    n_channels : int
    period : float
        Seconds from one sample to the next.
    max_age : float, optional
        A reading taken more than this many seconds before a sample's time is missing from it.
        By default a reading holds until the next, as suits tags that report only on change.

    Examples
    --------
    >>> aligner = Aligner(2, period=10)
    >>> readings = np.array([[1, np.nan], [np.nan, 5], [2, np.nan]])
    >>> aligner.update(readings, np.array([3.0, 7.0, 24.0]))
    (array([[1., 5.],
           [1., 5.]]), array([ 0., 10.]))
    >>> aligner.flush()
    (array([[2., 5.]]), array([20.]))
    """

    def __init__(self, n_channels: int, period: float, max_age: float | None = None) -> None:
        if not 0 < period < np.inf:
            raise ValueError(f"period must be a positive number of seconds, not {period}")
        if max_age is not None and not max_age >= 0:
            raise ValueError(f"max_age must be 0 or more seconds, not {max_age}")
        self.period = period
        self.max_age = max_age
        self._values: Array = np.full(n_channels, np.nan)
        self._read_at: Array = np.full(n_channels, -np.inf)
        # The open period and that of the last reading. Both are NaN while no period is open.
        self._open = self._last = np.nan

    def update(self, rows: Array, times: Array) -> tuple[Array, Array]:
        """Take readings, in the order of their arrival.

        Parameters
        ----------
        rows : ndarray of shape (N, n_channels)
            NaN where a row has no reading of a channel.
        times : ndarray of shape (N,)
            Seconds.

        Returns
        -------
        rows, times : ndarray
            The samples of the periods that these readings finished, with NaN for a missing value.
        """
        if not np.isfinite(times).all():
            raise ValueError("every reading needs a finite time")
        periods = self._period_of(times)
        is_set_back = periods < np.append(self._last, periods[:-1]) - MAX_GAP
        parts = [self._no_samples()]
        for start, end in pairwise([0, *np.flatnonzero(is_set_back), len(times)]):
            if start == end:
                continue
            if is_set_back[start]:
                parts.append(self.flush())
                # Otherwise readings dated by the old clock would outrank all new ones.
                self._read_at = np.minimum(self._read_at, periods[start] * self.period)
            parts.append(self._advance(rows[start:end], times[start:end], periods[start:end]))
        samples, sample_times = zip(*parts, strict=True)
        return np.concatenate(samples), np.concatenate(sample_times)

    def flush(self) -> tuple[Array, Array]:
        """Finish the open period, as at the end of a file. Returns what `update` does."""
        if np.isnan(self._open):
            return self._no_samples()
        times = np.array([self._open * self.period])
        self._open = self._last = np.nan
        return self._without_expired(self._values[None], self._read_at[None], times), times

    def get_state(self) -> dict[str, Array]:
        """All that it holds, as plain arrays."""
        periods = np.array([self._open, self._last])
        return {"values": self._values.copy(), "read_at": self._read_at.copy(), "periods": periods}

    def set_state(self, state: Mapping[str, Array]) -> None:
        """Go on from what `get_state` returned."""
        for name, own in self.get_state().items():
            if state[name].shape != own.shape:
                raise ValueError(f"the aligner's {name} must have shape {own.shape}")
        self._values, self._read_at = state["values"].copy(), state["read_at"].copy()
        self._open, self._last = state["periods"].tolist()

    def _advance(self, rows: Array, times: Array, periods: Array) -> tuple[Array, Array]:
        """`update` for readings among which the clock is not set back."""
        # Row i of these tables is the state before reading i, and the last row the state after all.
        first = periods[0] if np.isnan(self._open) else self._open
        opened = np.maximum.accumulate(np.append(first, periods))
        values = np.vstack([self._values, rows])
        dates = np.vstack([self._read_at, np.where(np.isnan(rows), -np.inf, times[:, None])])
        read_at = np.maximum.accumulate(dates)
        latest = np.maximum.accumulate((dates == read_at) * np.arange(len(dates))[:, None])
        held = np.take_along_axis(values, latest, axis=0)

        steps = np.diff(opened)
        n_finished = np.where(steps > MAX_GAP, 1, steps).astype(np.intp)
        before = np.repeat(np.arange(len(rows)), n_finished)
        place_in_gap = np.arange(len(before)) - (np.cumsum(n_finished) - n_finished)[before]
        finished = (opened[before] + place_in_gap) * self.period

        self._values, self._read_at = held[-1].copy(), read_at[-1].copy()
        self._open, self._last = opened[-1], periods[-1]
        return self._without_expired(held[before], read_at[before], finished), finished

    def _period_of(self, times: Array) -> Array:
        periods: Array = np.floor((times + _rounding(times)) / self.period)
        return periods

    def _without_expired(self, values: Array, read_at: Array, times: Array) -> Array:
        max_age = np.inf if self.max_age is None else self.max_age
        oldest = times - max_age - _rounding(times)
        return np.where(read_at < oldest[:, None], np.nan, values)

    def _no_samples(self) -> tuple[Array, Array]:
        return np.empty((0, len(self._values))), np.empty(0)


def _rounding(times: Array) -> Array:
    """How far rounding may have moved a time. Without it, 0.3 would fall before period 3 of 0.1."""
    slack: Array = 4 * np.spacing(np.abs(times))
    return slack
