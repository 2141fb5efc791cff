"""Channels that freeze or stop giving values, and a whole input that does."""

from typing import Any, NamedTuple

import numpy as np

from minortrack.estimator import NEVER
from minortrack.monitor.results import LOOKBACK, Event
from minortrack.numerics.jit import step
from minortrack.numerics.reference import by_reference
from minortrack.samples import Array

LEAST_RUN = 50  # samples without a new value that make an event
RUN_FACTOR = 10  # or this many times the longest such run in the warm-up
FEWEST_VALUES = 16  # a channel with fewer is a flag or a coarse sensor, and may rest for good

FROZEN, MISSING = range(2)
NOBODY = -1


@by_reference
class Runs(NamedTuple):
    """Runs of equal or missing values. Arrays have an entry for each channel, then the row."""

    longest: Array  # (2, n + 1) the longest normal run, FROZEN and MISSING
    since: Array  # the sample at which the present run began
    owner: Array  # the entry whose event covers this one, or NOBODY
    start: Array  # of an owner's event
    values: Array  # (2, n + 1) its reading, and the estimate when the event opened

    def learn(self, rows: Array) -> Array:
        """Take the normal runs from a warm-up. Returns the row at which each last run began."""
        is_gap = np.isnan(rows)
        is_new = (rows[1:] != rows[:-1]) & ~(is_gap[1:] & is_gap[:-1])
        columns = np.c_[is_new, is_new.any(axis=1)].T, np.c_[is_gap, is_gap.all(axis=1)].T
        n_values, last_starts = [len(np.unique(channel)) for channel in rows.T], []
        for j, (new, gap) in enumerate(zip(*columns, strict=True)):
            starts = np.r_[0, np.flatnonzero(new) + 1]
            runs, is_missing = np.diff(starts), gap[starts[:-1]]  # the last run may be a fault
            self.longest[:, j] = runs[~is_missing].max(initial=1), runs[is_missing].max(initial=0)
            if (n_values[j] if j < len(n_values) else len(starts)) < FEWEST_VALUES:
                self.longest[FROZEN, j] = NEVER // RUN_FACTOR
            last_starts.append(starts[-1])
        return np.array(last_starts)

    def review(self, row: Array, estimates: Array, sample: int) -> None:
        """Open an event for each run that has grown too long, after `follow_runs` found one."""
        n, runs = len(row), sample + 1 - self.since
        is_gap = np.r_[np.isnan(row), np.isnan(row).all()]
        longest = np.where(is_gap, self.longest[MISSING], self.longest[FROZEN])
        for j in [n, *range(n)]:
            if self.owner[j] == NOBODY and runs[j] >= max(LEAST_RUN, RUN_FACTOR * longest[j]):
                # Channels that stopped at about the same time have one cause.
                is_member = (j == n) | ((runs > longest) & (abs(runs - runs[j]) <= runs[j] // 2))
                self.owner[is_member & (self.owner == NOBODY)] = j
                self.start[j] = max(self.since[j] + (not is_gap[j]), sample + 1 - LOOKBACK)
                self.values[:, j] = row[j % n], estimates[j % n]

    def report(self, n_seen: int, names: tuple[str, ...], vector: Array) -> list[Event]:
        """The open events, and those whose channel has just moved. These are cleared."""
        events, n = [], len(names)
        for j in [j for j, owner in enumerate(self.owner.tolist()) if owner == j]:
            start, is_member = int(self.start[j]), self.owner == j
            end = int(self.since[j]) if self.since[j] > start else None
            suspects = (j % n, *(k for k in np.flatnonzero(is_member[:n]).tolist() if k != j % n))
            reading, estimate = self.values[:, j].tolist()
            event = Event(
                signal="sensor",
                start=start,
                end=end,
                peak=max(((end or n_seen) - start) / LEAST_RUN, 1.0),
                peak_sample=start,
                contributions=is_member[:n].astype(float),
                suspect=j % n,
                reading=reading,
                estimate=estimate,
                channels=names,
                outcome=None if end is None else "recovered",
                suspects=suspects,
                sample=np.full_like(vector, np.nan),
                mean=np.full_like(vector, np.nan),
            )
            events.append(event)
            if end is not None:
                self.owner[is_member] = NOBODY
        return events


def new_runs(n_channels: int, dtype: np.dtype[Any]) -> Runs:
    size = n_channels + 1
    longest, owner = np.full((2, size), NEVER // RUN_FACTOR), np.full(size, NOBODY)
    since, start = np.zeros((2, size), np.int64)
    return Runs(longest, since, owner, start, np.zeros((2, size), dtype))


@step
def follow_runs(sensors: Runs, X: Array, i: int, previous: Array, sample: int) -> tuple[bool, bool]:
    """Take in the newest values of X[i].

    Returns whether an event begins or ends, and whether the row is news: not empty, and not
    repeated for longer than rows normally are.
    """
    n = len(sensors.since) - 1
    first, n_gaps, is_moving, has_event = X.shape[1] - n, 0, False, False
    for j in range(n):
        value, before = X[i, first + j], previous[first + j]
        is_gap = np.isnan(value)
        is_new = value != before and not (is_gap and np.isnan(before))
        has_event |= _follow_run(sensors, j, is_new, is_gap, sample)
        n_gaps += is_gap
        is_moving |= is_new
    has_event |= _follow_run(sensors, n, is_moving, n_gaps == n, sample)
    return has_event, n_gaps < n and sample - sensors.since[n] < sensors.longest[FROZEN, n]


@step
def _follow_run(sensors: Runs, j: int, is_new: bool, is_gap: bool, sample: int) -> bool:
    if is_new:
        sensors.since[j] = sample
        return bool(sensors.owner[j] == j)
    limit = max(LEAST_RUN, RUN_FACTOR * sensors.longest[MISSING if is_gap else FROZEN, j])
    return bool(sensors.owner[j] == NOBODY and sample + 1 - sensors.since[j] >= limit)
