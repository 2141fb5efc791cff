"""Delay embedding: runs of consecutive samples become vectors, across batch boundaries."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minortrack.estimator import StreamingEstimator, check_choice, check_count
from minortrack.samples import Array, Missing


class DelayEmbedding(StreamingEstimator):
    """Join `window` consecutive samples, oldest first, into one vector every `hop` samples.

    Vector k holds samples k·hop to k·hop + window - 1. Samples are rows, so one channel
    is a column.

    Parameters
    ----------
    window : int, default=2
        Samples in a vector.
    hop : int, default=1
        Samples from the start of one vector to the start of the next.
    missing : {"error", "impute"}, default="error"
        Refuse NaN, or pass it on for the next model to fill.

    Attributes
    ----------
    n_samples_seen_, n_vectors_ : int
        How many samples have arrived, and how many vectors have been returned.

    Examples
    --------
    >>> embedding = DelayEmbedding(window=3, hop=2)
    >>> embedding.update([[1], [2], [3], [4]])
    array([[1., 2., 3.]])
    >>> embedding.update([[5]])
    array([[3., 4., 5.]])
    """

    def __init__(self, window: int = 2, hop: int = 1, missing: Missing = "error") -> None:
        self.window = window
        self.hop = hop
        self.missing = missing

    def resolve_params(self, n_features: int) -> dict[str, Any]:
        return {
            "window": check_count("window", self.window),
            "hop": check_count("hop", self.hop),
            "missing": check_choice("missing", self.missing, "error", "impute"),
        }

    def update(self, X: ArrayLike) -> Array:
        """Take the next samples, and return the vectors that they complete.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        ndarray of shape (vectors, window · n)
        """
        rows = self._rows_to_learn(X)
        window, hop = self.params_["window"], self.params_["hop"]
        recent = np.concatenate([self._tail, rows])
        first = self.n_vectors_ * hop - (self.n_samples_seen_ - len(self._tail))
        self._count += len(rows)
        self._tail[...] = recent[len(rows) :]
        if self.params_["missing"] == "impute":  # stored state holds no NaN
            recent[: len(self._tail)][self._tail_missing] = np.nan
            np.isnan(recent[len(rows) :], out=self._tail_missing)
            self._tail[self._tail_missing] = 0
        return embed(recent[first:], window, hop)

    @property
    def n_samples_seen_(self) -> int:
        return int(self._count)

    @property
    def n_vectors_(self) -> int:
        """How many vectors have been returned so far."""
        return max(
            0, int((self.n_samples_seen_ - self.params_["window"]) // self.params_["hop"]) + 1
        )

    def _allocate(self) -> None:
        self._tail = np.zeros((self.params_["window"] - 1, self.n_features_in_), self.dtype_)
        self._tail_missing = np.zeros(self._tail.shape, bool)
        self._count = np.zeros((), np.int64)

    def _state_arrays(self) -> dict[str, Array]:
        return {"tail": self._tail, "tail_missing": self._tail_missing, "count": self._count}

    def _check_state(self, state: Mapping[str, Array]) -> None:
        check_count("count", int(state["count"]), low=0)


def embed(rows: Array, window: int, hop: int = 1) -> Array:
    """The vectors of a whole recording of shape (N, channels), as `DelayEmbedding` makes them."""
    width = window * rows.shape[1]
    if len(rows) < window:
        return np.empty((0, width), rows.dtype)
    rows = np.ascontiguousarray(rows)
    shape = (len(rows) - window) // hop + 1, width
    strides = min(hop, len(rows)) * rows.shape[1] * rows.itemsize, rows.itemsize
    return np.ndarray(shape, rows.dtype, rows, strides=strides).copy()
