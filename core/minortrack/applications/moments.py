"""What the applications read from a tracker, whatever its settings.

They use its whole covariance in physical units, so `n_components`, `stride` and `scale` change
no answer.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minortrack.covariance import BaseCovariance, BaseStatistics
from minortrack.samples import Array


class NotReadyError(ValueError):
    """The model has learned too few samples to answer."""


def require_samples(
    tracker: BaseStatistics, samples_needed: float, kind: type = BaseCovariance
) -> None:
    if not isinstance(tracker, kind):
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
    covariance = tracker.covariance_
    if tracker.params_["scale"]:
        covariance = covariance * tracker.scale_ * tracker.scale_[:, np.newaxis]
    return covariance


def require_complex(tracker: BaseStatistics) -> None:
    if tracker.dtype_.kind != "c":
        raise ValueError(
            "real samples cannot tell a direction from its opposite: track complex baseband "
            "(I/Q) samples, or use locate for audio"
        )


def array_covariance(tracker: BaseCovariance, samples_needed: float) -> tuple[Array, Array]:
    """The covariance of a sensor array's live sensors, and a mask of them."""
    covariance = physical_covariance(tracker, samples_needed)
    require_complex(tracker)
    is_live = covariance.diagonal().real > 0
    if is_live.all() and len(is_live) > 1:
        return covariance, is_live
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
