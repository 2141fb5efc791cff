"""What the applications read from a tracker, whatever its settings.

They use its whole covariance in physical units, so `n_components`, `stride` and `scale` change
no answer.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minortrack.covariance import BaseCovariance
from minortrack.samples import Array


class NotReadyError(ValueError):
    """The model has learned too few samples to answer."""


def require_samples(tracker: BaseCovariance, samples_needed: float) -> None:
    if not isinstance(tracker, BaseCovariance):
        raise TypeError(
            f"expected a MinorTracker or RunningCovariance; got {type(tracker).__name__}"
        )
    if not tracker.__sklearn_is_fitted__():
        raise NotReadyError("the tracker has seen no samples; call update or fit first")
    needed = max(1, int(np.ceil(samples_needed)) + tracker.params_["center"])
    if round(tracker.effective_samples_) < needed:
        raise NotReadyError(
            f"this needs {needed} sample(s), and the tracker's memory holds "
            f"{tracker.effective_samples_:.0f}"
        )


def physical_covariance(tracker: BaseCovariance, samples_needed: float) -> Array:
    """The second moments about `mean_`, with the tracker's scaling undone."""
    require_samples(tracker, samples_needed)
    covariance: Array = tracker.covariance_ * tracker.scale_ * tracker.scale_[:, np.newaxis]
    return covariance


def array_covariance(tracker: BaseCovariance, samples_needed: float) -> tuple[Array, Array]:
    """The covariance of a sensor array's live sensors, and a mask of them."""
    covariance = physical_covariance(tracker, samples_needed)
    if covariance.dtype.kind != "c":
        raise ValueError(
            "real samples cannot tell a direction from its opposite: track complex baseband "
            "(I/Q) samples, or use locate for audio"
        )
    is_live = covariance.diagonal().real > 0
    if is_live.sum() < 2:
        raise NotReadyError("fewer than two sensors have had any signal")
    return covariance[np.ix_(is_live, is_live)], is_live


def smoothed(covariance: Array, size: int) -> Array:
    """The mean covariance of every run of `size` neighbouring channels.

    Coherent waves differ in phase from run to run, so averaging decorrelates them.
    """
    runs = sliding_window_view(covariance, (size, size)).diagonal()
    mean: Array = runs.mean(axis=-1)
    return mean


def description_length_count(eigenvalues: Array, n_samples: float) -> int:
    """How many eigenvalues (smallest first) stand above white noise, by Wax and Kailath's MDL."""
    if eigenvalues[-1] == 0:
        return 0
    values = np.maximum(eigenvalues / eigenvalues[-1], 1e-13)  # below that, they are rounding
    n = len(values)
    n_noise = np.arange(1, n + 1)
    n_signal = n - n_noise
    unevenness = n_noise * np.log(np.cumsum(values) / n_noise) - np.cumsum(np.log(values))
    penalty = n_signal * (2 * n - n_signal) * np.log(n_samples) / 2
    return int(n_signal[np.argmin(n_samples * unevenness + penalty)])
