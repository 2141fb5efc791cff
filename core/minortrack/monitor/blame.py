"""Which channel is at fault, by reconstruction-based contributions.

A channel's contribution is the fall in zᴴCz when its values, at all lags together, are
replaced by what the other channels predict. A large fault in one channel therefore gives
no other channel a larger contribution.
"""

from typing import NamedTuple

import numpy as np

from minortrack.monitor.misfit import Comparison
from minortrack.monitor.model import Model
from minortrack.numerics.jit import large_step, routine, step
from minortrack.numerics.rows import add_row, energy
from minortrack.samples import Array


class Blame(NamedTuple):
    """One sample's findings, by channel."""

    contributions: Array  # (n,)
    readings: Array  # (n,) the newest value that is present, or else the mean
    estimates: Array  # (n,) what the other channels predict for it
    precision: Array  # (lags + 1, lags + 1) working space: one channel's part of C
    gradient: Array  # (1, lags + 1) and of Cz


@routine
def new_blame(model: Model, n_channels: int) -> Blame:
    window = len(model.mean) // n_channels
    values = np.empty((2, n_channels), model.mean.dtype)
    rows = np.zeros((window + 1, (window + 7) // 8 * 8), model.mean.dtype)
    return Blame(np.empty(n_channels), values[0], values[1], rows[1:], rows[:1])


@large_step
def assign_blame(
    model: Model, X: Array, i: int, comparison: Comparison, n_gaps: int, blame: Blame
) -> None:
    """Fill in `blame` for row i, from its comparison."""
    precision = comparison.marginal if n_gaps else model.precision
    n, window = len(blame.contributions), len(blame.precision)
    for channel in range(n):
        for a in range(window):
            blame.gradient[0, a] = comparison.gradient[0, a * n + channel]
            for b in range(window):
                blame.precision[a, b] = precision[a * n + channel, b * n + channel]

        blame.contributions[channel] = 0
        blame.readings[channel] = blame.estimates[channel] = model.mean[channel]
        for a in range(window):  # oldest first, so that the newest is estimated free of the rest
            j = a * n + channel
            if np.isnan(comparison.misfits[j]):
                continue
            pivot = blame.precision[a, a].real
            blame.contributions[channel] += energy(blame.gradient[0, a]) / pivot
            expected = comparison.standard[0, j] - blame.gradient[0, a] / pivot
            blame.readings[channel] = X[i, j]
            blame.estimates[channel] = model.mean[j] + expected / model.inverse_scale[j]
            eliminate(blame.precision, blame.gradient, window, a)


@step
def eliminate(precision: Array, gradient: Array, size: int, j: int) -> None:
    """Let column j take any value: leave the precision and the gradient of the others."""
    inverse_pivot = 1 / precision[j, j].real
    add_row(gradient, 0, -gradient[0, j] * inverse_pivot, precision, j)
    for k in range(size):
        if k != j:
            add_row(precision, k, -precision[k, j] * inverse_pivot, precision, j)
