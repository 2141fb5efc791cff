"""The running covariance by itself."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from minortrack.covariance.base import BaseCovariance
from minortrack.covariance.kernel import run
from minortrack.covariance.state import ORIGIN, new_sample
from minortrack.numerics.jit import entry_point
from minortrack.samples import Array, Missing


class RunningCovariance(BaseCovariance):
    """The exponentially weighted mean and covariance of a stream.

    Parameters
    ----------
    memory : float, "auto" or None, default="auto"
        A sample's weight falls by 1 - 1/memory with each later one. "auto" is
        max(1000, 20 n), and None never forgets.
    center : bool, default=True
        Remove each channel's running mean.
    scale : bool, default=False
        Divide each channel by its running deviation, so that `covariance_` holds correlations.
    screen : bool, default=True
        Leave out lone spikes and a stuck input. False learns every sample.
    missing : {"error", "impute"}, default="error"
        Refuse NaN, or fill it from the other channels.

    Attributes
    ----------
    mean_, scale_ : ndarray of shape (n,)
        The weighted mean and deviations; zeros without `center`, and ones without `scale`.
    sample_mean_ : ndarray of shape (n,)
        The weighted mean, also without `center`.
    covariance_, precision_ : ndarray of shape (n, n)
        The covariance of the centred, scaled samples, and its inverse. Each is worked out
        when it is read.
    effective_samples_ : float
        How many equally weighted samples the covariance is worth.
    n_samples_seen_, n_spikes_, n_stuck_, n_imputed_ : int
        Samples that arrived, samples left out for either reason, and values filled.

    Examples
    --------
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 2000))
    >>> X = np.column_stack([a, b, a + b + 0.001 * noise])
    >>> covariance = RunningCovariance(missing="impute").update(X)
    >>> covariance.impute([1, np.nan, 3]).round(2)
    array([[1., 2., 3.]])
    """

    def __init__(
        self,
        memory: float | Literal["auto"] | None = "auto",
        center: bool = True,
        scale: bool = False,
        screen: bool = True,
        missing: Missing = "error",
    ) -> None:
        self.memory = memory
        self.center = center
        self.scale = scale
        self.screen = screen
        self.missing = missing

    def update(self, X: ArrayLike) -> Self:
        """Learn the next rows of the stream.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        self
        """
        return self.partial_fit(X)

    def shift(self, offset: ArrayLike) -> Self:
        """Move a centred model's mean, as if every sample so far had been moved.

        Parameters
        ----------
        offset : array-like of shape (n,)

        Returns
        -------
        self
        """
        self._started_state.channels[ORIGIN, : self.n_features_in_] += offset
        return self

    def _rebuild_period(self) -> int:
        # The inverse only fills the gaps of samples that are learned, so it may lag.
        memory = self.params_["memory"]
        return int(max(256, memory // 2 if memory else 8 * self.n_features_in_))

    def _run(self, rows: Array, learn: bool, *outputs: Array) -> None:
        state = self._refreshed_state() if not learn and np.isnan(rows).any() else self._state
        sample = self._sample if learn else new_sample(state, self._settings)
        standardized = outputs[0] if outputs else rows[:0]
        _run_for(rows.dtype)(state, self._settings, sample, rows, learn, standardized)

    def _state_arrays(self) -> dict[str, Array]:
        arrays = super()._state_arrays()
        del arrays["inverse_scale"]
        if not self._settings.impute:
            del arrays["inverse"]
        return arrays

    def _rebuild_scratch(self) -> None:
        self._run(self._opening[:0], True)  # every call that learns ends by setting the scale


@cache
def _run_for(dtype: np.dtype[Any]) -> Callable[..., None]:
    like, rows = RunningCovariance().start(1, dtype), np.empty((1, 1), dtype)
    return entry_point(run, like._state, like._settings, like._sample, rows, True, rows)
