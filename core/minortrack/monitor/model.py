"""A picture of normal behaviour, in the form in which samples are compared with it."""

from typing import NamedTuple

import numpy as np

from minortrack.covariance import RunningCovariance
from minortrack.numerics.jit import lean_kernel
from minortrack.numerics.reference import by_reference
from minortrack.numerics.rows import energy
from minortrack.numerics.simd import padded
from minortrack.samples import Array

RIDGE = 1e-8  # an exact relation, such as a duplicated channel, is held to 1e-4 deviations
LEVEL_FLOOR = 0.01  # added to each eigenvalue, so that tight relations do not rule the level view
ROUNDING = 1e-12  # a constant channel's deviation, relative to its value
LEAST_SCALE = 1e-150
LEAST_ALLOWANCE = 0.25  # for a fit to barely more samples than it has columns


class Noise(NamedTuple):
    """What a model needs to know of each column besides its covariance. All are real."""

    resolution: Array  # the gap between a coarse sensor's values, or 0
    roughness: Array  # the mean square of its change from one sample to the next
    least_deviation: Array
    is_ignored: Array  # it had too few values in the warm-up, and is read as missing
    totals: Array  # (2,) the `Model.totals` for which the limits were set, or 0


@by_reference
class Model(NamedTuple):
    """A column is one channel at one lag. R is the correlation matrix of the columns."""

    mean: Array  # (d,)
    inverse_scale: Array  # (d,) real; 0 for a column that is ignored
    inverse_change: Array  # (d,) real; one over the usual change from one sample to the next
    inverse_residual: Array  # (d,) real; 1 / √Cⱼⱼ
    totals: Array  # (2,) the expected sum of squared residuals: level, and relations
    precision: Array  # (d, d) padded: Cᵀ, with C = R⁻¹
    whitener: Array  # (d, d) padded: the transpose of (R + LEVEL_FLOOR · I)^(-1/2)


def new_noise(n_columns: int) -> Noise:
    resolution, roughness, least_deviation = np.zeros((3, n_columns))
    return Noise(resolution, roughness, least_deviation, np.zeros(n_columns, bool), np.zeros(2))


def new_model(n_columns: int, dtype: np.dtype) -> Model:
    matrices = padded(n_columns, n_columns, dtype), padded(n_columns, n_columns, dtype)
    scale, change, residual = np.zeros((3, n_columns))
    return Model(np.zeros(n_columns, dtype), scale, change, residual, np.zeros(2), *matrices)


def fit_model(model: Model, covariance: RunningCovariance, noise: Noise) -> Model:
    """Make `model` what a centred, scaled covariance knows now, and return it."""
    mean, scale, R = covariance.mean_, covariance.scale_, covariance.covariance_
    d, n_samples = len(mean), max(covariance.effective_samples_, 1.0)
    measured = scale * np.sqrt(R.diagonal().real)
    # Rounding to a step adds a variance of step² / 12, also where it has not shown yet.
    rounding = np.maximum(noise.resolution / np.sqrt(12), ROUNDING * np.abs(mean) + LEAST_SCALE)
    deviation = np.maximum(np.hypot(measured, rounding), noise.least_deviation)
    model.mean[...] = mean
    model.inverse_scale[...] = ~noise.is_ignored / deviation
    model.inverse_change[...] = 1 / np.maximum(np.sqrt(noise.roughness), rounding)

    gain = np.where(measured, scale, 0) * model.inverse_scale
    R = R * gain * gain[:, np.newaxis]
    np.fill_diagonal(R, 1)
    values, vectors = np.linalg.eigh(R.T)
    values = np.maximum(values, 0)
    shares = np.abs(vectors) ** 2 / (values + RIDGE)
    of_relations = shares @ (values / (values + RIDGE)) / shares.sum(axis=1)
    model.totals[...] = (values / (values + LEVEL_FLOOR)).sum(), max(of_relations.sum(), 1)
    # Noise that has lifted a direction above its floor must not lift the statistics with it.
    level, relations = np.minimum(np.where(noise.totals, noise.totals / model.totals, 1), 1)
    # A fit of k directions to N samples understates a new sample's residuals by about 1 - k/N.
    # Allowing for that lets one limit serve models that have learned any number of samples.
    n_directions = np.count_nonzero(gain), model.totals[0]
    tight, loose = (max(1 - k / n_samples, LEAST_ALLOWANCE) for k in n_directions)
    adjoint = vectors.conj().T
    model.precision[:, :d] = vectors * (relations * tight**2 / (values + RIDGE)) @ adjoint
    model.whitener[:, :d] = vectors * np.sqrt(level * loose / (values + LEVEL_FLOOR)) @ adjoint
    model.inverse_residual[...] = 1 / np.sqrt(model.precision.diagonal().real)
    return model


def residual_deviations(model: Model, n_samples: float) -> Array:
    """Each column's deviation given the others, in the samples that the model was fitted to."""
    inverse = np.where(model.inverse_scale, model.inverse_scale, np.inf)
    deviations: Array = model.inverse_residual / inverse
    return deviations * max(1 - len(inverse) / max(n_samples, 1.0), LEAST_ALLOWANCE)


def find_resolution(vectors: Array) -> Array:
    """The least gap between the values of each column that comes back to a value that it had."""
    values = vectors.real + vectors.imag
    gaps = np.diff(np.sort(values, axis=0), axis=0)
    n_moves = np.count_nonzero(np.abs(np.diff(values, axis=0)) > 0, axis=0)
    is_coarse = np.count_nonzero(gaps > 0, axis=0) < n_moves
    return np.where(is_coarse, gaps.min(axis=0, where=gaps > 0, initial=np.inf), 0)


def find_roughness(vectors: Array, is_wanted: Array | None = None) -> Array:
    """The mean square of each column's change from one wanted row to the next, where known."""
    is_wanted = np.ones(len(vectors), bool) if is_wanted is None else is_wanted
    totals, counts = np.zeros((2, vectors.shape[1]))
    _add_changes(totals, counts, np.ascontiguousarray(vectors), is_wanted)
    roughness: Array = totals / np.maximum(counts, 1)
    return roughness


@lean_kernel
def _add_changes(totals: Array, counts: Array, vectors: Array, is_wanted: Array) -> None:
    for i in range(1, len(vectors)):
        if is_wanted[i] and is_wanted[i - 1]:
            for j in range(len(totals)):
                square = energy(vectors[i, j] - vectors[i - 1, j])
                totals[j] += square if square >= 0 else 0.0
                counts[j] += square >= 0
