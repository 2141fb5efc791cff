"""How far each column of a sample lies from what the other columns predict.

With z the standardised sample, column j's misfit is |(Cz)ⱼ|² / Cⱼⱼ: its squared regression
residual, in units of that residual's variance. C weighs each direction by 1/λ, so the minor
components decide it.
"""

from typing import NamedTuple

import numpy as np
from numba import intp

from minortrack.covariance.conditioning import condition, marginalize
from minortrack.monitor.model import Model
from minortrack.numerics.jit import kernel, large_step, routine
from minortrack.numerics.products import multiply
from minortrack.numerics.rows import energy
from minortrack.samples import Array

FARTHEST = 1e9  # deviations; a wilder value is read as this, so that all results stay finite


class Comparison(NamedTuple):
    """One sample set against a model."""

    standard: Array  # (d + 1, d) z, with 0 for missing values; then working space
    gradient: Array  # (1, d) Cz
    misfits: Array  # (d,) NaN where the value is missing
    marginal: Array  # (d, d) the precision of the columns that are present, if some are not
    gaps: Array  # (d,) the columns that are missing


@routine
def new_comparison(model: Model) -> Comparison:
    d, width = model.precision.shape
    rows = np.zeros((d + 2, width), model.precision.dtype)
    marginal = np.empty((d, width), rows.dtype)
    return Comparison(rows[1:], rows[:1], np.empty(d), marginal, np.empty(d, np.intp))


@large_step
def compare(model: Model, X: Array, i: int, comparison: Comparison) -> int:
    """Fill in `comparison` for row i, and return the number of its missing values."""
    standard, gradient, misfits, marginal, gaps = comparison
    d = len(misfits)
    n_gaps = 0
    for j in range(d):
        z = (X[i, j] - model.mean[j]) * model.inverse_scale[j]
        is_gap = np.isnan(z) or model.inverse_scale[j] == 0
        if energy(z) > FARTHEST**2:
            z *= FARTHEST / max(abs(z.real), abs(z.imag))
        standard[0, j] = 0 if is_gap else z
        misfits[j] = np.nan if is_gap else 0.0
        gaps[n_gaps] = j
        n_gaps += is_gap

    if n_gaps:
        condition(model.precision, gaps, n_gaps, standard, intp(0))
        marginalize(marginal, model.precision, n_gaps, standard, intp(0))
    multiply(gradient, standard, model.precision, 1)
    for a in range(n_gaps):
        standard[0, gaps[a]] = 0
    precision = marginal if n_gaps else model.precision
    for j in range(d):
        misfits[j] += energy(gradient[0, j]) / precision[j, j].real
    return n_gaps


@kernel
def misfits_of(model: Model, X: Array) -> Array:
    """The misfits of each row, with NaN where a value is missing."""
    comparison = new_comparison(model)
    misfits = np.empty(X.shape)
    for i in range(len(X)):
        compare(model, X, i, comparison)
        for j in range(X.shape[1]):
            misfits[i, j] = comparison.misfits[j]
    return misfits
