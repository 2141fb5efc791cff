"""Rows that wait to be learned."""

from typing import Any

import numpy as np

from minortrack.numerics.jit import kernel
from minortrack.samples import Array

HOLD = 20  # samples after an alarm that are not learned, since a fault may only have dipped


class Backlog:
    """A fixed number of places for rows that were scored well clear of any alarm."""

    def __init__(self, capacity: int, width: int, dtype: np.dtype[Any]) -> None:
        self._rows = np.zeros((capacity, width), dtype)
        self._is_missing = np.zeros((capacity, width), bool)  # saved state holds no NaN
        self._counts = np.zeros(2, np.int64)  # rows kept; samples still to hold back

    def offer(self, rows: Array, scores: Array) -> None:
        _keep_normal(rows, scores, self._rows, self._is_missing, self._counts)

    def take(self) -> Array:
        """Remove and return the rows, with NaN for missing values."""
        n_kept = self._counts[0]
        rows = np.where(self._is_missing[:n_kept], np.nan, self._rows[:n_kept])
        self._rows[:n_kept] = self._is_missing[:n_kept] = self._counts[0] = 0
        return rows

    def state_arrays(self) -> dict[str, Array]:
        return {
            "rows": self._rows,
            "is_missing": self._is_missing,
            "n_kept": self._counts[:1],
            "hold": self._counts[1:],
        }


@kernel
def _keep_normal(X: Array, scores: Array, rows: Array, is_missing: Array, counts: Array) -> None:
    n_kept, hold = counts[0], counts[1]
    for i in range(len(X)):
        if scores[i] > 1:
            hold = HOLD
        elif hold > 0:
            hold -= 1
        elif n_kept < len(rows):
            for j in range(X.shape[1]):
                is_missing[n_kept, j] = np.isnan(X[i, j])
                rows[n_kept, j] = 0 if is_missing[n_kept, j] else X[i, j]
            n_kept += 1
    counts[0], counts[1] = n_kept, hold
