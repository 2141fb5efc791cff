"""Readings of tags that report at their own pace become one sample for each period."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

MAX_GAP = 1000
"""Periods. A longer step in time is an outage or a clock that was set, and is not filled."""

_NEVER = complex(-np.inf, 0)


class Schedule(NamedTuple):
    """What each of some readings does to the periods. It follows from their times alone."""

    n_finished: Array
    """How many samples it finishes."""
    is_late: Array
    """Whether its own period was finished before it came, or it sets the clock back."""
    open_period: Array
    """The period that is open when it comes."""
    era: Array
    """How often these readings have set the clock back, up to and including this one."""


class PeriodClock:
    """Which period is open. A copy can tell what readings would do before they are taken."""

    def __init__(self, period: float) -> None:
        self.period = period
        # The open period and that of the last reading. Both are NaN while no period is open.
        self.open = self.last = np.nan

    def period_of(self, times: Array) -> Array:
        return np.asarray(np.floor((times + _rounding(times)) / self.period))

    def advance(self, times: Array) -> Schedule:
        """Move on by at least one reading."""
        periods = self.period_of(times)
        if np.isnan(self.open):
            self.open = self.last = periods[0]
        if self.last == self.open and (periods == self.open).all():  # The usual lone reading is so.
            none = np.zeros(len(periods), np.intp)
            return Schedule(none, none.astype(bool), periods, none)
        periods = np.append(self.last, periods)
        is_set_back = periods[1:] < periods[:-1] - MAX_GAP
        era = np.cumsum(is_set_back)
        # numpy orders complex numbers by their real parts first, so each era has its own maximum.
        opened = np.maximum.accumulate(np.append(1j * self.open, era + 1j * periods[1:])).imag
        steps = opened[1:] - opened[:-1]
        n_finished = np.where(is_set_back | (steps > MAX_GAP), 1, steps).astype(np.intp)
        self.open, self.last = opened[-1], periods[-1]
        return Schedule(n_finished, periods[1:] < opened[:-1], opened[:-1], era)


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
        So is one dated as long after its period, by a clock that has since gone back. By default
        a reading holds until the next, as suits tags that report only on change.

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
        self.clock = PeriodClock(period)
        self.max_age = max_age
        self._values: Array = np.full(n_channels, np.nan)
        # Each value's era and time as one complex number, so that the greatest is the latest.
        self._dates: Array = np.full(n_channels, _NEVER)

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
        if not len(times):
            return self._no_samples()
        n_finished, _, open_period, era = self.clock.advance(times)

        # Row i of these tables is the state before reading i, and the last row the state after all.
        values = np.vstack([self._values, rows])
        dates = np.where(np.isnan(rows), _NEVER, (era + 1j * times)[:, None])
        dates = np.vstack([self._dates, dates])
        newest = np.maximum.accumulate(dates)
        source = np.maximum.accumulate((dates == newest) * np.arange(len(dates))[:, None])
        held = np.take_along_axis(values, source, axis=0)
        self._values, self._dates = held[-1].copy(), newest[-1] - era[-1]

        reading = np.repeat(np.arange(len(rows)), n_finished)
        place_in_gap = np.arange(len(reading)) - (np.cumsum(n_finished) - n_finished)[reading]
        return self._samples(held[reading], newest[reading], open_period[reading] + place_in_gap)

    def runs(self, times: Array) -> Array:
        """Numbers from 0 for readings, shared by consecutive ones that one row can hold.

        These count from the same sample up to the same sample, whichever of their times they get.
        """
        # Both periods rise with the time, so their sum changes whenever either does.
        ends = self.clock.period_of(times) + self.clock.period_of(times + (self.max_age or 0))
        return np.cumsum(np.diff(ends, prepend=ends[:1]) != 0)

    def flush(self) -> tuple[Array, Array]:
        """Finish the open period at the end of the readings. Returns what `update` does."""
        if np.isnan(self.clock.open):
            return self._no_samples()
        periods = np.array([self.clock.open])
        self.clock = PeriodClock(self.clock.period)
        return self._samples(self._values[None], self._dates[None], periods)

    def add_channels(self, count: int) -> None:
        """Make room for more channels, after the others. They are missing until they are read."""
        self._values = np.append(self._values, np.full(count, np.nan))
        self._dates = np.append(self._dates, np.full(count, _NEVER))

    def get_state(self) -> dict[str, Array]:
        """All that it holds, as plain arrays."""
        periods = np.array([self.clock.open, self.clock.last])
        return {"values": self._values.copy(), "dates": self._dates.copy(), "periods": periods}

    def set_state(self, state: Mapping[str, Array]) -> None:
        """Go on from what `get_state` returned."""
        for name, own in self.get_state().items():
            if state[name].shape != own.shape:
                raise ValueError(f"the aligner's {name} must have shape {own.shape}")
        self._values, self._dates = state["values"].copy(), state["dates"].copy()
        self.clock.open, self.clock.last = state["periods"].tolist()

    def _samples(self, values: Array, dates: Array, periods: Array) -> tuple[Array, Array]:
        times = periods * self.clock.period
        if self.max_age is None:
            return values.copy(), times
        ages, limit = times[:, None] - dates.imag, (self.max_age + _rounding(times))[:, None]
        is_stale = (ages > limit) | (ages <= -self.clock.period - self.max_age)
        return np.where(is_stale, np.nan, values), times

    def _no_samples(self) -> tuple[Array, Array]:
        return np.empty((0, len(self._values))), np.empty(0)


def _rounding(times: Array) -> Array:
    """How far rounding may have moved a time. Without it, 0.3 would fall before period 3 of 0.1."""
    slack: Array = 4 * np.spacing(np.abs(times))
    return slack
