"""A snapshot of a tracker: the picture of normal behaviour that samples are compared with."""

from typing import Any, NamedTuple

import numpy as np

from minortrack.numerics.cholesky import invert_factor, square_factor
from minortrack.numerics.jit import kernel
from minortrack.numerics.lanes import padded
from minortrack.numerics.rows import set_row
from minortrack.samples import Array
from minortrack.tracker import MinorTracker

RIDGE = 1e-8  # an exact relation, such as a duplicated channel, is held to 1e-4 deviations
RESOLUTION = 1e-12  # a constant channel's deviation, relative to its value
LEAST_SCALE = 1e-150


class Model(NamedTuple):
    """A column is one channel at one lag."""

    mean: Array  # (d,)
    inverse_scale: Array  # (d,) real; 0 for a column that is to be read as missing
    precision: Array  # (d, d) padded: Cᵀ, where C = R⁻¹ of the standardised columns


def new_model(n_columns: int, dtype: np.dtype[Any]) -> Model:
    return Model(
        np.zeros(n_columns, dtype), np.zeros(n_columns), padded(n_columns, n_columns, dtype)
    )


def new_tracker(n_columns: int, dtype: np.dtype[Any], memory: int | None) -> MinorTracker:
    """A tracker to take snapshots of. They use its moments, so its basis may lag."""
    tracker = MinorTracker(memory=memory, stride=256, center=True, scale=True, missing="impute")
    return tracker.start(n_columns, dtype)


def take_snapshot(model: Model, tracker: MinorTracker, n_samples: int, least_scale: Array) -> None:
    """Make `model` what the tracker knows now, from at most `n_samples` different samples.

    No column's deviation is taken to be under `least_scale`; where that is infinite, the
    column is ignored.
    """
    model.mean[...] = tracker.mean_
    covariance = np.ascontiguousarray(tracker.covariance_)
    worth = float(min(tracker.effective_samples_, n_samples))
    _invert(model, covariance, tracker.scale_, least_scale, worth)


def residual_scale(model: Model) -> Array:
    """Each column's deviation given all the others, in its own units; infinite if ignored."""
    with np.errstate(divide="ignore"):
        scale: Array = 1 / (model.inverse_scale * np.sqrt(model.precision.diagonal().real))
    return scale


@kernel
def _invert(
    model: Model, covariance: Array, scale: Array, least_scale: Array, n_samples: float
) -> None:
    d = len(covariance)
    gain = np.empty(d)
    n_varying = 0
    for j in range(d):
        deviation = scale[j] * np.sqrt(covariance[j, j].real)
        floor = max(least_scale[j], RESOLUTION * abs(model.mean[j]), LEAST_SCALE)
        model.inverse_scale[j] = 1 / max(deviation, floor)
        gain[j] = scale[j] * model.inverse_scale[j]
        n_varying += deviation > 0

    factor = np.zeros(model.precision.shape, model.precision.dtype)
    ridge, is_definite = RIDGE, False
    while not is_definite and ridge < np.inf:  # more than once only from a damaged state
        for i in range(d):
            factor[i, i] = 1 + ridge
            for j in range(i + 1, d):
                factor[i, j] = covariance[j, i] * gain[i] * gain[j]
        is_definite = invert_factor(factor)
        ridge *= 1e4
    square_factor(model.precision, factor)

    # A fit to N samples understates a new sample's residual by about 1 - d/N. Allowing for
    # that lets one limit serve models that have learned from any number of samples.
    optimism = max(1 - n_varying / max(n_samples, 1.0), 0.25)
    for j in range(d):
        set_row(model.precision, j, optimism**2, model.precision, j)
