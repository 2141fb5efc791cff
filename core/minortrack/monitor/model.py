"""A snapshot of a covariance: the picture of normal behaviour that samples are compared with."""

from typing import Any, NamedTuple

import numpy as np

from minortrack.covariance import RunningCovariance
from minortrack.numerics.cholesky import invert_factor, square_factor
from minortrack.numerics.jit import kernel
from minortrack.numerics.rows import set_row
from minortrack.numerics.simd import padded
from minortrack.samples import Array

RIDGE = 1e-8  # an exact relation, such as a duplicated channel, is held to 1e-4 deviations
RESOLUTION = 1e-12  # a constant channel's deviation, relative to its value
LEAST_SCALE = 1e-150
LEAST_ALLOWANCE = 0.25  # for a fit to barely more samples than it has columns
IGNORED = 1e300  # as a least scale, it has its column read as missing


class Model(NamedTuple):
    """A column is one channel at one lag."""

    mean: Array  # (d,)
    inverse_scale: Array  # (d,) real; 0 for a column that is to be read as missing
    precision: Array  # (d, d) padded: Cᵀ, where C = R⁻¹ of the standardised columns


def new_model(n_columns: int, dtype: np.dtype[Any]) -> Model:
    return Model(
        np.zeros(n_columns, dtype), np.zeros(n_columns), padded(n_columns, n_columns, dtype)
    )


def new_covariance(n_columns: int, dtype: np.dtype[Any], memory: int | None) -> RunningCovariance:
    """A covariance to take snapshots of."""
    return RunningCovariance(memory, scale=True, missing="impute").start(n_columns, dtype)


def take_snapshot(
    model: Model, covariance: RunningCovariance, n_samples: int, least_scale: Array
) -> None:
    """Make `model` what the covariance knows now, from at most `n_samples` different samples.

    No column's deviation is taken to be under `least_scale`.
    """
    model.mean[...] = covariance.mean_
    worth = float(min(covariance.effective_samples_, n_samples))
    _invert(model, covariance.covariance_, covariance.scale_, least_scale, worth)


def noise_floor(baseline: Model, n_samples: int) -> Array:
    """Each column's deviation given the others, as the `least_scale` of an adapting model.

    Without one it would learn that a stuck sensor never moves, and alarm on its repair.
    """
    inverse = baseline.inverse_scale * np.sqrt(baseline.precision.diagonal().real)
    in_sample = max(1 - len(inverse) / n_samples, LEAST_ALLOWANCE)
    ignored = np.full(len(inverse), IGNORED)
    floor: Array = np.divide(in_sample, inverse, out=ignored, where=inverse > 0)
    return floor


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
        model.inverse_scale[j] = 1 / max(deviation, floor) if floor < IGNORED else 0
        gain[j] = scale[j] * model.inverse_scale[j]
        n_varying += deviation > 0 and floor < IGNORED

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
    allowance = max(1 - n_varying / max(n_samples, 1.0), LEAST_ALLOWANCE)
    for j in range(d):
        set_row(model.precision, j, allowance**2, model.precision, j)
