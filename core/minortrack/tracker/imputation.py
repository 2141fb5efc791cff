"""Missing values: filled with their conditional mean, given the other channels.

A filled value obeys the model exactly, so learning it alone would shrink the smallest
eigenvalues until they were relations of the filling's own making. As in the EM algorithm,
the conditional covariance is learned with it, as a few extra rows of "doubt".
"""

import math

import numpy as np

from minortrack.numerics.cholesky import invert_factor
from minortrack.numerics.jit import routine, step
from minortrack.numerics.lanes import lane_count
from minortrack.numerics.products import multiply_part, span
from minortrack.numerics.rows import add_row, dot, set_row
from minortrack.samples import Array
from minortrack.tracker.state import DEVIATION, POWER, State


@routine
def fill_gaps(state: State, sample: Array, x: Array) -> int:
    """Fill the deviation where x is NaN. Returns how many rows of doubt now follow it."""
    tally, n = state.tally[0], len(x)
    gaps, m = np.empty(n, np.intp), 0
    for j in range(n):
        if x[j] != x[j]:
            sample[DEVIATION, j] = 0
            if state.channels[POWER, j].real:  # a dead channel's value is not in doubt
                gaps[m] = j
                m += 1
    for row in range(DEVIATION + 1, DEVIATION + 1 + m):
        for j in range(sample.shape[1]):
            sample[row, j] = 0

    # The inverse of C's block for the gaps is their conditional covariance: TᴴT.
    T = np.zeros((m, m + -m % lane_count(sample)), sample.dtype)
    for a in range(m):
        for b in range(a, m):
            T[a, b] = state.inverse[gaps[a], gaps[b]]
    if _is_young(state) or not tally.inverse_unit or not invert_factor(T):
        for a in range(m):
            variance = state.channels[POWER, gaps[a]].real / tally.total_weight
            sample[DEVIATION + 1 + a, gaps[a]] = math.sqrt(variance)
        return m

    pull = np.empty((DEVIATION + 1, sample.shape[1]), sample.dtype)
    only_deviation = span(DEVIATION, DEVIATION + 1)
    multiply_part(pull, 0.0, sample, state.inverse, only_deviation, span(0, n), span(0, n))
    for a in range(m):
        row = DEVIATION + 1 + a
        for b in range(a + 1):
            sample[row, gaps[b]] = T[a, b]
        add_row(sample, DEVIATION, -dot(pull, DEVIATION, sample, row), sample, row)
        set_row(sample, row, math.sqrt(tally.inverse_unit), sample, row)
    return m


@step
def is_too_early_to_fill(state: State) -> bool:
    """A young model fills with the mean, which blurs every relation for many memories.

    So it waits for complete samples, for as long as about half of them are.
    """
    tally = state.tally[0]
    return bool(_is_young(state) and tally.n_seen <= 2 * tally.n_learned + len(state.moments) + 8)


@step
def _is_young(state: State) -> bool:
    """Whether C rests on too few samples to regress one channel on the others."""
    tally = state.tally[0]
    return bool(tally.n_learned - tally.since_rebuild < 2 * len(state.moments))
