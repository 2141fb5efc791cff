"""A copy of a model's mean and covariance in physical units, whatever its settings."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from minortrack.covariance.base import BaseCovariance
from minortrack.covariance.inverse import SMALLEST_POWER
from minortrack.samples import Array

ROUNDING = 1e-13  # of a second moment


class CentredMoments(NamedTuple):
    """All that laws and reconciliation depend on.

    Attributes
    ----------
    mean : ndarray of shape (n,)
        NaN for a column of which nothing is known.
    covariance : ndarray of shape (n, n)
        About that mean.
    rounding : ndarray of shape (n,)
        How much of each variance may be the arithmetic's error.
    n_samples : float
        How many equally weighted samples they are worth.
    """

    mean: Array
    covariance: Array
    rounding: Array
    n_samples: float

    @classmethod
    def of(cls, model: BaseCovariance, unknown: Sequence[int] | Array = ()) -> Self:
        """Copy them from a model that has started, but for the columns that are `unknown`."""
        scale, origin, mean = model.scale_, model.mean_, model.sample_mean_
        second = model.covariance_ * scale * scale[:, np.newaxis]
        if np.isnan(mean).any():  # An uncentred state of format 1 kept no mean.
            mean = origin
        covariance = second - np.outer(mean - origin, (mean - origin).conj())
        mean[list(unknown)], covariance[list(unknown)], covariance[:, list(unknown)] = np.nan, 0, 0
        return cls(mean, covariance, ROUNDING * second.diagonal().real, model.effective_samples_)

    def last(self, n: int) -> Self:
        """Those of the last n columns, which in a window or with lags are the newest sample."""
        parts = self.mean[-n:], self.covariance[-n:, -n:], self.rounding[-n:]
        return type(self)(parts[0].copy(), parts[1].copy(), parts[2].copy(), self.n_samples)

    @property
    def is_constant(self) -> Array:
        """Whether each column's variance is no more than rounding."""
        least = self.rounding + np.abs(np.finfo(float).eps * self.mean) ** 2 + SMALLEST_POWER
        return np.asarray(self.covariance.diagonal().real <= least)

    def correlations(self) -> tuple[Array, Array, Array]:
        """The columns that vary, their deviations, and their correlation matrix.

        It is loaded, so that an exact relation is no tighter than the arithmetic.
        """
        live = np.flatnonzero(~self.is_constant & ~np.isnan(self.mean))
        covariance = self.covariance[np.ix_(live, live)]
        spread = np.sqrt(covariance.diagonal().real)
        values, vectors = np.linalg.eigh(covariance / np.outer(spread, spread))
        R = (vectors * np.maximum(values, 0)) @ vectors.conj().T
        return live, spread, R + np.diag(10 * self.rounding[live] / spread**2)
