"""Rows that wait to be learned."""

from typing import Any, NamedTuple

import numpy as np

from minortrack.numerics.jit import kernel, step
from minortrack.samples import Array


class Backlog(NamedTuple):
    rows: Array
    is_missing: Array  # saved state holds no NaN
    n_kept: Array  # (1,)

    def take(self) -> Array:
        """Remove and return the rows, with NaN for missing values."""
        n = self.n_kept.item()
        rows = np.where(self.is_missing[:n], np.nan, self.rows[:n])
        self.rows[:n] = self.is_missing[:n] = self.n_kept[0] = 0
        return rows


def new_backlog(capacity: int, width: int, dtype: np.dtype[Any]) -> Backlog:
    shape = capacity, width
    return Backlog(np.zeros(shape, dtype), np.zeros(shape, bool), np.zeros(1, np.int64))


@step
def keep_row(backlog: Backlog, X: Array, i: int) -> None:
    k = backlog.n_kept[0]
    if k < len(backlog.rows):
        for j in range(X.shape[1]):
            backlog.is_missing[k, j] = np.isnan(X[i, j])
            backlog.rows[k, j] = 0 if np.isnan(X[i, j]) else X[i, j]
        backlog.n_kept[0] = k + 1


@kernel
def keep_rows(backlog: Backlog, X: Array) -> None:
    for i in range(len(X)):
        keep_row(backlog, X, i)
