"""A table of any length in little memory: recent records whole, older ones as maxima of runs."""

from collections.abc import Mapping, Sequence

import numpy as np

from minortrack.samples import Array

_RUN = 8
_COARSE_CAPACITY = 1024


class Peaks:
    """Each level holds the maxima of runs of 8 records of the level below, the latest few only.

    A record is a column. Its first field must rise from one to the next, as sample numbers do.

    >>> peaks = Peaks(n_fields=2, capacity=8)
    >>> peaks.extend(np.array([np.arange(32), np.arange(32) == 3]))
    >>> peaks.thinned(since=0, points=2)
    array([[15., 31.],
           [ 1.,  0.]])
    """

    def __init__(self, n_fields: int, capacity: int) -> None:
        self._n_fields = n_fields
        self._levels = [Ring(n_fields, capacity)]

    def extend(self, records: Array) -> None:
        for level in self._levels:  # the list may grow on the way
            unfinished = level.count % _RUN
            if unfinished + records.shape[1] < _RUN:
                level.extend(records)
                return
            runs = np.hstack([level.latest(unfinished), records]) if unfinished else records
            level.extend(records)
            records = runs[:, : runs.shape[1] // _RUN * _RUN]
            for _ in range(_RUN.bit_length() - 1):  # far faster than max over a short axis
                records = np.maximum(records[:, ::2], records[:, 1::2])
            if level is self._levels[-1]:
                self._levels.append(Ring(self._n_fields, _COARSE_CAPACITY))

    def latest(self, count: int) -> Array:
        return self._levels[0].latest(count)

    def covering(self, since: float) -> Array:
        """The finest maxima that cover every record whose first field is `since` or more."""
        *finer, level = self._levels[: self._depth(since) + 1]
        newer = [each.latest(each.count % _RUN) for each in reversed(finer)]
        records = np.hstack([level.latest(level.count), *newer])
        return records[:, records[0] >= since]

    def run_length(self, since: float) -> int:
        """How many records the first of those maxima stands for."""
        return int(_RUN ** self._depth(since))

    def thinned(self, since: float, points: int, until: float = np.inf) -> Array:
        """The same in at most `points` maxima, up to the run that reaches `until`."""
        records = self.covering(since)
        records = records[:, : np.searchsorted(records[0], until) + 1 if until >= since else 0]
        if records.shape[1] <= points:
            return records
        return np.maximum.reduceat(records, np.arange(points) * records.shape[1] // points, axis=1)

    def select(self, fields: Sequence[int | None]) -> None:
        """Keep these fields, in this order. None adds one that has been 0 all along."""
        self._n_fields = len(fields)
        for level in self._levels:
            level.select(fields)

    def get_state(self) -> dict[str, Array]:
        state = {str(depth): level.latest(level.count) for depth, level in enumerate(self._levels)}
        return state | {"count": np.array(self._levels[0].count, np.int64)}

    def set_state(self, state: Mapping[str, Array]) -> None:
        """For a table that is still empty."""
        count = int(state["count"])
        self._levels += [Ring(self._n_fields, _COARSE_CAPACITY) for _ in range(len(state) - 2)]
        for depth, level in enumerate(self._levels):
            level.restore(state[str(depth)], count // _RUN**depth)

    def _depth(self, since: float) -> int:
        """That of the finest level which reaches back so far. The coarsest has lost nothing."""
        return next(depth for depth, level in enumerate(self._levels) if level.reaches(since))


class Ring:
    """The latest `capacity` records. It takes memory only as it fills."""

    def __init__(self, n_fields: int, capacity: int) -> None:
        self.count = 0
        self._capacity = capacity
        self._records = np.empty((n_fields, 0))

    def extend(self, records: Array) -> None:
        self.count += records.shape[1]
        size = self._records.shape[1]
        if size < min(self.count, self._capacity):
            grown = np.empty((len(self._records), min(2 * self.count, self._capacity)))
            grown[:, :size] = self._records
            self._records = grown
        records = records[:, -self._capacity :]
        older, newer = self._slots(records.shape[1])
        older[...] = records[:, : older.shape[1]]
        newer[...] = records[:, older.shape[1] :]

    def latest(self, count: int) -> Array:
        return np.hstack(self._slots(min(count, self.count, self._capacity)))

    def reaches(self, since: float) -> bool:
        oldest = self.count % self._capacity
        return self.count <= self._capacity or bool(self._records[0, oldest] <= since)

    def select(self, fields: Sequence[int | None]) -> None:
        zeros = np.zeros(self._records.shape[1])
        self._records = np.array([zeros if i is None else self._records[i] for i in fields])

    def restore(self, records: Array, count: int) -> None:
        expected = (len(self._records), min(count, self._capacity))
        if records.shape != expected or not np.isfinite(records).all():
            raise ValueError("the history does not fit the stream")
        self.count = count - records.shape[1]
        self.extend(records)

    def _slots(self, count: int) -> tuple[Array, Array]:
        """Where the latest `count` records lie: before the wrap, and after it."""
        start = (self.count - count) % self._capacity
        older = self._records[:, start : start + count]
        return older, self._records[:, : count - older.shape[1]]
