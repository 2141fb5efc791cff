"""What the direct solver does on a freshly rebuilt C: converge, and set its pace."""

import math

import numpy as np

from minortrack.numerics.jit import large_step, routine, step
from minortrack.numerics.rows import add_row, energy
from minortrack.samples import Array
from minortrack.tracker.direct import direct_step
from minortrack.tracker.inverse import apply_inverse, trace_of_inverse
from minortrack.tracker.orthonormal import gram_schmidt
from minortrack.tracker.state import GAIN, Scratch, Settings, State

TRIAL_STEPS = 6
TOLERATED_LAG = math.radians(0.25)
SETTLED_TURN = math.radians(0.015)  # in one step; leaves 0.5° if eigenvalues are 3% apart
TIED_CONTRACTION = 0.85  # any slower, and sampling error far outweighs the lag
TIGHT = 1e-3  # an eigenvalue of the scaled R
SHIFT_CYCLE = (0.0, 1.6, 1.0)  # roughly Chebyshev's nodes: each clears what another overshoots
LARGEST_SHIFT = 0.4  # from 0.5 on, the shifted iteration would turn to principal components


@large_step
def settle(state: State, settings: Settings, scratch: Scratch) -> None:
    """After a stride, step until the basis rests. Otherwise, time how fast steps converge."""
    tally, r, n = state.tally[0], len(state.basis), len(state.inverse)
    # Iteration cannot find a direction that Q lacks exactly, as it may a dead channel's.
    add_row(state.basis, r - 1, 1e-12, state.start, r - 1)
    is_trial = settings.stride == 1
    n_steps = TRIAL_STEPS if is_trial else min(max(8 * n // r, 4), 64)  # then LAPACK is cheaper
    trace, drift = trace_of_inverse(state), 0.0
    unit = tally.total_weight if settings.scale else 0.0
    for i in range(n_steps):
        shift = 0.0 if is_trial else tally.shift * SHIFT_CYCLE[i % len(SHIFT_CYCLE)]
        apply_inverse(state, settings, scratch, r)
        earlier_drift = drift
        drift, turn = direct_step(state, settings, scratch, shift)
        if not shift:
            tally.shift = _choose_shift(scratch.square, trace, n, unit)
        if turn < SETTLED_TURN**2 and not is_trial:
            return
    if is_trial:
        tally.drift_limit = _choose_drift_limit(earlier_drift, drift, tally.shift) ** 2
    elif tally.n_learned > n:  # before that, the null space ties them all
        _top_eigenvectors(scratch.image, state.inverse, state.channels, r)
        gram_schmidt(state.basis, scratch.image, scratch.square, n)


@step
def _choose_drift_limit(earlier_drift: float, drift: float, shift: float) -> float:
    """The drift in one step that leaves the tolerated lag, at the observed rate of convergence."""
    contraction = math.sqrt(drift / earlier_drift) if earlier_drift > 1e-13 else 0.0
    if not shift < contraction < TIED_CONTRACTION:
        return TOLERATED_LAG
    left_per_drift = (contraction - shift) / (1 - shift) / (1 - contraction)
    # Squared, since a few steps show an average rate and the slowest direction lags most.
    return max(TOLERATED_LAG / max(left_per_drift, 1.0) ** 2, TOLERATED_LAG / 3)


@step
def _choose_shift(square: Array, trace: float, n: int, unit: float) -> float:
    """Twice the mean of C's untracked eigenvalues, as a share of the last tracked one.

    A shift overshoots the far directions, and each change of scale turns a relation along
    those. So a tight relation gets none; `unit` brings scaled eigenvalues to C's own units.
    """
    for k in range(len(square)):
        eigenvalue = 1 / math.sqrt(square[k, k].real)
        trace -= eigenvalue
    shift = 2 * trace / (max(n - len(square), 1) * eigenvalue)
    return min(shift, LARGEST_SHIFT) if shift > 0 and eigenvalue * unit < 1 / TIGHT else 0.0


@routine
def _top_eigenvectors(out: Array, inverse: Array, channels: Array, r: int) -> None:
    n, gain = len(inverse), channels[GAIN]
    places = np.zeros(n, np.intp)  # LAPACK keeps its accuracy on a diagonal sorted by size
    for i in range(n):
        size = energy(gain[i]) * inverse[i, i].real
        for j in range(i):
            places[j if size > energy(gain[j]) * inverse[j, j].real else i] += 1
    C = np.empty((n, n), inverse.dtype)
    for i in range(n):
        for j in range(n):
            C[places[j], places[i]] = gain[i] * inverse[i, j] * gain[j]
    vectors = np.linalg.eigh(C)[1]
    for k in range(r):
        for j in range(n):
            out[k, j] = vectors[places[j], n - 1 - k]
