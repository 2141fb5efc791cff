"""The direct solver: the criterion's minimum in two closed-form steps, with no learning rate."""

import numpy as np

from minortrack.numerics.jit import routine, step
from minortrack.numerics.rows import add_row
from minortrack.samples import Array
from minortrack.tracker.inverse import apply_inverse, finish_scaling
from minortrack.tracker.orthonormal import gram_schmidt
from minortrack.tracker.rotation import jacobi_sweep
from minortrack.tracker.state import GAIN, Scratch, Settings, State

SETTLED_TURN = 2e-4**2  # squared radians in one step; 0.5° is left only if eigenvalues are 2% apart


@step
def direct_step(state: State, settings: Settings, scratch: Scratch, sort: bool) -> float:
    """Take the PAST step Z = CQ as the new basis. Returns the largest squared turn."""
    finish_scaling(state, settings, scratch)
    if sort:
        jacobi_sweep(scratch.image, state.basis, scratch.square)
    return gram_schmidt(state.basis, scratch.image, scratch.square, len(state.inverse))


@step
def nudge(state: State) -> None:
    """Iteration cannot find a direction that Q lacks exactly, as it may a dead channel's."""
    last = len(state.basis) - 1
    add_row(state.basis, last, 1e-12, state.start, last)


@step
def settle(state: State, settings: Settings, scratch: Scratch) -> None:
    """Step until the basis stops turning. If that would cost more than LAPACK, call LAPACK."""
    r, n = len(state.basis), len(state.inverse)
    for _ in range(min(max(8 * n // r, 4), 64)):
        apply_inverse(state, settings, scratch, r)
        if direct_step(state, settings, scratch, True) < SETTLED_TURN:
            return
    if state.tally[0].n_learned > n:  # before that, the null space ties them all
        _top_eigenvectors(scratch.image, state.inverse, state.channels, r)
        gram_schmidt(state.basis, scratch.image, scratch.square, n)


@routine
def _top_eigenvectors(out: Array, inverse: Array, channels: Array, r: int) -> None:
    n = len(inverse)
    C = np.empty((n, n), inverse.dtype)
    for i in range(n):
        for j in range(n):
            C[j, i] = channels[GAIN, i] * inverse[i, j] * channels[GAIN, j]
    vectors = np.linalg.eigh(C)[1]
    for k in range(r):
        for j in range(n):
            out[k, j] = vectors[j, n - 1 - k]
