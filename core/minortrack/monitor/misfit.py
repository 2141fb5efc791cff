"""How far each column of a sample lies from what the other columns predict.

With z the standardised sample, column j's misfit is |(Cz)ⱼ|² / Cⱼⱼ: its squared regression
residual, in units of that residual's variance. C weighs each direction by 1/λ, so the minor
components decide it.
"""

from typing import NamedTuple

import numpy as np

from minortrack.monitor.model import Model
from minortrack.numerics.jit import kernel, large_step, routine, step
from minortrack.numerics.products import multiply
from minortrack.numerics.rows import add_row, energy, set_row
from minortrack.samples import Array

FARTHEST = 1e9  # deviations; a wilder value is read as this, so that all results stay finite


class Comparison(NamedTuple):
    """One sample set against a model."""

    standard: Array  # (1, d) z, with 0 for missing values
    gradient: Array  # (1, d) Cz
    misfits: Array  # (d,) NaN where the value is missing
    marginal: Array  # (d, d) the precision of the columns that are present, if some are not


@routine
def new_comparison(model: Model) -> Comparison:
    d, width = model.precision.shape
    rows = np.zeros((2, width), model.precision.dtype)
    return Comparison(rows[:1], rows[1:], np.empty(d), np.empty((d, width), rows.dtype))


@large_step
def compare(model: Model, X: Array, i: int, comparison: Comparison) -> int:
    """Fill in `comparison` for row i, and return the number of its missing values."""
    standard, gradient, misfits, marginal = comparison
    d = len(misfits)
    n_gaps = 0
    for j in range(d):
        z = (X[i, j] - model.mean[j]) * model.inverse_scale[j]
        is_gap = np.isnan(z) or model.inverse_scale[j] == 0
        if energy(z) > FARTHEST**2:
            z *= FARTHEST / max(abs(z.real), abs(z.imag))
        standard[0, j] = 0 if is_gap else z
        misfits[j] = np.nan if is_gap else 0.0
        n_gaps += is_gap
    multiply(gradient, standard, model.precision, 1)

    if n_gaps:
        for j in range(d):
            set_row(marginal, j, 1.0, model.precision, j)
        for j in range(d):
            if np.isnan(misfits[j]):
                eliminate(marginal, gradient, d, j)
    precision = marginal if n_gaps else model.precision
    for j in range(d):
        misfits[j] += energy(gradient[0, j]) / precision[j, j].real
    return n_gaps


@step
def eliminate(precision: Array, gradient: Array, size: int, j: int) -> None:
    """Let column j take any value: leave the precision and the gradient of the others."""
    inverse_pivot = 1 / precision[j, j].real
    add_row(gradient, 0, -gradient[0, j] * inverse_pivot, precision, j)
    for k in range(size):
        if k != j:
            add_row(precision, k, -precision[k, j] * inverse_pivot, precision, j)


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
