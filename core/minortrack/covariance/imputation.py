"""Missing values: filled with their conditional mean, given the other channels.

A filled value obeys the model exactly, so learning it alone would shrink the smallest
eigenvalues until they were relations of the filling's own making. As in the EM algorithm,
the conditional covariance is learned with it, as one extra row for each gap.
"""

import math

import numpy as np

from minortrack.covariance.conditioning import condition
from minortrack.covariance.state import DEVIATION, POWER, State
from minortrack.numerics.allocation import empty
from minortrack.numerics.jit import routine, step
from minortrack.numerics.rows import set_row
from minortrack.samples import Array


@routine
def fill_gaps(state: State, sample: Array, x: Array) -> int:
    """Fill the deviation where x is NaN. Returns how many extra rows now follow it."""
    tally, n = state.tally[0], len(x)
    gaps, m = empty((n,), np.intp), 0
    for j in range(n):
        if x[j] != x[j]:
            sample[DEVIATION, j] = 0
            if state.channels[POWER, j].real:  # a dead channel's value is known
                gaps[m] = j
                m += 1

    can_regress = tally.inverse_unit > 0 and not has_few_samples(state)
    is_filled = can_regress and condition(state.inverse, gaps, m, sample, DEVIATION)
    for a in range(m):
        row = DEVIATION + 1 + a
        if is_filled:
            set_row(sample, row, math.sqrt(tally.inverse_unit), sample, row)
        else:  # the gap keeps its mean, and its whole variance
            sample[row] = 0
            variance = state.channels[POWER, gaps[a]].real / tally.total_weight
            sample[row, gaps[a]] = math.sqrt(variance)
    return m


@step
def is_too_early_to_fill(state: State) -> bool:
    """Whether to skip a sample with gaps, because they could only be filled with the mean.

    That would blur every relation for many memories. At most about half the samples are skipped.
    """
    tally = state.tally[0]
    return bool(
        has_few_samples(state) and tally.n_seen <= 2 * tally.n_learned + len(state.moments) + 8
    )


@step
def has_few_samples(state: State) -> bool:
    """Whether C rests on too few samples to regress one channel on the others."""
    tally = state.tally[0]
    return bool(tally.n_learned - tally.since_rebuild < 2 * len(state.moments))
